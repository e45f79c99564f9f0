package bridge

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/rocketmqclient"
)

const (
	// readerGroup is the one that every broker has for tools.
	readerGroup = "TOOLS_CONSUMER"
	writerGroup = "tribus-bridge"

	// A broker answers one pull with at most 32 messages or 256 KiB.
	pullCount    = 32
	pullsPerRead = 16
	// maxBatchBytes is well below the 4 MiB that brokers take.
	maxBatchBytes = 1 << 20
	// maxBirthSpreadMillis bounds the error in a copy's time of birth, as a batch has only one.
	maxBirthSpreadMillis = 1000
)

// A rocketMQQueue is a queue and a target. Its messages are each a remoting.StoredMessage.
type rocketMQQueue struct {
	client *rocketmqclient.Client
	rocketmqclient.Queue
}

func (q rocketMQQueue) bounds(ctx context.Context) (first, end int64, err error) {
	if first, err = q.client.First(ctx, q.Queue); err == nil {
		end, err = q.client.End(ctx, q.Queue)
	}
	return first, end, err
}

// read gathers several pulls, so that they share a sync at the destination.
func (q rocketMQQueue) read(ctx context.Context, from, end int64) (records []record, next int64, err error) {
	size := 0
	for pulls := 0; pulls < pullsPerRead && size < maxBatchBytes && from < end; pulls++ {
		request := rocketmqclient.Pull{Group: readerGroup, Filter: rocketmqclient.Everything, Offset: from, Count: int(min(end-from, pullCount))}
		messages, next, err := q.client.Pull(ctx, q.Queue, request)
		if err != nil {
			return nil, 0, err
		}
		if next <= from {
			break
		}
		for _, m := range messages {
			r := record{position: m.QueueOffset, stored: m.StoreMillis, message: m}
			for name, value := range message.Properties(m.Properties) {
				if string(name) == markHeader {
					r.mark = parseMark(string(value))
				}
			}
			records, size = append(records, r), size+len(m.Body)+len(m.Properties)
		}
		from = next
	}
	return records, from, nil
}

// write sends one batch. Sends are not pipelined, as RocketMQ would store them in any order.
func (q rocketMQQueue) write(ctx context.Context, records []record) (int, error) {
	batch := []remoting.StoredMessage{copyOf(records[0])}
	size := len(batch[0].Body) + len(batch[0].Properties)
	for _, r := range records[1:] {
		m := copyOf(r)
		if size += len(m.Body) + len(m.Properties); size > maxBatchBytes || !q.canShareBatch(&batch[0], &m) {
			break
		}
		batch = append(batch, m)
	}
	// A batch has no room to spell a longer length.
	if slices.ContainsFunc(batch, func(m remoting.StoredMessage) bool { return len(m.Properties) > remoting.MaxPropertiesBytes }) {
		batch = batch[:1]
	}
	end, err := q.client.Send(ctx, q.Queue, writerGroup, batch)
	switch {
	case rocketmqclient.Refused(err, remoting.MessageIllegal) && len(batch) > 1:
		return q.write(ctx, records[:1])
	case rocketmqclient.Refused(err, remoting.MessageIllegal):
		return 0, lasting{err}
	case err != nil:
		return 0, err
	}
	// A retry may have gone to the dead letters, and no group is moved over a new one.
	if !strings.HasPrefix(q.Topic, rocketmqclient.RetryPrefix) {
		err = q.awaitIndexed(ctx, end)
	}
	if err != nil {
		return 0, err
	}
	return len(batch), nil
}

// awaitIndexed waits until a queue can be read up to an offset. RocketMQ answers a send
// before that, and a group cannot be moved over copies that are not there to be read.
func (q rocketMQQueue) awaitIndexed(ctx context.Context, offset int64) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		end, err := q.client.End(ctx, q.Queue)
		if err != nil || end >= offset {
			return err
		}
		if err := sleep(ctx, pause); err != nil {
			return fmt.Errorf("the destination has stored it, but does not show it: %w", err)
		}
	}
}

func (q rocketMQQueue) canShareBatch(first, m *remoting.StoredMessage) bool {
	spread := max(m.BornMillis-first.BornMillis, first.BornMillis-m.BornMillis)
	return !strings.HasPrefix(q.Topic, rocketmqclient.RetryPrefix) && spread <= maxBirthSpreadMillis && m.ReconsumeTimes == first.ReconsumeTimes &&
		first.SysFlag&remoting.FlagCompressed == 0 && (m.SysFlag^first.SysFlag)&^remoting.MaskTransaction == 0
}

func copyOf(r record) remoting.StoredMessage {
	m := r.message.(remoting.StoredMessage)
	var properties []byte
	for name, value := range message.Properties(m.Properties) {
		if string(name) != markHeader && !rocketmqclient.IsTransient(string(name)) {
			properties = remoting.AppendProperty(properties, name, value)
		}
	}
	m.Properties = remoting.AppendProperty(properties, markHeader, []byte(r.mark.String()))
	return m
}

func (q rocketMQQueue) place(ctx context.Context, group string) (int64, error) {
	offset, _, err := q.client.Committed(ctx, q.Queue, group)
	return offset, err
}

func (q rocketMQQueue) move(ctx context.Context, group string, position int64) error {
	return q.client.Commit(ctx, q.Queue, group, position)
}
