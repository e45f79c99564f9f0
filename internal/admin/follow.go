package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"time"

	"example.com/tribus/internal/broker"
)

const (
	// maxPageBytes bounds what a follower holds while its client is slow, give or
	// take one message.
	maxPageBytes = 256 << 10

	// resolveInterval is how soon a follower notices that its name has come to
	// mean another topic. New messages wake it at once.
	resolveInterval = 200 * time.Millisecond

	// farewellTimeout is how long a client that has stopped reading can delay
	// Shutdown.
	farewellTimeout = time.Second
)

// follow answers with a line of JSON for each message, until the client leaves.
func (s *Server) follow(w http.ResponseWriter, r *http.Request) {
	name, values, err := parseTopicQuery(r, "new")
	onlyNew := false
	if err == nil && len(values) > 0 {
		if onlyNew, err = strconv.ParseBool(values[0]); err != nil {
			err = fmt.Errorf(`the parameter "new" is true or false, not %q`, values[0])
		}
	}
	if err != nil {
		refuse(w, http.StatusBadRequest, err)
		return
	}

	// Without a majority, what this node has is still worth showing.
	_ = s.opts.Broker.Refresh(nil)
	f := newFollower(s.opts.Broker, name, onlyNew)
	topic, _ := f.resolve()
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("Connection", "close") // The write deadline below is for good.
	w.Header().Set(topicExistsHeader, strconv.FormatBool(topic != nil))
	if r.Method == http.MethodHead {
		return
	}

	ctx, control, lines := r.Context(), http.NewResponseController(w), json.NewEncoder(w)
	defer context.AfterFunc(ctx, func() { _ = control.SetWriteDeadline(time.Now().Add(farewellTimeout)) })()
	for control.Flush() == nil {
		page, err := f.nextPage(ctx)
		for i := range page {
			if lines.Encode(&page[i]) != nil {
				return
			}
		}
		if err != nil {
			_ = lines.Encode(failure{err.Error()}) // The client may be gone.
			return
		}
	}
}

// A follower reads whichever topic a name means, as topics come and go. Between
// pages it holds nothing of the broker's, so a slow client hurts only itself.
type follower struct {
	broker *broker.Broker
	name   string
	seen   map[*broker.Topic]broker.Seq // the last sequence dealt with
}

func newFollower(b *broker.Broker, name string, onlyNew bool) *follower {
	f := &follower{broker: b, name: name, seen: make(map[*broker.Topic]broker.Seq)}
	for _, topic := range []*broker.Topic{b.TopicCapturing(name), b.Topic(name)} {
		if onlyNew && topic != nil {
			f.seen[topic] = topic.State().Last
		}
	}
	return f
}

// resolve returns the topic that a publish to the name would go to, or nil. If
// that is a stream of another name, only this one subject of it counts.
func (f *follower) resolve() (*broker.Topic, broker.Filter) {
	if stream := f.broker.TopicCapturing(f.name); stream != nil && stream.Name() != f.name {
		return stream, broker.Filter{f.name}
	}
	if topic := f.broker.Topic(f.name); topic != nil && topic.Config().Origin != broker.Internal {
		return topic, nil
	}
	return nil, nil
}

// nextPage waits for at least one message. An error comes after the messages
// returned with it.
func (f *follower) nextPage(ctx context.Context) ([]Message, error) {
	for ctx.Err() == nil {
		maps.DeleteFunc(f.seen, func(topic *broker.Topic, _ broker.Seq) bool { return topic.Deleted() })
		topic, filter := f.resolve()
		if topic != nil {
			if page, err := f.read(topic, filter); len(page) > 0 || err != nil {
				return page, err
			}
		}
		f.wait(ctx, topic)
	}
	return nil, context.Cause(ctx)
}

func (f *follower) read(topic *broker.Topic, filter broker.Filter) (page []Message, err error) {
	last, pageBytes := topic.State().Last, 0
	err = topic.ReadMatching(filter, f.seen[topic]+1, func(r *broker.Record) bool {
		// A body that does not inflate is shown as it is stored.
		body, _ := r.PlainBody()
		page = append(page, describe(topic, r, body))
		f.seen[topic] = r.Seq
		pageBytes += int(r.Size()) + len(body)
		return pageBytes < maxPageBytes
	})
	switch {
	case err != nil && topic.Deleted():
		return page, nil
	case err == nil && pageBytes < maxPageBytes:
		// Whatever else lies before last is filtered out or removed.
		f.seen[topic] = max(f.seen[topic], last)
	}
	return page, err
}

// wait returns when it is worth looking again. topic may be nil.
func (f *follower) wait(ctx context.Context, topic *broker.Topic) {
	woken := make(chan struct{})
	if topic != nil {
		defer topic.Notify(f.seen[topic]+1, func() { close(woken) })()
	}
	select {
	case <-woken:
	case <-time.After(resolveInterval):
	case <-ctx.Done():
	}
}

// describe copies a record.
func describe(topic *broker.Topic, r *broker.Record, body []byte) Message {
	m := Message{Position: position(topic, r.Seq, r.Queue, r.Offset), Subject: string(r.Subject), Time: time.Unix(0, r.Time).UTC()}
	m.setBody(body)
	for name, value := range r.Headers() {
		if m.Headers == nil {
			m.Headers = make(map[string][]string)
		}
		m.Headers[string(name)] = append(m.Headers[string(name)], string(value))
	}
	return m
}
