package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"unicode/utf8"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

// settingsTopic has one message for each row of each table. RocketMQ cannot spell its name.
const settingsTopic = "_RocketMQ.settings"

// Limits of one table, which is all in memory.
const (
	maxRows       = 1 << 18
	maxRowBytes   = 64 << 10
	maxTableBytes = 64 << 20
)

// A Table is a small durable map, whose values are stored as JSON. It is safe for concurrent use.
// Values are shared with callers, who must not change what they point to.
type Table[V any] struct {
	broker *broker.Broker // nil if nothing is stored
	kind   string

	// writing keeps changes in the order of their commits. It is taken before mu.
	writing sync.Mutex
	bytes   int

	mu   sync.RWMutex
	rows map[string]row[V]
}

type row[V any] struct {
	Key   string
	Value V
	seq   broker.Seq
	bytes int
}

// NewTable returns an empty table that is in memory alone.
func NewTable[V any](kind string) *Table[V] {
	return &Table[V]{kind: kind, rows: map[string]row[V]{}}
}

// OpenTable reads the rows of a kind, which is one word. Only one table of a kind may be in use.
func OpenTable[V any](b *broker.Broker, kind string) (*Table[V], error) {
	t := NewTable[V](kind)
	t.broker = b
	topic := b.Topic(settingsTopic)
	if topic == nil || topic.Config().Origin != broker.Internal {
		return t, nil
	}
	var decodeErr error
	err := topic.ReadMatching(broker.Filter{kind + ".*"}, 0, func(m *broker.Record) bool {
		r := row[V]{seq: m.Seq, bytes: len(m.Body)}
		decodeErr = json.Unmarshal(m.Body, &r)
		t.rows[r.Key] = r
		t.bytes += r.bytes
		return decodeErr == nil
	})
	if err == nil {
		err = decodeErr
	}
	if err != nil {
		return nil, fmt.Errorf("read RocketMQ's %s settings: %w", kind, err)
	}
	return t, nil
}

// Get returns a key's value.
func (t *Table[V]) Get(key string) (V, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	r, found := t.rows[key]
	return r.Value, found
}

// Keys returns every key, in order.
func (t *Table[V]) Keys() []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Sorted(maps.Keys(t.rows))
}

// Put returns once a key's value is durable.
func (t *Table[V]) Put(key string, value V) error {
	r := row[V]{Key: key, Value: value}
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	old, replaces := t.rows[key]
	switch r.bytes = len(body); {
	case !utf8.ValidString(key):
		// JSON would bring it back as another key.
		return Refuse(remoting.InvalidParameter, "a %s's name must be UTF-8", t.kind)
	case r.bytes > maxRowBytes || len(key) > broker.MaxNameBytes:
		return Refuse(remoting.InvalidParameter, "a %s's settings may take %d bytes, and its name %d", t.kind, maxRowBytes, broker.MaxNameBytes)
	case !replaces && len(t.rows) >= maxRows, t.bytes+r.bytes-old.bytes > maxTableBytes:
		return Refuse(remoting.SystemError, "there is no room for the settings of another %s", t.kind)
	}
	if t.broker != nil {
		if r.seq, err = t.store(key, body); err != nil {
			return err
		}
	}
	t.bytes += r.bytes - old.bytes
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows[key] = r
	return nil
}

// store replaces a key's message, since the topic keeps one for each subject.
func (t *Table[V]) store(key string, body []byte) (broker.Seq, error) {
	topic, err := t.broker.CreateTopic(broker.TopicConfig{Name: settingsTopic, Origin: broker.Internal, Queues: 1, MaxPerSubject: 1})
	if topic == nil {
		return 0, err
	}
	if topic.Config().Origin != broker.Internal {
		return 0, fmt.Errorf("the topic %s is in the way of RocketMQ's own: delete it", settingsTopic)
	}
	batch := t.broker.NewBatch()
	batch.Append(topic, 0, &message.Message{Subject: fmt.Appendf(nil, "%s.k%x", t.kind, key), Body: body})
	if err := batch.Commit(); err != nil {
		return 0, err
	}
	return batch.Results()[0].Seq, nil
}

// Delete returns once a key is durably gone.
func (t *Table[V]) Delete(key string) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	old, found := t.rows[key]
	if !found {
		return nil
	}
	if t.broker != nil {
		batch := t.broker.NewBatch()
		batch.Remove(t.broker.Topic(settingsTopic), old.seq, false)
		if err := batch.Commit(); err != nil {
			return err
		}
	}
	t.bytes -= old.bytes
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.rows, key)
	return nil
}
