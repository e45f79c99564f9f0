package rocketmq

import (
	"slices"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// anyQueue is the queue that a popping consumer is assigned.
const anyQueue = -1

type assignmentRequest struct {
	Topic        string `json:"topic"`
	Group        string `json:"consumerGroup"`
	ClientID     string `json:"clientId"`
	Strategy     string `json:"strategyName"`
	MessageModel string `json:"messageModel"`
}

type assignment struct {
	Queue messageQueue `json:"messageQueue"`
	Mode  string       `json:"mode"`
}

// assign serves a consumer that leaves rebalancing to the broker.
func (c *conn) assign(cmd *remoting.Command) error {
	var r assignmentRequest
	if err := decodeBody(cmd, &r); err != nil {
		return err
	}
	assignments, err := c.server.assignments(&r)
	if err == nil {
		c.answerJSON(cmd.Header, map[string][]assignment{"messageQueueAssignments": assignments})
	}
	return err
}

// assignments returns nil if it is too early to tell, and the client then asks again. After an error it
// would rebalance by itself for good.
func (s *Server) assignments(r *assignmentRequest) ([]assignment, error) {
	members, _ := s.clientIDs(r.Group) // Without them it is too early to tell.
	if r.MessageModel == model.Broadcasting {
		members = []string{r.ClientID}
	}
	place := slices.Index(members, r.ClientID)
	t, _ := s.model.Topic(r.Topic)
	if t.ReadQueues == 0 || place < 0 {
		return nil, nil
	}
	if s.model.RequestMode(r.Topic, r.Group).Pop {
		return []assignment{{messageQueue{r.Topic, s.model.BrokerName, anyQueue}, "POP"}}, nil
	}
	ownerOf, known := strategies[r.Strategy]
	if !known {
		return nil, model.Refuse(remoting.InvalidParameter, "the broker assigns queues by AVG or AVG_BY_CIRCLE, not %.64q", r.Strategy)
	}
	assignments := []assignment{}
	for q := range t.ReadQueues {
		if ownerOf(q, t.ReadQueues, len(members)) == place {
			assignments = append(assignments, assignment{messageQueue{r.Topic, s.model.BrokerName, q}, "PULL"})
		}
	}
	return assignments, nil
}

// strategies give the member that owns a queue, as the clients' own strategies of those names do.
var strategies = map[string]func(q, queues, members int) int{
	"AVG_BY_CIRCLE": func(q, _, members int) int { return q % members },
	"AVG": func(q, queues, members int) int {
		// Each member gets a run, and the first few runs are one longer.
		run, longer := queues/members, queues%members
		if q < longer*(run+1) {
			return q / (run + 1)
		}
		return (q - longer) / run
	},
}
