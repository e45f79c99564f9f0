package remote

import (
	"context"
	"errors"
	"fmt"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

var errTooLarge = errors.New("the message is too large")

// A producer has no state on the server, so it needs nothing after a reconnect.
type producer struct {
	binder *Binder
	config binder.ProducerConfig
}

// Publish implements [binder.Producer].
func (p *producer) Publish(ctx context.Context, m *binder.Message) error {
	return running.Outcomes(p.PublishAll(ctx, []binder.Message{*m})).First()
}

// PublishAll implements [binder.Producer].
func (p *producer) PublishAll(ctx context.Context, messages []binder.Message) []error {
	var outcomes running.Outcomes
	for next := 0; next < len(messages); {
		count := fitRequest(messages[next:])
		if count == 0 {
			outcomes.Set(next, len(messages), errTooLarge)
			next++
			continue
		}
		refusals, err := p.request(ctx, messages[next:next+count])
		if err == nil && refusals != nil && len(refusals) != count {
			err = fmt.Errorf("%w: %d outcomes for %d messages", errProtocol, len(refusals), count)
		}
		if err != nil {
			// The rest are not sent, or they could overtake these.
			count = len(messages) - next
			refusals = running.FailAll(count, err)
		}
		for i, err := range refusals {
			outcomes.Set(next+i, len(messages), err)
		}
		next += count
	}
	return outcomes
}

// fitRequest returns how many messages go in the next request, which is none only
// if the first fits in no frame.
func fitRequest(messages []binder.Message) int {
	messages = messages[:min(len(messages), maxRequestMessages)]
	size := 0
	for i := range messages {
		if size += messageBytes(&messages[i]); !fitsFrame(&messages[i]) || i > 0 && size > maxRequestBytes {
			return i
		}
	}
	return len(messages)
}

func (p *producer) request(ctx context.Context, messages []binder.Message) (running.Outcomes, error) {
	s, err := p.binder.session(ctx)
	if err != nil {
		return nil, err
	}
	id, reply := s.results.expect()
	return s.call(ctx, kindPublish, id, reply, publishRequest{p.config, messages}.append)
}
