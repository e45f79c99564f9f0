package ingest

import (
	"sync"
	"time"

	"example.com/tribus/internal/broker"
)

const (
	maxOpenBatches          = 1000
	maxOpenBatchesPerStream = 50
	batchIdleTimeout        = 10 * time.Second
)

type batchKey struct {
	topic *broker.Topic
	id    string
}

// openBatches are the atomic batches that await their commit. But for close, its methods need mu held.
type openBatches struct {
	mu        sync.Mutex
	byKey     map[batchKey]*batch
	perStream map[*broker.Topic]int
	closed    bool
}

// find returns the batch that a part belongs to, and opens one for a first part. timedOut is called if
// that batch is left idle.
func (o *openBatches) find(key batchKey, seq uint64, timedOut func()) (*batch, error) {
	if b := o.byKey[key]; b != nil {
		b.idle.Reset(batchIdleTimeout)
		return b, nil
	}
	switch {
	case seq > maxBatchMessages:
		return nil, errBatchTooLarge
	case seq != 1 || o.closed:
		return nil, errBatchIncomplete
	case len(o.byKey) >= maxOpenBatches || o.perStream[key.topic] >= maxOpenBatchesPerStream:
		return nil, errTooManyBatches
	case o.byKey == nil:
		o.byKey, o.perStream = map[batchKey]*batch{}, map[*broker.Topic]int{}
	}
	b := &batch{subjects: map[string]bool{}}
	b.idle = time.AfterFunc(batchIdleTimeout, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.byKey[key] == b {
			o.remove(key)
			timedOut()
		}
	})
	o.byKey[key] = b
	o.perStream[key.topic]++
	return b, nil
}

func (o *openBatches) remove(key batchKey) {
	o.byKey[key].idle.Stop()
	delete(o.byKey, key)
	if o.perStream[key.topic]--; o.perStream[key.topic] == 0 {
		delete(o.perStream, key.topic)
	}
}

func (o *openBatches) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	for key := range o.byKey {
		o.remove(key)
	}
}
