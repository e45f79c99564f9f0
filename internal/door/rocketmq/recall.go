package rocketmq

import (
	"context"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

func (c *conn) recall(_ context.Context, cmd *remoting.Command) (remoting.Packet, error) {
	key, err := c.server.model.Recall(string(cmd.Field("topic")), string(cmd.Field("recallHandle")))
	return remoting.Packet{Fields: map[string]string{"msgId": key}}, err
}
