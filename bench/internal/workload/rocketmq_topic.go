package workload

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"example.com/tribus/bench/internal/rawmq"
)

const (
	mqTopicName = "Orders"
	mqGroup     = "benchmark_consumer"
	mqQueues    = 8
	// mqPullBatch is the clients' default, and the most that RocketMQ gives by default.
	mqPullBatch = 32
)

// mqTopic is one connection's use of a RocketMQ topic.
type mqTopic struct {
	*rawmq.Conn
	name string

	sendFields, fields rawmq.Fields
	properties         []byte
}

func dialTopic(ctx context.Context, t *Trial, name string) (*mqTopic, error) {
	conn, err := rawmq.Dial(ctx, t.RocketMQ)
	common := rawmq.Fields{}.Text("a", "benchmark_producer").Text("b", name).Text("c", "TBW102").Int("d", 4).
		Int("f", 0).Int("g", time.Now().UnixMilli()).Int("h", 0).Int("j", 0).Text("k", "false").Text("m", "false")
	return &mqTopic{Conn: conn, name: name, sendFields: common}, err
}

// createTopic also creates the group. What exists already stays as it is.
func createTopic(ctx context.Context, t *Trial, name string) (*mqTopic, error) {
	topic, err := dialTopic(ctx, t, name)
	if err == nil {
		_, err = topic.Call(rawmq.CreateTopic, rawmq.Fields{}.Text("topic", name).Text("defaultTopic", "TBW102").
			Int("readQueueNums", mqQueues).Int("writeQueueNums", mqQueues).Int("perm", 6).
			Text("topicFilterType", "SINGLE_TAG").Int("topicSysFlag", 0).Text("order", "false"), nil)
	}
	if err == nil {
		_, err = topic.Call(rawmq.CreateGroup, nil, fmt.Appendf(nil, `{"groupName":%q}`, mqGroup))
	}
	return topic, err
}

// queueSend adds message i with a unique key, as the stock clients do. A time that is not zero is its timer.
func (m *mqTopic) queueSend(i int, body []byte, dueMillis int64) {
	key := [16]byte{127, 0, 0, 1}
	binary.BigEndian.PutUint64(key[8:], uint64(i))
	m.properties = append(hex.AppendEncode(append(m.properties[:0], "UNIQ_KEY\x01"...), key[:]), "\x02WAIT\x01true\x02"...)
	if dueMillis != 0 {
		m.properties = strconv.AppendInt(append(m.properties, "TIMER_DELIVER_MS\x01"...), dueMillis, 10)
	}
	m.fields = append(m.fields[:0], m.sendFields...).Int("e", int64(i%mqQueues)).Bytes("i", m.properties)
	m.Queue(rawmq.Send, m.fields, body)
}

// sendAll has queue add each of count sends, with up to window unanswered, and checks every answer.
func (m *mqTopic) sendAll(count, window int, queue func(i int)) error {
	for sent, answered := 0, 0; answered < count; answered++ {
		for ; sent < min(count, answered+window); sent++ {
			queue(sent)
		}
		answer, err := m.Next()
		if err == nil {
			err = answer.Err()
		}
		if err != nil {
			return fmt.Errorf("send: %w", err)
		}
	}
	return nil
}

func (m *mqTopic) sendBodies(b *bodies, count, window int) error {
	var body []byte
	return m.sendAll(count, window, func(i int) {
		body = b.write(body, i)
		m.queueSend(i, body, 0)
	})
}

func (m *mqTopic) queueFields(queue int) rawmq.Fields {
	return m.fields[:0].Text("topic", m.name).Text("consumerGroup", mqGroup).Int("queueId", int64(queue))
}

// offsets asks each queue for its MaxOffset, or with QueryOffset for the group's.
func (m *mqTopic) offsets(request rawmq.Code) (each [mqQueues]int64, sum int, err error) {
	for queue := range each {
		answer, err := m.Call(request, m.queueFields(queue), nil)
		if err == nil {
			each[queue], err = answer.Int("offset")
		}
		if err != nil {
			return each, 0, err
		}
		sum += int(each[queue])
	}
	return each, sum, nil
}

// awaitOffsets returns once the offsets add up to at least want, with their sum.
func (m *mqTopic) awaitOffsets(ctx context.Context, request rawmq.Code, want int) (int, error) {
	for last, movedAt := -1, time.Now(); ; {
		_, sum, err := m.offsets(request)
		switch {
		case err != nil || sum >= want:
			return sum, err
		case sum != last:
			last, movedAt = sum, time.Now()
		case time.Since(movedAt) > rawmq.Patience:
			return 0, fmt.Errorf("the offsets stopped at %d, want %d", sum, want)
		}
		if err := pause(ctx, 25*time.Millisecond); err != nil {
			return 0, err
		}
	}
}

// checkStored allows for RocketMQ's queues being built after it has answered.
func (m *mqTopic) checkStored(ctx context.Context, want int) error {
	stored, err := m.awaitOffsets(ctx, rawmq.MaxOffset, want)
	if err == nil && stored != want {
		return fmt.Errorf("%d messages are stored, want %d", stored, want)
	}
	return err
}

// pullAll reads each queue from an offset as a push consumer does, with one pull under way that also
// commits, until done. The connection cannot be used afterwards.
func (m *mqTopic) pullAll(from [mqQueues]int64, visit func(body []byte) error, done func() bool) error {
	const commitWaitAndFilter = 1 | 2 | 4
	queueOf := map[int32]int{}
	pull := func(queue int, offset int64) {
		m.fields = m.queueFields(queue).Int("queueOffset", offset).Int("commitOffset", offset).Int("maxMsgNums", mqPullBatch).
			Int("sysFlag", commitWaitAndFilter).Int("suspendTimeoutMillis", 15_000).
			Text("subscription", "*").Int("subVersion", 0).Text("expressionType", "TAG")
		queueOf[m.Queue(rawmq.Pull, m.fields, nil)] = queue
	}
	for queue, offset := range from {
		pull(queue, offset)
	}
	for !done() {
		answer, err := m.Next()
		if err == nil && answer.Code != rawmq.NothingNew {
			err = answer.Err()
		}
		if err != nil {
			return fmt.Errorf("pull: %w", err)
		}
		for body := range answer.Bodies() {
			if err := visit(body); err != nil {
				return err
			}
		}
		next, err := answer.Int("nextBeginOffset")
		if err != nil {
			return err
		}
		pull(queueOf[answer.Opaque], next)
		delete(queueOf, answer.Opaque)
	}
	return nil
}
