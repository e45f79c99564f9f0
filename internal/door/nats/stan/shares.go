package stan

import (
	"sync"

	"example.com/tribus/internal/broker"
)

// shares is which member of a queue group holds each message in flight. The broker limits their
// total, and this only divides it, so a wrong count can skew the group but never stop it. It is not
// stored: after a restart, what was in flight belongs to nobody until it is due again.
type shares struct {
	mu      sync.Mutex // guards the rest, and each member's held
	holders map[broker.Seq]*subscription
	// next is where the search for a member starts, so that equals take turns.
	next int
}

// assign gives a message to the member with room that holds the fewest. If none has room, as when
// they all hold overdue messages, it goes to the one that is least over its limit.
func (s *shares) assign(seq broker.Seq, members []*subscription) (chosen *subscription, hadRoom bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	best := s.next % len(members)
	for i, left := best, len(members)-1; left > 0 && members[best].held > 0; left-- {
		if i++; i == len(members) {
			i = 0
		}
		if members[i].load() < members[best].load() {
			best = i
		}
	}
	chosen, s.next = members[best], best+1
	hadRoom = chosen.held < chosen.MaxInFlight

	// The last holder is let off only now, so that it counted as busy with what it failed to ack.
	s.drop(seq)
	s.holders[seq] = chosen
	chosen.held++
	return chosen, hadRoom
}

// load is higher for any member that is full than for any that is not.
func (sub *subscription) load() int {
	if over := sub.held - sub.MaxInFlight; over >= 0 {
		return broker.MaxInFlight + over
	}
	return sub.held
}

// release takes a message from whichever member holds it: an earlier holder's ack counts too.
func (s *shares) release(seq broker.Seq) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop(seq)
}

func (s *shares) drop(seq broker.Seq) {
	if holder := s.holders[seq]; holder != nil {
		holder.held--
		delete(s.holders, seq)
	}
}

// forget releases each message for which ended is true.
func (s *shares) forget(ended func(seq broker.Seq, holder *subscription) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for seq, holder := range s.holders {
		if ended(seq, holder) {
			s.drop(seq)
		}
	}
}

// heldOutside counts the messages that none of the given members holds.
func (s *shares) heldOutside(members []*subscription) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := len(s.holders)
	for _, member := range members {
		held -= member.held
	}
	return held
}
