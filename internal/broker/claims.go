package broker

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/tribus/internal/store/varint"
)

// A change to a topic's name or subjects takes steps in two shards, and whoever makes it may stop between
// them or, in a cluster, cross another's. These rules keep a claim covering its topic all the same:
//  1. An id is spent when its topic is made, or when it is given up. A spent id makes no topic.
//  2. A claim is released only if its id is spent and has no topic.
//  3. An update first widens the claim. It then takes effect only on the revision that it was made from.
//     It narrows the claim only if nobody has widened it since.

var (
	errIDSpent       = errors.New("the topic's id has been used")
	errTopicRevised  = errors.New("the topic's settings have changed meanwhile")
	errNamingTooBusy = fmt.Errorf("%w: other nodes keep changing the topic", ErrUnavailable)
)

// spentIDs are a data shard's. Old ones are forgotten, and all below them count as spent.
type spentIDs struct {
	through topicID
	later   []topicID
}

func (s *spentIDs) has(id topicID) bool {
	_, found := slices.BinarySearch(s.later, id)
	return found || id <= s.through
}

func (s *spentIDs) add(id topicID) {
	const remembered = 256
	if i, _ := slices.BinarySearch(s.later, id); !s.has(id) {
		s.later = slices.Insert(s.later, i, id)
	}
	if len(s.later) > remembered {
		s.through, s.later = s.later[0], s.later[1:]
	}
}

func (s *spentIDs) append(dst []byte) []byte {
	dst = varint.Append(dst, s.through)
	for _, id := range s.later {
		dst = varint.Append(dst, id)
	}
	return dst
}

func readSpentIDs(r *varint.Reader) spentIDs {
	s := spentIDs{through: topicID(r.Uint())}
	for r.More() {
		s.later = append(s.later, topicID(r.Uint()))
	}
	return s
}

// applyGiveUpID fails if the id has a topic.
func (a *applier) applyGiveUpID(id topicID, t *Topic) {
	if result := a.result(); t != nil {
		result.Err = ErrTopicExists
	}
	a.shard.spent.add(id)
}

// releaseOrphans releases each of the claims that has no topic.
func (b *Broker) releaseOrphans(claims map[topicID]claim) error {
	giveUp, release := b.NewBatch(), b.NewBatch()
	var asked []topicID
	for _, id := range slices.Sorted(maps.Keys(claims)) {
		if s := b.shards[claims[id].placement(id)]; s.volatile() {
			release.releaseClaim(id) // Its topic went with the process that had it.
		} else {
			giveUp.begin(s, true, opGiveUpID, id)
			asked = append(asked, id)
		}
	}
	_ = giveUp.Commit()
	var failure error
	for i, id := range asked {
		if err := giveUp.results[i].Err; err == nil {
			release.releaseClaim(id)
		} else if !errors.Is(err, ErrTopicExists) {
			failure = err
		}
	}
	return errors.Join(release.Commit(), failure)
}

func (b *Broker) claimOf(id topicID) (claim, bool) {
	meta := b.shards[metaShard]
	meta.mu.Lock()
	defer meta.mu.Unlock()
	cl, held := b.catalog.claims[id]
	return cl, held
}

func (s *shard) topic(id topicID) *Topic {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.topics[id]
}

// strayClaims returns those that differ from their topics.
func (b *Broker) strayClaims() map[topicID]claim {
	meta := b.shards[metaShard]
	meta.mu.Lock()
	defer meta.mu.Unlock()
	stray := map[topicID]claim{}
	for id, cl := range b.catalog.claims {
		if t := b.Topic(cl.Name); t == nil || t.id != id || !slices.Equal(cl.Subjects, t.Config().Subjects) {
			stray[id] = cl
		}
	}
	return stray
}

// mendClaims makes claims agree with their topics.
func (b *Broker) mendClaims(stray map[topicID]claim) error {
	orphans := map[topicID]claim{}
	for id, cl := range stray {
		if t := b.shards[cl.placement(id)].topic(id); t == nil {
			orphans[id] = cl
		} else if err := b.UpdateTopic(t, func(*TopicConfig) error { return nil }); err != nil {
			return err
		}
	}
	return b.releaseOrphans(orphans)
}

// mendClaimsWhileLeading does in a cluster what a single node does at start. It leaves a claim alone
// until it has been stray for a while, since most are in the middle of a change.
func (b *Broker) mendClaimsWhileLeading() {
	const interval = 5 * time.Second
	var before map[topicID]claim
	for b.pause(interval) {
		if !b.shards[metaShard].leads() {
			continue
		}
		stray := b.strayClaims()
		maps.DeleteFunc(before, func(id topicID, was claim) bool {
			cl, still := stray[id]
			return !still || cl.Version != was.Version
		})
		if len(before) > 0 {
			_ = b.mendClaims(before) // The next pass tries again.
		}
		before = stray
	}
}
