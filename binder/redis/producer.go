package redis

import (
	"context"
	"errors"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

type producer struct {
	binder *Binder
	stream string
}

// Publish returns once Redis has the message, which is in its memory alone unless
// the server is set to sync.
func (p *producer) Publish(ctx context.Context, m *binder.Message) error {
	return running.Outcomes(p.PublishAll(ctx, []binder.Message{*m})).First()
}

// PublishAll implements [binder.Producer].
func (p *producer) PublishAll(ctx context.Context, messages []binder.Message) []error {
	var outcomes running.Outcomes
	for start := 0; start < len(messages); {
		var commands []goredis.Cmder
		var places []int
		bytes := 0
		for ; start < len(messages) && !isFull(len(commands), bytes); start++ {
			m := &messages[start]
			if err := m.Check(capabilities); err != nil {
				outcomes.Set(start, len(messages), err)
				continue
			}
			commands, places, bytes = append(commands, p.command(ctx, m)), append(places, start), bytes+len(m.Body)
		}
		err := p.binder.consumers.Usable(ctx)
		if err == nil {
			err = p.binder.appends.run(ctx, commands, bytes)
		}
		for i, command := range commands {
			if err != nil {
				outcomes.Set(places[i], len(messages), err) // The command may still be in use.
			} else {
				outcomes.Set(places[i], len(messages), outcome(command))
			}
		}
	}
	return outcomes
}

func (p *producer) command(ctx context.Context, m *binder.Message) goredis.Cmder {
	args := append(make([]any, 0, 12), "xadd", p.stream)
	switch s := p.binder.settings; {
	case s.maxLength > 0:
		args = append(args, "maxlen", "~", s.maxLength)
	case s.maxAge > 0:
		args = append(args, "minid", "~", max(time.Now().Add(-s.maxAge).UnixMilli(), 0))
	}
	return goredis.NewStringCmd(ctx, appendFields(append(args, "*"), m)...)
}

func outcome(command goredis.Cmder) error {
	err := command.Err()
	if errors.Is(err, goredis.ErrClosed) {
		return binder.ErrClosed
	}
	return err
}
