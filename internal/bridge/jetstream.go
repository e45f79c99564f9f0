package bridge

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	js "github.com/nats-io/nats.go/jetstream"
)

// A jetStreamPair is two JetStream servers or clusters, either of which may be Tribus.
type jetStreamPair struct {
	bridge   *Bridge
	from, to *jetStreamAPI
	streams  map[string]*mirroredStream
}

// A mirroredStream is what is remembered of a stream that exists at both ends.
type mirroredStream struct {
	// consumers has those that do too.
	consumers map[string]bool
	schedules schedules
}

func (b *Bridge) openJetStream(ctx context.Context) (pair, error) {
	from, err := b.dialJetStream(ctx, b.opts.From)
	if err != nil {
		return nil, blame("the source", err)
	}
	to, err := b.dialJetStream(ctx, b.opts.To)
	if err != nil {
		from.close()
		return nil, blame("the destination", err)
	}
	return &jetStreamPair{b, from, to, make(map[string]*mirroredStream)}, nil
}

func (p *jetStreamPair) close() {
	p.from.close()
	p.to.close()
}

func (p *jetStreamPair) survey(ctx context.Context) (lanes []*lane, pending []Pending, _ error) {
	names := p.bridge.opts.Topics
	if len(names) == 0 {
		listing, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		list := p.from.StreamNames(listing)
		for name := range list.Name() {
			names = append(names, name)
		}
		if list.Err() != nil {
			return nil, nil, blame("the source", list.Err())
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		l, scheduled, err := p.surveyStream(ctx, name)
		if err != nil {
			return nil, nil, blame(name, err)
		}
		lanes, pending = append(lanes, l), append(pending, Pending{PendingTimers, name, scheduled})
	}
	return lanes, pending, nil
}

func (p *jetStreamPair) surveyStream(ctx context.Context, name string) (_ *lane, scheduled int64, _ error) {
	if name == "" || strings.ContainsAny(name, ".*>/\\ \t\r\n") {
		return nil, 0, lastingf("it is no stream's name; from JetStream to JetStream, name streams and not subjects")
	}
	info, err := p.from.streamInfo(ctx, name)
	if hasCode(err, js.JSErrCodeStreamNotFound) {
		return nil, 0, lastingf("the source has no such stream")
	} else if err != nil {
		return nil, 0, blame("the source", err)
	}
	if p.streams[name] == nil {
		if err := p.createStream(ctx, name, info); err != nil {
			return nil, 0, err
		}
		p.streams[name] = &mirroredStream{consumers: make(map[string]bool)}
	}

	s := &source{queue: &jetStreamQueue{p.bridge, p.from, name}, name: name, places: make(map[string]int64)}
	consumers, err := p.from.durables(ctx, name)
	if err == nil && info.Config.isSet("allow_msg_schedules") {
		scheduled, err = p.streams[name].schedules.count(ctx, s)
	}
	if err == nil {
		s.first, s.end, err = s.bounds(ctx)
	}
	if err != nil {
		return nil, 0, blame("the source", err)
	}
	for _, c := range consumers {
		// They come first, since a stream may drop what no consumer is there for.
		if err := p.createConsumer(ctx, name, c); err != nil {
			return nil, 0, blame("consumer "+c.Name, err)
		}
		s.places[c.Name] = c.place()
	}
	return &lane{part: part{topic: name}, target: &jetStreamQueue{p.bridge, p.to, name}, sources: []*source{s}, groups: slices.Sorted(maps.Keys(s.places))}, scheduled, nil
}

// uncopyable are the settings under which publishing a stream's messages again would not give the same stream.
var uncopyable = []string{"mirror", "sources", "subject_transform", "sealed", "no_ack", "allow_msg_counter"}

const codeReplicasNeedCluster js.ErrorCode = 10074

func (p *jetStreamPair) createStream(ctx context.Context, name string, info streamInfo) error {
	if i := slices.IndexFunc(uncopyable, info.Config.isSet); i >= 0 {
		return lastingf("a stream with %s cannot be copied; name the others, and restore this one from a backup", uncopyable[i])
	}
	if there, err := p.to.streamInfo(ctx, name); err == nil && there.Created.Equal(info.Created) {
		return lastingf("%w, or one has a backup of the other's stream", errSameBroker)
	}
	config := info.Config.portable()
	err := p.to.request(ctx, "STREAM.CREATE."+name, config, nil)
	if hasCode(err, codeReplicasNeedCluster) {
		p.bridge.progress.note(fmt.Sprintf("stream %s has 1 replica and not %s, as the destination is no cluster", name, config["num_replicas"]))
		config["num_replicas"] = json.RawMessage("1")
		err = p.to.request(ctx, "STREAM.CREATE."+name, config, nil)
	}
	switch {
	case hasCode(err, js.JSErrCodeStreamNameInUse):
		p.bridge.progress.note(fmt.Sprintf("stream %s keeps the settings that it had at the destination", name))
		return nil
	case refusedForGood(err):
		err = lasting{err}
	}
	return blame("the destination", err)
}

// createConsumer leaves one that the destination has as it is.
func (p *jetStreamPair) createConsumer(ctx context.Context, stream string, c consumerInfo) error {
	if p.streams[stream].consumers[c.Name] {
		return nil
	}
	err := p.to.request(ctx, "CONSUMER.INFO."+stream+"."+c.Name, nil, nil)
	if hasCode(err, js.JSErrCodeConsumerNotFound) {
		config := c.Config.portable()
		if field[int](config, "num_replicas") > 1 {
			delete(config, "num_replicas")
		}
		// The others start by sequences, which are not the same, and cannot be moved afterwards.
		if policy := field[string](config, "deliver_policy"); policy != "all" && policy != "by_start_time" {
			p.bridge.progress.note(fmt.Sprintf("consumer %s of %s has the deliver_policy all and not %s, so a program that declares it must say the same", c.Name, stream, policy))
			config["deliver_policy"] = json.RawMessage(`"all"`)
			delete(config, "opt_start_seq")
		}
		err = p.to.request(ctx, "CONSUMER.CREATE."+stream+"."+c.Name, map[string]any{"stream_name": stream, "config": config}, nil)
	}
	if refusedForGood(err) {
		err = lasting{err}
	}
	p.streams[stream].consumers[c.Name] = err == nil
	return blame("the destination", err)
}

// maxWatchedSchedules bounds those that are read again in each round. The rest count as pending for good.
const maxWatchedSchedules = 1024

// schedules keeps count of a stream's scheduled messages, which the server does not.
type schedules struct {
	// next is the first position that has not been looked at.
	next      int64
	watched   []int64
	unwatched int64
}

func (s *schedules) count(ctx context.Context, q queue) (int64, error) {
	first, end, err := q.bounds(ctx)
	if err != nil {
		return 0, err
	}
	var left []int64
	for _, position := range s.watched {
		for _, err := range batches(ctx, q, position, position+1) {
			if err != nil {
				return 0, err
			}
			left = append(left, position)
		}
	}
	s.watched = left
	for records, err := range batches(ctx, q, max(s.next, first), end) {
		if err != nil {
			return 0, err
		}
		for _, r := range records {
			if s.next = r.position + 1; !r.unreleased {
				continue
			}
			if len(s.watched) < maxWatchedSchedules {
				s.watched = append(s.watched, r.position)
			} else {
				s.unwatched++
			}
		}
	}
	return int64(len(s.watched)) + s.unwatched, nil
}
