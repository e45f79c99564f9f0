package rocketmq

import (
	"cmp"
	"errors"
	"slices"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// lockRequest is the body of a request to lock or unlock queues.
type lockRequest struct {
	Group    string         `json:"consumerGroup"`
	ClientID string         `json:"clientId"`
	Queues   []messageQueue `json:"mqSet"`
}

func readLockRequest(cmd *remoting.Command) (r lockRequest, err error) {
	if err := decodeBody(cmd, &r); err != nil {
		return r, err
	}
	return r, cmp.Or(model.CheckGroupName(r.Group), checkClientID(r.ClientID))
}

// byTopic leaves out the queues that this broker lacks.
func (s *Server) byTopic(queues []messageQueue) map[string][]int {
	byTopic := map[string][]int{}
	for _, q := range queues {
		if t, err := s.model.Topic(q.Topic); err == nil && t.HasQueueID(q.ID) && !slices.Contains(byTopic[q.Topic], q.ID) {
			byTopic[q.Topic] = append(byTopic[q.Topic], q.ID)
		}
	}
	return byTopic
}

func (c *conn) lockQueues(cmd *remoting.Command) error {
	r, err := readLockRequest(cmd)
	if err != nil {
		return err
	}
	// Java allows this a second. A grant is checked as it is stored, so only a refusal needs a refresh.
	granted, err := c.acquire(&r)
	if m := c.server.model; err == nil && len(granted) < len(r.Queues) && m.Clustered() {
		if err = m.Refresh(nil); err == nil {
			granted, err = c.acquire(&r)
		}
	}
	if err == nil {
		c.answerJSON(cmd.Header, map[string][]messageQueue{"lockOKMQSet": granted})
	}
	return err
}

// acquire fails only for want of a majority. Given an error, a client trusts its locks a little longer,
// and given none of them it stops for 20 seconds.
func (c *conn) acquire(r *lockRequest) ([]messageQueue, error) {
	granted := map[string][]int{}
	for topic, queues := range c.server.byTopic(r.Queues) {
		t, err := c.server.model.Topic(topic)
		if err != nil {
			continue
		}
		granted[topic], err = c.server.locks.acquire(r.Group, &t, r.ClientID, queues)
		if errors.Is(err, broker.ErrUnavailable) || errors.Is(err, broker.ErrOutcomeUnknown) {
			return nil, err
		} else if err != nil {
			// The other topics' locks must still be renewed, and the client asks again for these.
			c.warn(remoting.LockBatchMQ, err)
		}
	}
	return slices.DeleteFunc(append([]messageQueue{}, r.Queues...), func(q messageQueue) bool { return !slices.Contains(granted[q.Topic], q.ID) }), nil
}

func (c *conn) unlockQueues(cmd *remoting.Command) error {
	r, err := readLockRequest(cmd)
	if err != nil {
		return err
	}
	c.commits.settle() // the next owner must find the offsets that this one left
	if err := c.server.model.Refresh(nil); err != nil {
		return err
	}
	for topic, queues := range c.server.byTopic(r.Queues) {
		if err := c.server.locks.release(r.Group, topic, r.ClientID, queues); err != nil {
			return err
		}
	}
	c.answer(cmd.Header, nil)
	return nil
}
