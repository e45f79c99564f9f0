package model

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

// A recall handle is "v1 topic broker time key handle". The Java client reads the first five words.

// RecallTicket is all of a recall handle that is known before the message is stored.
type RecallTicket string

// RecallTicket returns nothing for a message that cannot be recalled.
func (m *Model) RecallTicket(t *Topic, p *Prepared) RecallTicket {
	if !p.Recallable {
		return ""
	}
	return RecallTicket(fmt.Sprintf("v1 %s %s %d k%x", t.Name, m.BrokerName, time.Unix(0, p.options.HoldUntil).UnixMilli(), p.UniqueKey))
}

// Handle returns the recall handle of the message that was stored under h.
func (t RecallTicket) Handle(h broker.Handle) string {
	return base64.URLEncoding.EncodeToString(fmt.Appendf(nil, "%s %d", t, h))
}

// Recall durably drops a message whose timer has yet to run, and returns its unique key.
func (m *Model) Recall(topic, recallHandle string) (uniqueKey string, err error) {
	text, _ := base64.URLEncoding.DecodeString(recallHandle)
	words := strings.SplitN(string(text), " ", 6)
	if len(words) != 6 || words[1] != topic {
		return "", Refuse(remoting.IllegalOperation, "the recall handle is not one that a send to %.255q returned", topic)
	}
	handle, _ := strconv.ParseInt(words[5], 10, 64)
	batch := m.Broker.NewBatch()
	err = m.ViewHeld(broker.Handle(handle), func(t *broker.Topic, h *broker.Held) {
		if key, _ := h.Get(message.UniqueKey); t.Name() == topic && words[4] == fmt.Sprintf("k%x", key) {
			uniqueKey = string(key)
			batch.Decide(t, h.Seq, broker.UntilDue, broker.Verdict{Drop: true})
		}
	})
	if err == nil {
		err = batch.Commit()
	}
	if errors.Is(err, broker.ErrNoMessage) || err == nil && batch.Len() == 0 {
		return "", Refuse(remoting.IllegalOperation, "the message has already been delivered or recalled")
	}
	return uniqueKey, err
}
