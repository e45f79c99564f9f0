package rocketmq

import (
	"cmp"
	"sync"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/filter"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// pullResult is what one attempt at a pull found.
type pullResult struct {
	code        remoting.Code
	resumeAt    int64
	first, next int64 // the queue's bounds
}

// pullBuffers are pooled, so that a connection with only parked pulls holds none.
type pullBuffers struct{ messages, properties, frame []byte }

var pullBufferPool = sync.Pool{New: func() any { return new(pullBuffers) }}

// appendMessage lays out a record for this connection, after it has been delivered some number of times.
func (c *conn) appendMessage(buffers *pullBuffers, t *broker.Topic, r *broker.Record, repeats int, before5 bool) error {
	properties := append(buffers.properties[:0], c.server.brokerProperties...)
	m, err := model.Stored(t.Name(), r, t.Handle(r.Seq), c.storeHost, properties)
	if buffers.properties = m.Properties; err == nil {
		m.ReconsumeTimes, m.Before5 = m.ReconsumeTimes+int32(repeats), before5
		buffers.messages = m.Append(buffers.messages)
	}
	return err
}

// scan gathers the messages that p asks for into buffers.messages.
func (c *conn) scan(q *queue, p *pull, wanted *filter.Filter, buffers *pullBuffers) (pullResult, error) {
	buffers.messages = buffers.messages[:0]
	first, next := q.bounds()
	result := pullResult{remoting.PullNotFound, min(max(p.offset, first), next), first, next}
	moved := result.resumeAt != p.offset
	offset, wasReset, err := c.server.model.TakeReset(&q.Topic, p.group, q.id)
	if err != nil {
		return result, err
	}
	// Only a member that has pulled and consumed up to just that offset has nothing to drop.
	if wasReset && (offset != p.offset || offset != p.consumed) {
		result.resumeAt, moved = offset, true
	}
	if moved {
		result.code = remoting.PullOffsetMoved
	}
	if moved || p.offset == next {
		return result, nil
	}

	var found, scanned, scannedBytes int
	var encodeErr error
	more := true
	err = q.read(p.offset, func(r *broker.Record) bool {
		if wanted.Matches(&r.Message) {
			if found > 0 && len(buffers.messages)+len(r.Header)+len(r.Body) > p.maxBytes {
				more = false
				return false
			}
			if encodeErr = c.appendMessage(buffers, q.Stored, r, 0, p.before5); encodeErr != nil {
				return false
			}
			found++
		}
		result.resumeAt = int64(r.Offset) + 1
		scanned++
		scannedBytes += len(r.Header) + len(r.Body)
		more = found < p.maxMessages && scanned < maxScannedMessages && scannedBytes < maxScannedBytes
		return more
	})
	if err = cmp.Or(err, encodeErr); more && err == nil {
		result.resumeAt = max(result.resumeAt, next) // the rest was deleted
	}
	if found > 0 {
		// What precedes a damaged or oversized record is delivered; the next pull reports it.
		result.code = remoting.Success
		c.server.model.CountPull(q.Stored, p.group, q.id, result.resumeAt, found)
		return result, nil
	}
	result.code = remoting.PullRetryImmediately
	return result, err
}
