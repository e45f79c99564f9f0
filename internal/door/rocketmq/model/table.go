package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

// Limits of one table, which is all in memory.
const (
	maxRows       = 1 << 18
	maxRowBytes   = 64 << 10
	maxTableBytes = 64 << 20
)

// A Table is a small durable map, whose values are stored as JSON. It is safe for concurrent use.
// Values are shared with callers, who must not change what they point to.
//
// In a cluster it follows what other nodes write, and has all of that after Model.Refresh.
type Table[V any] struct {
	settings *settings // nil if nothing is stored
	kind     string
	// changed, unless nil, is told of each key that has got a new value. It must not use the table.
	changed func(key string)

	// writing lets one change at a time be under way. It is taken before reading.
	writing sync.Mutex
	// reading is held while messages become rows. It guards read, and is taken before mu.
	reading sync.Mutex
	read    position

	mu    sync.RWMutex
	rows  map[string]row[V]
	bytes int
	// filled spares the readers of an empty table the mutex.
	filled atomic.Bool
}

// position is the last message that a table has read.
type position struct {
	topic *broker.Topic
	seq   broker.Seq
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
func OpenTable[V any](m *Model, kind string) (*Table[V], error) {
	t := NewTable[V](kind)
	return t, t.open(m.settings)
}

func (t *Table[V]) open(s *settings) error {
	t.settings = s
	s.add(t.kind, t.catchUp)
	return t.catchUp()
}

// Get returns a key's value.
func (t *Table[V]) Get(key string) (V, bool) {
	r, found := t.row(key)
	return r.Value, found
}

func (t *Table[V]) row(key string) (r row[V], found bool) {
	if t.filled.Load() {
		t.mu.RLock()
		defer t.mu.RUnlock()
		r, found = t.rows[key]
	}
	return r, found
}

// Keys returns every key, in order.
func (t *Table[V]) Keys() []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Sorted(maps.Keys(t.rows))
}

// Put returns once a key's value is durable.
func (t *Table[V]) Put(key string, value V) error {
	return t.Change(key, func(V, bool) (*V, error) { return &value, nil })
}

// Delete returns once a key is durably gone.
func (t *Table[V]) Delete(key string) error {
	return t.Change(key, func(V, bool) (*V, error) { return nil, nil })
}

// ErrUnchanged is how a function tells Change to leave the row as it is.
var ErrUnchanged = errors.New("nothing to change")

// maxRivalWrites bounds how often one change gives way to those of other nodes.
const maxRivalWrites = 64

// Change durably gives a key the value that change makes of its present one, or deletes it if that is
// nil. If another node has written the key meanwhile, change is called again.
func (t *Table[V]) Change(key string, change func(old V, found bool) (*V, error)) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	for range maxRivalWrites {
		old, found := t.row(key)
		value, err := change(old.Value, found)
		switch {
		case errors.Is(err, ErrUnchanged):
			return nil
		case err == nil && value != nil:
			err = t.replace(old, row[V]{Key: key, Value: *value})
		case err == nil && found:
			err = t.remove(old)
		}
		if _, beaten := errors.AsType[*broker.WrongLastSeqError](err); !beaten {
			return err
		}
	}
	return Refuse(remoting.SystemError, "other nodes keep changing the same %s", t.kind)
}

func (t *Table[V]) replace(old, r row[V]) error {
	body, err := json.Marshal(r)
	r.bytes = len(body)
	t.mu.RLock()
	isFull := old.bytes == 0 && len(t.rows) >= maxRows || t.bytes+r.bytes-old.bytes > maxTableBytes
	t.mu.RUnlock()
	switch {
	case err != nil:
		return err
	case !utf8.ValidString(r.Key):
		// JSON would bring it back as another key.
		return Refuse(remoting.InvalidParameter, "a %s's name must be UTF-8", t.kind)
	case r.bytes > maxRowBytes || len(r.Key) > broker.MaxNameBytes:
		return Refuse(remoting.InvalidParameter, "a %s's settings may take %d bytes, and its name %d", t.kind, maxRowBytes, broker.MaxNameBytes)
	case isFull:
		return Refuse(remoting.SystemError, "there is no room for the settings of another %s", t.kind)
	case t.settings == nil:
		t.set(r)
		return nil
	}
	return t.append(message.Message{Subject: t.subject(r.Key), Body: body}, broker.AppendOptions{ExpectLastOnSubject: old.expected()})
}

func (t *Table[V]) remove(old row[V]) error {
	switch s := t.settings; {
	case s == nil:
	case s.broker.Cluster() != nil:
		// Other nodes hear only of new messages, so an empty one tells them to look for rows that have gone.
		subject := t.subject(old.Key)
		return t.append(message.Message{Subject: []byte(t.kind + ".gone")},
			broker.AppendOptions{Purge: subject, ExpectSubject: subject, ExpectLastOnSubject: old.expected()})
	default:
		batch := s.broker.NewBatch()
		batch.Remove(s.topic(), old.seq, false)
		if err := batch.Commit(); err != nil {
			return err
		}
	}
	t.drop(old.Key)
	return nil
}

func (r *row[V]) expected() broker.Expected { return broker.Expected{Seq: r.seq, Set: true} }

func (t *Table[V]) subject(key string) []byte { return fmt.Appendf(nil, "%s.k%x", t.kind, key) }

// append replaces a subject's message, since the topic keeps one for each.
func (t *Table[V]) append(m message.Message, options broker.AppendOptions) error {
	topic, err := t.settings.ensureTopic()
	if err != nil {
		return err
	}
	batch := t.settings.broker.NewBatch()
	batch.AppendWith(topic, 0, &m, &options)
	err = batch.Commit()
	if readErr := t.catchUp(); readErr != nil {
		return readErr
	}
	return err
}

// catchUp brings the rows into line with this node's copy of the topic.
func (t *Table[V]) catchUp() error {
	t.reading.Lock()
	defer t.reading.Unlock()
	topic := t.settings.topic()
	if topic != t.read.topic {
		for _, key := range t.Keys() {
			t.drop(key)
		}
		t.read = position{topic: topic}
	}
	if topic == nil {
		return nil
	}
	last := topic.State().Last
	if last == t.read.seq {
		return nil
	}
	var err error
	prefix, someGone := []byte(t.kind+"."), false
	readErr := topic.Read(t.read.seq+1, func(m *broker.Record) bool {
		if ours := bytes.HasPrefix(m.Subject, prefix); ours && len(m.Body) == 0 {
			someGone = true
		} else if ours {
			r := row[V]{seq: m.Seq, bytes: len(m.Body)}
			if err = json.Unmarshal(m.Body, &r); err == nil {
				t.set(r)
			}
		}
		last = max(last, m.Seq)
		return err == nil
	})
	if err = errors.Join(err, readErr); err == nil && someGone {
		err = t.dropGone(topic)
	}
	if err != nil {
		return fmt.Errorf("read RocketMQ's %s settings: %w", t.kind, err)
	}
	t.read.seq = last
	return nil
}

// dropGone needs reading held, so that no row changes under it.
func (t *Table[V]) dropGone(topic *broker.Topic) error {
	for key, r := range t.rows {
		if next, _ := topic.NextSeq(r.seq); next == r.seq {
			continue
		}
		// A row that has only just been replaced stays until its successor is read.
		err := topic.GetLast(broker.Filter{string(t.subject(key))}, func(*broker.Record) {})
		if errors.Is(err, broker.ErrNoMessage) {
			t.drop(key)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (t *Table[V]) set(r row[V]) {
	t.mu.Lock()
	t.bytes += r.bytes - t.rows[r.Key].bytes
	t.rows[r.Key] = r
	t.filled.Store(true)
	t.mu.Unlock()
	if t.changed != nil {
		t.changed(r.Key)
	}
}

func (t *Table[V]) drop(key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bytes -= t.rows[key].bytes
	delete(t.rows, key)
	t.filled.Store(len(t.rows) > 0)
}
