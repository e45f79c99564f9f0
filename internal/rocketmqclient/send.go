package rocketmqclient

import (
	"context"
	"math"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// templateTopic lends its settings to a topic that a send makes.
const templateTopic = "TBW102"

// Send stores messages in a queue as they are, compressed or not, and keeps their
// time of birth and their count of retries. Several go as one batch, in which all get
// those of the first, and which must be neither compressed nor for a retry topic.
// It returns the offset after the last.
func (c *Client) Send(ctx context.Context, q Queue, group string, messages []remoting.StoredMessage) (end int64, _ error) {
	first := &messages[0]
	r := request{code: remoting.SendMessageV2, body: first.Body, fields: fields{
		"a": group, "b": q.Topic, "c": templateTopic, "d": 1, "e": q.Number, "f": first.SysFlag &^ remoting.MaskTransaction, "g": first.BornMillis, "h": first.Flag,
		"i": string(first.Properties), "j": first.ReconsumeTimes, "k": false, "l": math.MaxInt32, "m": len(messages) > 1, "n": q.Broker,
	}}
	if len(messages) > 1 {
		r.code, r.body, r.fields["i"] = remoting.SendBatchMessage, nil, "WAIT\x01true\x02"
		for _, m := range messages {
			r.body = remoting.BatchItem{Flag: m.Flag, Properties: m.Properties, Body: m.Body}.Append(r.body)
		}
	}
	answer, err := c.call(ctx, q.Address, r)
	if err != nil {
		return 0, err
	}
	args := answer.Args()
	return args.OptionalInt64("queueOffset") + int64(len(messages)), nil
}
