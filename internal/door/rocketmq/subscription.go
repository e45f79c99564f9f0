package rocketmq

import (
	"bytes"
	"encoding/json"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

type subscriptionData struct {
	Topic          string   `json:"topic"`
	Expression     string   `json:"subString"`
	ExpressionType string   `json:"expressionType"`
	Version        looseInt `json:"subVersion"`
	ClassFilter    bool     `json:"classFilterMode"`
}

// looseInt may be in quotes, as clients differ in that.
type looseInt int64

func (n *looseInt) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(bytes.Trim(text, `"`), (*int64)(n))
}

func (d subscriptionData) parse() model.Subscription {
	if d.ClassFilter {
		return model.Subscription{ExpressionType: "CLASS_FILTER", Version: int64(d.Version), Err: model.Refuse(remoting.SubscriptionParseFailed, "class filters are not supported")}
	}
	return model.NewSubscription(d.ExpressionType, d.Expression, int64(d.Version))
}

// checkClientConfig makes a Java consumer with a filter that cannot be served
// fail when it starts.
func (c *conn) checkClientConfig(cmd *remoting.Command) error {
	var body struct {
		Subscription subscriptionData `json:"subscriptionData"`
	}
	if err := decodeBody(cmd, &body); err != nil {
		return err
	}
	if err := body.Subscription.parse().Err; err != nil {
		return err
	}
	c.answer(cmd.Header, nil)
	return nil
}
