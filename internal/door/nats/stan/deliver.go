package stan

import (
	"sync"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/stan/codec"
	"example.com/tribus/internal/router"
)

// A round ends at these, so that the next can see who has fallen behind or left.
const (
	maxRoundMessages = 1024
	maxRoundBytes    = 1 << 20
)

// sender is the state of one round's deliveries.
type sender struct {
	feed      *feed
	out       *router.Publisher
	frame     []byte
	sentBytes int
	ackWait   time.Duration
	// hurried are the deliveries to members that asked for a shorter ack wait than the group's.
	hurried []lease
	// miscounted means that the broker had room for a message and, by our count, no member had.
	miscounted bool
}

type lease struct {
	seq     broker.Seq
	ackWait time.Duration
}

var senders = sync.Pool{New: func() any { return new(sender) }}

// deliver needs the feed's turn, and a member that is available.
func (f *feed) deliver() error {
	s := senders.Get().(*sender)
	s.feed, s.out, s.ackWait = f, f.tenure.options.Router.NewPublisher(), f.group.Config().AckWait
	defer func() {
		*s = sender{frame: s.frame, hurried: s.hurried[:0]}
		senders.Put(s)
	}()

	_, err := f.group.Take(maxRoundMessages, s.send)
	s.out.Flush()
	if len(s.hurried) > 0 {
		batch := f.tenure.options.Broker.NewBatch()
		for _, l := range s.hurried {
			batch.Nak(f.group, l.seq, l.ackWait)
		}
		batch.Submit(nil)
	}
	if s.miscounted && err == nil {
		err = f.forgetEnded()
	}
	return err
}

func (s *sender) send(d *broker.Delivery) bool {
	if s.sentBytes >= maxRoundBytes || !s.feed.tenure.options.Broker.Leads() {
		return false
	}
	f := s.feed
	member := f.available[0]
	if f.shares != nil {
		var hadRoom bool
		member, hadRoom = f.shares.assign(d.Seq, f.available)
		s.miscounted = s.miscounted || !hadRoom && d.Attempt == 1
	}

	m := codec.Msg{Sequence: uint64(d.Seq), Channel: f.channel.name, Timestamp: d.Time, Redeliveries: uint32(d.Attempt - 1)}
	m.Data, _ = d.PlainBody() // On an error this is the body as it was stored.
	if len(d.Header) > 0 {
		m.Reply, _ = d.Get(replyHeader)
	}
	s.frame = m.Append(s.frame[:0])
	if !s.out.Send(&router.Message{Subject: member.inbox, Body: s.frame}) {
		if f.shares != nil {
			f.shares.release(d.Seq)
		}
		return false
	}
	s.sentBytes += len(s.frame)
	if member.AckWait < s.ackWait {
		s.hurried = append(s.hurried, lease{d.Seq, member.AckWait})
	}
	return true
}

// forgetEnded corrects the members' counts for leases that ended with no ack passing through here,
// as when a limit removes a message.
func (f *feed) forgetEnded() error {
	state, err := f.group.State()
	if err == nil {
		f.shares.forget(func(seq broker.Seq, _ *subscription) bool { return state.InFlight == 0 || seq < state.OldestInFlight })
	}
	return err
}
