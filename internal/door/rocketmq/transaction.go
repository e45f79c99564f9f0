package rocketmq

import (
	"slices"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

func (c *conn) endTransaction(cmd *remoting.Command) error {
	args := cmd.Args()
	group, half, verdict := args.Bytes("producerGroup"), args.Int64("commitLogOffset"), args.Int32("commitOrRollback")
	switch {
	case args.Err() != nil:
		return model.Invalid(args.Err())
	case verdict == 0:
		// The producer does not know yet, and will be asked again.
		c.answer(cmd.Header, nil)
		return nil
	case verdict != remoting.FlagCommitted && verdict != remoting.FlagRolledBack:
		return model.Refuse(remoting.InvalidParameter, "commitOrRollback is %d, which is not 0, 8 or 12", verdict)
	}
	return c.commits.add(cmd.Header, func(batch *broker.Batch) error {
		return c.server.model.EndTransaction(batch, broker.Handle(half), string(group), verdict == remoting.FlagCommitted)
	})
}

// CheckTransaction implements model.Peer.
func (c *conn) CheckTransaction(half model.Half) bool {
	if c.out.Congested() {
		return false
	}
	m, err := model.Stored(half.Topic.Name(), half.Record, half.Handle, c.storeHost, slices.Clone(c.server.brokerProperties))
	if err != nil {
		return false
	}
	m.SysFlag = m.SysFlag&^remoting.MaskTransaction | remoting.FlagPrepared
	key, _ := half.Record.Get(message.UniqueKey)
	f := remoting.StartFrame(nil, remoting.OneWayRequest(remoting.CheckTransactionState, remoting.JSON), "")
	f.Text("topic", m.Topic)
	f.Text("bname", c.server.model.BrokerName)
	f.Int("commitLogOffset", m.Handle)
	f.Int("tranStateTableOffset", m.QueueOffset)
	f.Bytes("msgId", key)
	f.Bytes("transactionId", key)
	f.Bytes("offsetMsgId", remoting.AppendOffsetID(nil, c.storeHost, m.Handle))
	c.write(f.Finish(m.Append(nil)))
	return true
}
