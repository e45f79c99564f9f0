package rocketmq

import (
	"cmp"
	"slices"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// lockRequest is the body of a request to lock or unlock queues.
type lockRequest struct {
	Group    string         `json:"consumerGroup"`
	ClientID string         `json:"clientId"`
	Queues   []messageQueue `json:"mqSet"`
}

// readLockRequest also returns the queues by topic, without those that this broker lacks.
func (c *conn) readLockRequest(cmd *remoting.Command) (r lockRequest, byTopic map[string][]int, err error) {
	if err := decodeBody(cmd, &r); err != nil {
		return r, nil, err
	}
	// Given an error, a client trusts its locks a little longer. Given none of them, it stops for 20 seconds.
	if err := c.server.model.Refresh(nil); err != nil {
		return r, nil, err
	}
	byTopic = map[string][]int{}
	for _, q := range r.Queues {
		if t, err := c.server.model.Topic(q.Topic); err == nil && t.HasQueueID(q.ID) && !slices.Contains(byTopic[q.Topic], q.ID) {
			byTopic[q.Topic] = append(byTopic[q.Topic], q.ID)
		}
	}
	return r, byTopic, cmp.Or(model.CheckGroupName(r.Group), checkClientID(r.ClientID))
}

func (c *conn) lockQueues(cmd *remoting.Command) error {
	r, byTopic, err := c.readLockRequest(cmd)
	if err != nil {
		return err
	}
	for topic, queues := range byTopic {
		t, err := c.server.model.Topic(topic)
		if err != nil {
			delete(byTopic, topic)
			continue
		}
		// The other topics' locks must still be renewed, and the client asks again for these.
		if byTopic[topic], err = c.server.locks.acquire(r.Group, &t, r.ClientID, queues); err != nil {
			c.warn(cmd.Code, err)
		}
	}
	granted := slices.DeleteFunc(r.Queues, func(q messageQueue) bool { return !slices.Contains(byTopic[q.Topic], q.ID) })
	c.answerJSON(cmd.Header, map[string][]messageQueue{"lockOKMQSet": append([]messageQueue{}, granted...)})
	return nil
}

func (c *conn) unlockQueues(cmd *remoting.Command) error {
	r, byTopic, err := c.readLockRequest(cmd)
	if err != nil {
		return err
	}
	c.commits.settle() // the next owner must find the offsets that this one left
	for topic, queues := range byTopic {
		if err := c.server.locks.release(r.Group, topic, r.ClientID, queues); err != nil {
			return err
		}
	}
	c.answer(cmd.Header, nil)
	return nil
}
