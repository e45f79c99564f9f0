package kafka

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

// maxStuckBytes is how much of a partition may wait for retries, or behind busy
// keys, before no more of it is fetched.
const maxStuckBytes = 8 << 20

// The methods in this file need mu, except work and retry.

// admit takes a fetched record.
func (c *consumer) admit(r *kgo.Record) {
	p := c.partitions[r.Partition]
	if p == nil {
		return
	}
	if r.Offset < p.fetched {
		// The log was cut back or made anew, so what is known of its offsets is void.
		p.retire()
		paused := p.paused
		p = newPartition(p.id, progress{end: r.Offset})
		c.partitions[p.id], p.paused = p, paused
	}
	it := p.add(r)
	if it == nil {
		return
	}
	if c.config.Ordered && len(r.Key) > 0 {
		ahead := p.lastOfKey[string(r.Key)]
		p.lastOfKey[string(r.Key)] = it
		if ahead != nil {
			ahead.behind = it
			c.hold(it)
			return
		}
	}
	c.release(it)
}

// release has an item handled once it is due.
func (c *consumer) release(it *item) {
	if it.due.IsZero() || !it.due.After(time.Now()) {
		c.ready.push(it)
		c.wakeWorker()
		return
	}
	c.hold(it)
	it.retry = time.AfterFunc(time.Until(it.due), func() { c.retry(it) })
}

func (c *consumer) retry(it *item) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !it.partition.revoked {
		c.stick(it.partition, -it.size)
		c.ready.push(it)
		c.wakeWorker()
	}
}

// hold is for an item that no handler can take yet.
func (c *consumer) hold(it *item) {
	it.record = detach(it.record)
	c.stick(it.partition, it.size)
}

// stick counts the bytes that are held.
func (c *consumer) stick(p *partition, bytes int) {
	if p.stuckBytes += bytes; p.wantsPause() != p.paused {
		c.pausesChanged.Raise()
	}
}

func (p *partition) wantsPause() bool {
	return p.stuckBytes > maxStuckBytes || p.paused && p.stuckBytes > maxStuckBytes/2
}

// retire stops a partition's items from being handed out.
func (p *partition) retire() {
	p.revoked = true
	for _, it := range p.items {
		if it.retry != nil {
			it.retry.Stop()
		}
	}
}

func (c *consumer) wakeWorker() {
	if c.sleeping > 0 {
		c.sleeping--
		c.workReady.Signal()
	} else if c.started < c.concurrency {
		c.started++
		c.workers.Go(c.work)
	}
}

// work runs one handler after another, and takes the lock once for each.
func (c *consumer) work() {
	var d binder.Delivery
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.taking.Err() == nil {
		it := c.ready.pop()
		if it == nil {
			c.sleeping++
			c.workReady.Wait()
			continue
		}
		if c.ready.len() == c.settings.readAhead {
			c.roomToPoll.Raise()
		}
		if it.partition.revoked {
			continue
		}
		c.busy++
		c.mu.Unlock()

		c.settings.readRecord(&d, it.record)
		d.Attempt = it.attempts + 1
		err := c.handler(c.handling, &d)

		c.mu.Lock()
		c.conclude(it, err)
		if c.busy--; c.busy == 0 {
			c.idle.Broadcast()
		}
	}
}

func (c *consumer) conclude(it *item, err error) {
	p := it.partition
	if err != nil {
		it.due = time.Now().Add(running.RetryDelay(c.handling, c.config.Backoff, it.attempts+1, err))
		if !errors.Is(err, binder.ErrHandedBack) {
			it.attempts++
		}
		if p.touch(it); !p.revoked {
			c.release(it)
		}
		return
	}
	key, next := it.record.Key, it.behind
	it.finished, it.record, it.behind = true, nil, nil
	switch p.touch(it); {
	case p.revoked:
	case next != nil:
		c.stick(p, -next.size)
		c.release(next)
	default:
		delete(p.lastOfKey, string(key))
	}
}

// A queue has the items that are ready for a handler, first come first served.
type queue struct{ items []*item }

func (q *queue) len() int { return len(q.items) }

func (q *queue) push(it *item) { q.items = append(q.items, it) }

func (q *queue) pop() *item {
	if len(q.items) == 0 {
		return nil
	}
	first := q.items[0]
	q.items[0], q.items = nil, q.items[1:]
	return first
}
