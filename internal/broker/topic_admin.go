package broker

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"example.com/tribus/internal/store/varint"
)

// CreateTopic makes a topic. If the name is taken, it returns that topic and ErrTopicExists.
func (b *Broker) CreateTopic(config TopicConfig) (*Topic, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	defer b.registry.lockName(config.Name)()
	for attempt := range maxNamingAttempts {
		if t := b.Topic(config.Name); t != nil {
			if err := b.Refresh(t); err != nil {
				return nil, err
			} else if !t.Deleted() {
				return t, ErrTopicExists
			}
		}
		if b.space.level() == spaceExhausted {
			return nil, ErrDiskFull
		}
		if t, err := b.tryToCreate(&config, attempt); t != nil || err != nil {
			return t, err
		}
	}
	return nil, errNamingTooBusy
}

// maxNamingAttempts bounds how often a change to a topic begins again because of another node's.
const maxNamingAttempts = 32

// tryToCreate returns neither a topic nor an error if it should be called again.
func (b *Broker) tryToCreate(config *TopicConfig, attempt int) (*Topic, error) {
	wanted := b.claimFor(config)
	claimed := b.commitClaim(opClaim, 0, wanted)
	if claimed.Err != nil && !errors.Is(claimed.Err, ErrTopicExists) {
		return nil, claimed.Err
	}
	id := topicID(claimed.Count)
	cl, held := b.claimOf(id)
	if !held {
		return nil, nil
	}
	// Anyone may finish what a like claim began. An unlike one gets a moment to finish for itself.
	s := b.shards[cl.placement(id)]
	if s.number != wanted.placement(id) || !slices.Equal(cl.Subjects, wanted.Subjects) {
		b.pause(rand.N(time.Duration(attempt+1) * 50 * time.Millisecond))
		return nil, b.releaseOrphans(map[topicID]claim{id: cl})
	}
	err := b.commit(func(batch *Batch) {
		p := batch.begin(s, !s.volatile(), opCreateTopic, id)
		p.data = varint.AppendBytes(p.data, mustJSON(config))
	}).Err
	switch {
	case errors.Is(err, errIDSpent):
		return nil, b.releaseOrphans(map[topicID]claim{id: cl})
	case err != nil && !errors.Is(err, ErrTopicExists):
		return nil, err
	}
	if t := s.topic(id); t != nil {
		return t, err
	}
	return nil, nil
}

// EnsureTopic returns the topic with a name, and makes it on first use if there is none. Zero queues
// means DefaultQueues. It refuses an Internal topic, whose door trusts what it finds there.
func (b *Broker) EnsureTopic(name string, queues int) (*Topic, error) {
	t := b.Topic(name)
	if t == nil {
		var err error
		if t, err = b.CreateTopic(firstUseConfig(name, queues)); t == nil || !errors.Is(err, ErrTopicExists) {
			return t, err
		}
	}
	if t.Config().Origin == Internal {
		return nil, invalid("the topic name %q is reserved", name)
	}
	return t, nil
}

// TopicFor returns where a message goes that has a name as both destination and subject: the topic
// that captures that subject, or else the topic of that name, made on first use.
func (b *Broker) TopicFor(name string) (*Topic, error) {
	if t := b.TopicCapturing(name); t != nil {
		return t, nil
	}
	return b.EnsureTopic(name, 0)
}

// UpdateTopic calls change with a shallow copy of a topic's settings, and adopts the result unless
// it returns an error. If another node's update comes in between, change is called again. Lowered
// limits take effect at once.
func (b *Broker) UpdateTopic(t *Topic, change func(*TopicConfig) error) error {
	defer b.registry.lockName(t.Name())()
	if err := b.Refresh(t); err != nil {
		return err
	}
	for range maxNamingAttempts {
		if err := b.tryToUpdate(t, change); !errors.Is(err, errTopicRevised) {
			return err
		}
	}
	return errNamingTooBusy
}

func (b *Broker) tryToUpdate(t *Topic, change func(*TopicConfig) error) error {
	if t.Deleted() {
		return ErrTopicNotFound
	}
	t.shard.mu.Lock()
	old, revision := t.Config(), t.Revision
	t.shard.mu.Unlock()
	config := *old
	if err := change(&config); err != nil {
		return err
	}
	if config.Name != old.Name || config.Volatile != old.Volatile {
		return invalid("a topic's name and durability cannot change")
	}
	if err := config.validate(); err != nil {
		return err
	}
	if old.Retention == UntilLimits && config.Retention != UntilLimits {
		// Apply cannot keep a message for a group that the journal knows nothing of.
		t.groupAdmin.Lock()
		defer t.groupAdmin.Unlock()
		if t.hasVolatileGroup() {
			return invalid("a topic's retention cannot change while it has a group that is kept in memory")
		}
	}
	cl := b.claimFor(&config)
	held, _ := b.claimOf(t.id)
	moved := !slices.Equal(cl.Subjects, old.Subjects) || !slices.Equal(cl.Subjects, held.Subjects)
	if moved {
		widened := b.commitClaim(opClaim, t.id, cl)
		if cl.Version = widened.Count; widened.Err != nil {
			return widened.Err
		}
	}
	if err := b.commit(func(batch *Batch) {
		p := batch.beginFor(t, opUpdateTopic)
		p.data = varint.AppendBytes(varint.Append(p.data, revision), mustJSON(config))
	}).Err; err != nil || !moved {
		return err
	}
	return afterEffect(b.commitClaim(opNarrowClaim, t.id, cl).Err)
}

// afterEffect is for the error of a step that follows one which has taken effect. The claim is mended later.
func afterEffect(err error) error {
	if err != nil {
		return ErrOutcomeUnknown
	}
	return nil
}

// DeleteTopic removes a topic with its messages and groups.
func (b *Broker) DeleteTopic(t *Topic) error {
	defer b.registry.lockName(t.Name())()
	if err := b.commit(func(batch *Batch) { batch.beginFor(t, opDeleteTopic) }).Err; err != nil {
		return err
	}
	return afterEffect(b.commit(func(batch *Batch) { batch.releaseClaim(t.id) }).Err)
}

func (a *applier) applyCreateTopic(id topicID, t *Topic) {
	config := new(TopicConfig)
	a.readJSON(config)
	switch result := a.result(); {
	case t != nil:
		result.Err = ErrTopicExists
		return
	case a.shard.spent.has(id):
		result.Err = errIDSpent
		return
	}
	a.shard.spent.add(id)
	t = newTopic(a.broker, a.shard, id, a.now, config)
	if config.FirstSeq > 1 {
		t.log.Skip(config.FirstSeq-1, 0)
	}
	a.configured(t)
}

func (a *applier) configured(t *Topic) {
	t.configChanged = true
	a.touch(t)
	if a.live {
		a.effects.topics = append(a.effects.topics, t)
	}
}

func (a *applier) applyUpdateTopic(t *Topic) {
	revision, config := a.in.Uint(), new(TopicConfig)
	a.readJSON(config)
	if result := a.resultFor(t); result == nil {
		return
	} else if revision != t.Revision {
		result.Err = errTopicRevised
		return
	}
	t.Revision++
	old := t.config.Swap(config)
	a.broker.registry.put(t)
	a.configured(t)

	if config.MaxPerSubject > 0 && (old.MaxPerSubject == 0 || config.MaxPerSubject < old.MaxPerSubject) {
		a.trimSubjects(t)
	}
	if config.Retention == UntilAllAck && old.Retention != UntilAllAck {
		a.removeUnneeded(t, nil, 0, t.passedByAnyGroup)
	}
	a.enforceLimits(t)
}

func (a *applier) applyDeleteTopic(t *Topic) {
	if a.resultFor(t) != nil {
		a.dropTopic(t)
	}
}

func (a *applier) dropTopic(t *Topic) {
	for _, g := range t.groups.all() {
		a.dropGroup(g)
	}
	t.groups = groupSet{}
	t.log.Delete()
	t.held.Delete()
	t.subjects.Clear()
	for _, ids := range t.ids {
		ids.Clear()
	}
	t.deleted.Store(true)
	delete(a.shard.topics, t.id)
	a.broker.registry.remove(t)
	a.configured(t)
	a.broker.checkpoints.soon()
}
