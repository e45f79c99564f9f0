package rocketmq

import (
	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

func (c *conn) sendBack(cmd *remoting.Command) error {
	args := cmd.Args()
	s := model.SendBack{
		Handle:     broker.Handle(args.Int64("offset")),
		Group:      string(args.Bytes("group")),
		DelayLevel: int(args.OptionalInt32("delayLevel")),
		MaxRetries: int(args.Int32Or("maxReconsumeTimes", -1)),
		StoreHost:  c.storeHost,
	}
	if err := args.Err(); err != nil {
		return model.Invalid(err)
	}
	return c.commits.add(cmd.Header, func(batch *broker.Batch) error { return c.server.model.SendBack(batch, s) })
}

// deadLetterTopicFor returns where a send goes instead, if it is to a retry topic and its message has
// had all its retries. An orderly consumer retries in place, and sends only when it has given up.
func (s *Server) deadLetterTopicFor(topic string, send *remoting.Send) (_ string, isDeadLetter bool) {
	group, isRetry := model.GroupOfRetryTopic(topic)
	if !isRetry {
		return topic, false
	}
	limit := int(send.MaxReconsumeTimes)
	if limit < 0 {
		limit = s.model.Group(group).RetryMaxTimes
	}
	if int(send.ReconsumeTimes) > limit || s.locks.anyHeld(group) {
		return model.DeadLetterTopic(group), true
	}
	return topic, false
}
