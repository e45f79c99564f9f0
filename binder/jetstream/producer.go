package jetstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/fields"
	"example.com/tribus/binder/internal/running"
)

type producer struct {
	binder  *Binder
	subject string
}

// Publish returns once the stream has answered.
func (p *producer) Publish(ctx context.Context, m *binder.Message) error {
	return running.Outcomes(p.PublishAll(ctx, []binder.Message{*m})).First()
}

// PublishAll implements [binder.Producer].
func (p *producer) PublishAll(ctx context.Context, messages []binder.Message) []error {
	send := func(i int) (js.PubAckFuture, error) { return p.send(ctx, &messages[i]) }
	return running.Pipeline(len(messages), send, func(answer js.PubAckFuture) error { return p.await(ctx, answer) })
}

func (p *producer) send(ctx context.Context, m *binder.Message) (js.PubAckFuture, error) {
	if err := cmp.Or(p.binder.consumers.Usable(ctx), m.Check(capabilities)); err != nil {
		return nil, err
	}
	msg := &nats.Msg{Subject: p.subject, Header: writeHeaders(m), Data: m.Body}
	if id, _ := identify(m.Body); id != "" && !m.Moved {
		msg.Header.Set(js.MsgIDHeader, id)
	}
	// A retry would use the body after the caller has it back, and out of order.
	return p.binder.api.PublishMsgAsync(msg, js.WithRetryAttempts(0), js.WithStallWait(requestTimeout))
}

// identify returns the id of a CloudEvent, by which Dapr has a stream drop repeats, and
// the source within which that is unique.
// An object that only happens to have an id, such as an order, is no repeat.
func identify(body []byte) (id, source string) {
	var event struct{ ID, Source, SpecVersion string }
	if !fields.MayBeEvent(body) || json.Unmarshal(body, &event) != nil || event.SpecVersion == "" {
		return "", ""
	}
	if !isPlainValue(event.ID) {
		return url.QueryEscape(event.ID), event.Source
	}
	return event.ID, event.Source
}

func (p *producer) await(ctx context.Context, answer js.PubAckFuture) error {
	select {
	case ack := <-answer.Ok():
		if ack.Duplicate {
			return p.storeIfNoRepeat(ctx, answer.Msg(), ack)
		}
		return nil
	case err := <-answer.Err():
		if errors.Is(err, js.ErrNoStreamResponse) {
			return fmt.Errorf("no stream captures the subject %q: %w", p.subject, err)
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// storeIfNoRepeat saves an event whose id came from another source, or went to another
// subject of the same stream, before. The stream took it for a repeat and dropped it.
func (p *producer) storeIfNoRepeat(ctx context.Context, msg *nats.Msg, ack *js.PubAck) error {
	id, source := identify(msg.Data)
	if stream, err := p.binder.api.Stream(ctx, ack.Stream); err == nil {
		if earlier, err := stream.GetMsg(ctx, ack.Sequence); err == nil && earlier.Subject == p.subject {
			if _, earlierSource := identify(earlier.Data); earlierSource == source {
				return nil
			}
		}
	}
	msg.Header.Set(js.MsgIDHeader, id+" "+url.QueryEscape(source)+" "+p.subject)
	_, err := p.binder.api.PublishMsg(ctx, &nats.Msg{Subject: p.subject, Header: msg.Header, Data: msg.Data})
	return err
}
