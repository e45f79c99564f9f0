package api

import (
	"context"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/router"
)

const (
	// LeaderPatience is how long a request or a pull waits for a leader that it can reach. It outlasts
	// an election, and is below the five seconds that clients wait for an answer.
	LeaderPatience = 3 * time.Second
	// pingPatience is how long one attempt waits for a leader that may have been cut off.
	pingPatience = 500 * time.Millisecond
	attemptDelay = 20 * time.Millisecond
)

// Shard is a topic, or the broker for the home shard.
type Shard interface {
	Leads() bool
	Leader() string
}

// Venue returns the shard whose leader must answer a request, or nil if any node may.
type Venue func(*Request) Shard

func anywhere(*Request) Shard { return nil }

// StreamLeader is the Venue of a request whose first argument names a stream.
func (x *Mux) StreamLeader(r *Request) Shard {
	if t := x.streamOf(r); t != nil {
		return t
	}
	return nil
}

func (x *Mux) streamOf(r *Request) *broker.Topic {
	if len(r.Args) == 0 {
		return nil
	}
	return FindStream(x.broker, r.Args[0])
}

// endpoint is one kind of request. Its pattern also names the service that takes it from other nodes.
type endpoint struct {
	pattern, kind string
	venue         Venue
	handler       Handler
}

// forwardNow sends a request to its leader from its connection's own publisher, and so behind that
// connection's acks and pulls.
func (x *Mux) forwardNow(p *router.Publisher, e *endpoint, r *Request, m *router.Message) bool {
	if !x.clustered {
		return false
	}
	shard := e.venue(r)
	return shard != nil && !shard.Leads() && x.replies.Of(p).Settled() && p.Forward(shard.Leader(), e.pattern, m)
}

// settle returns once this node may answer a request from its own state, or has sent it to the node that may.
func (x *Mux) settle(e *endpoint, r *Request) (forwarded bool, err error) {
	if !x.clustered {
		return false, nil
	}
	for began := time.Now(); time.Since(began) < LeaderPatience; time.Sleep(attemptDelay) {
		if err := Refresh(x.broker, x.streamOf(r)); err != nil {
			return false, ErrUnavailable
		}
		shard := e.venue(r)
		if shard == nil || shard.Leads() {
			return false, nil
		}
		m := router.Message{Subject: []byte(r.Subject), Reply: r.Reply, Body: r.Body}
		if leader := shard.Leader(); x.flushTo(leader) && r.Out.Forward(leader, e.pattern, &m) {
			return true, nil
		}
	}
	return false, ErrUnavailable
}

// Refresh catches up with a topic. If that is nil or turns out to be deleted, it catches up with all,
// since another of its name may have been made.
func Refresh(b *broker.Broker, t *broker.Topic) error {
	if t != nil {
		if err := b.Refresh(t); !t.Deleted() {
			return err
		}
	}
	return b.Refresh(nil)
}

// flushTo reports whether a node has taken in all that this one has sent it.
func (x *Mux) flushTo(node string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), pingPatience)
	defer cancel()
	return x.router.Sync(ctx, node) == nil
}
