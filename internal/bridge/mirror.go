package bridge

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// roundInterval is the pause between a following mirror's looks at the source.
	roundInterval = time.Second
	// lanesAtOnce bounds a mirror's memory, as each lane holds one read.
	lanesAtOnce = 16
)

// A pair is a source and a destination that speak one protocol.
type pair interface {
	// survey looks at the source, and makes the topics and groups that the destination
	// lacks. It reads the groups' places, then what is pending, then the queues' ends.
	// A message that moves on meanwhile is thus seen twice, and never missed.
	survey(ctx context.Context) ([]*lane, []Pending, error)
	close()
}

func (b *Bridge) mirror(ctx context.Context) error {
	open := b.openJetStream
	if b.opts.From.Type == typeRocketMQ {
		open = b.openRocketMQ
	}
	connecting, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	p, err := open(connecting)
	if err != nil {
		return err
	}
	defer p.close()

	memories := make(map[part]*memory)
	for {
		if err := b.insist(ctx, func() error { return b.round(ctx, p, memories) }); err != nil || !b.opts.Follow {
			return err
		}
		if err := sleep(ctx, roundInterval); err != nil {
			return err
		}
	}
}

// round brings the destination up to what the source had when the round began.
func (b *Bridge) round(ctx context.Context, p pair, memories map[part]*memory) error {
	lanes, pending, err := p.survey(ctx)
	if err != nil {
		return err
	}
	b.progress.setPending(pending)
	for _, l := range lanes {
		if memories[l.part] == nil {
			memories[l.part] = new(memory)
		}
		l.bridge, l.memory = b, memories[l.part]
	}
	// Every lane is found first, so that the report says from the start how much is left.
	if err := eachLane(lanes, func(l *lane) error { return l.resume(ctx) }); err != nil {
		return err
	}
	return eachLane(lanes, func(l *lane) error { return l.catchUp(ctx) })
}

// eachLane lets the others finish when one fails.
func eachLane(lanes []*lane, do func(*lane) error) error {
	var group errgroup.Group
	group.SetLimit(lanesAtOnce)
	for _, l := range lanes {
		group.Go(func() error {
			err := do(l)
			if err != nil {
				// Whether its last write was stored is for the destination to say.
				*l.memory = memory{}
				err = fmt.Errorf("%s: %w", l.topic, err)
			}
			return err
		})
	}
	return group.Wait()
}
