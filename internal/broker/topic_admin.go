package broker

import (
	"errors"
	"slices"

	"example.com/tribus/internal/store/varint"
)

// CreateTopic makes a topic. If the name is taken, it returns that topic and ErrTopicExists.
func (b *Broker) CreateTopic(config TopicConfig) (*Topic, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	defer b.registry.lockName(config.Name)()
	if t := b.Topic(config.Name); t != nil {
		return t, ErrTopicExists
	}
	if b.space.level() == spaceExhausted {
		return nil, ErrDiskFull
	}
	cl := claimOf(&config)
	claimed := b.commit(func(batch *Batch) { batch.claim(0, cl) })
	if claimed.Err != nil {
		return nil, claimed.Err
	}
	id := topicID(claimed.Count)
	s := b.shards[cl.placement(id)]
	if err := b.commit(func(batch *Batch) {
		p := batch.begin(s, !s.volatile(), opCreateTopic, id)
		p.data = varint.AppendBytes(p.data, mustJSON(config))
	}).Err; err != nil {
		return nil, err
	}
	return b.Topic(config.Name), nil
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
// it returns an error. No other update comes in between. Lowered limits take effect at once.
func (b *Broker) UpdateTopic(t *Topic, change func(*TopicConfig) error) error {
	defer b.registry.lockName(t.Name())()
	if t.Deleted() {
		return ErrTopicNotFound
	}
	old := t.Config()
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
	claimSubjects := func(subjects []string) error {
		cl := claimOf(&config)
		cl.Subjects = subjects
		return b.commit(func(batch *Batch) { batch.claim(t.id, cl) }).Err
	}
	// The old subjects stay claimed for as long as the topic may still have them.
	moved := !slices.Equal(config.Subjects, old.Subjects)
	if moved {
		if err := claimSubjects(slices.Concat(old.Subjects, config.Subjects)); err != nil {
			return err
		}
	}
	if err := b.commit(func(batch *Batch) {
		p := batch.beginFor(t, opUpdateTopic)
		p.data = varint.AppendBytes(p.data, mustJSON(config))
	}).Err; err != nil || !moved {
		return err
	}
	return claimSubjects(config.Subjects)
}

// DeleteTopic removes a topic with its messages and groups.
func (b *Broker) DeleteTopic(t *Topic) error {
	defer b.registry.lockName(t.Name())()
	if err := b.commit(func(batch *Batch) { batch.beginFor(t, opDeleteTopic) }).Err; err != nil {
		return err
	}
	return b.commit(func(batch *Batch) { batch.releaseClaim(t.id) }).Err
}

func (a *applier) applyCreateTopic(id topicID) {
	config := new(TopicConfig)
	a.readJSON(config)
	a.result()
	t := newTopic(a.broker, a.shard, id, a.now, config)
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
	config := new(TopicConfig)
	a.readJSON(config)
	if a.resultFor(t) == nil {
		return
	}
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
	if a.resultFor(t) == nil {
		return
	}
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
