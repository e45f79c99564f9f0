package rocketmqclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// The prefixes that make a group's name that of one of its topics.
const (
	RetryPrefix      = "%RETRY%"
	DeadLetterPrefix = "%DLQ%"
)

// Bits of a topic's permission.
const (
	permWrite = 2
	permRead  = 4
)

// A QueueID names a queue, whichever server has it. It is spelled as request bodies want it.
type QueueID struct {
	Topic  string `json:"topic"`
	Broker string `json:"brokerName"`
	Number int    `json:"queueId"`
}

// A Queue is a queue and where its broker is.
type Queue struct {
	QueueID
	Address string `json:"-"`
}

func (q Queue) with(more fields) fields {
	all := fields{"topic": q.Topic, "queueId": q.Number, "bname": q.Broker}
	maps.Copy(all, more)
	return all
}

// A Route is where a topic's queues are.
type Route struct {
	// Queues are those that can be read, in the order that all clients sort them. A
	// broker whose master is down is read at a slave.
	Queues []Queue
	// Writable counts those of Queues that take messages.
	Writable int
	// Brokers are the addresses of all that have the topic, readable or not.
	Brokers []string
}

type brokerData struct {
	BrokerName  string
	BrokerAddrs map[int]string
}

// address prefers the master, whose id is the lowest.
func (b brokerData) address() string {
	if len(b.BrokerAddrs) == 0 {
		return ""
	}
	return b.BrokerAddrs[slices.Min(slices.Collect(maps.Keys(b.BrokerAddrs)))]
}

// maxQueues bounds a topic's queues on one broker.
const maxQueues = 1 << 16

// Route returns an empty route for a topic that does not exist.
func (c *Client) Route(ctx context.Context, topic string) (Route, error) {
	type queueData struct {
		BrokerName                          string
		ReadQueueNums, WriteQueueNums, Perm int
	}
	var body struct {
		BrokerDatas []brokerData
		QueueDatas  []queueData
	}
	var route Route
	err := c.askNameServer(ctx, request{code: remoting.GetRouteInfoByTopic, fields: fields{"topic": topic}}, &body)
	if Refused(err, remoting.TopicNotExist) {
		return route, nil
	}
	addresses := make(map[string]string)
	for _, b := range body.BrokerDatas {
		addresses[b.BrokerName] = b.address()
	}
	slices.SortFunc(body.QueueDatas, func(a, b queueData) int { return cmp.Compare(a.BrokerName, b.BrokerName) })
	for _, data := range body.QueueDatas {
		address := addresses[data.BrokerName]
		if address == "" {
			continue
		}
		if route.Brokers = append(route.Brokers, address); data.Perm&permRead == 0 {
			continue
		}
		for n := range min(data.ReadQueueNums, maxQueues) {
			route.Queues = append(route.Queues, Queue{QueueID{topic, data.BrokerName, n}, address})
			if data.Perm&permWrite != 0 && n < data.WriteQueueNums {
				route.Writable++
			}
		}
	}
	return route, err
}

// Brokers returns the address of every broker, by name.
func (c *Client) Brokers(ctx context.Context) (map[string]string, error) {
	var body struct{ BrokerAddrTable map[string]brokerData }
	err := c.askNameServer(ctx, request{code: remoting.GetBrokerClusterInfo}, &body)
	addresses := make(map[string]string)
	for name, b := range body.BrokerAddrTable {
		if address := b.address(); address != "" {
			addresses[name] = address
		}
	}
	return addresses, err
}

// Version returns a broker's release, as an ordinal like [remoting.Version].
func (c *Client) Version(ctx context.Context, address string) (int32, error) {
	// Any answer has it, and an empty heartbeat needs no permission.
	answer, err := c.call(ctx, address, request{code: remoting.HeartBeat, body: encode(fields{"clientID": "tribus"})})
	if err != nil {
		return 0, err
	}
	return answer.Version, nil
}

// Topics returns the names of all topics but the system's own, in order.
func (c *Client) Topics(ctx context.Context) ([]string, error) {
	var all, system struct{ TopicList []string }
	err := c.askNameServer(ctx, request{code: remoting.GetAllTopicList}, &all)
	if err == nil {
		err = c.askNameServer(ctx, request{code: remoting.GetSystemTopicList}, &system)
	}
	slices.Sort(all.TopicList)
	return slices.DeleteFunc(all.TopicList, func(name string) bool {
		return systemTopic.MatchString(name) || slices.Contains(system.TopicList, name)
	}), err
}

// systemTopic matches those that a NameServer does not list as such.
var systemTopic = regexp.MustCompile(
	`^(RMQ_SYS_.*|rmq_sys_.*|.*_REPLY_TOPIC|TBW102|SCHEDULE_TOPIC_XXXX|BenchmarkTest|SELF_TEST_TOPIC|OFFSET_MOVED_EVENT|CHECKPOINT_TOPIC|TRANS_CHECK_MAX_TIME_TOPIC)$`)

// bareKey finds the keys that Fastjson leaves unquoted.
var bareKey = regexp.MustCompile(`([{,])(\d+):`)

// askNameServer goes on to the next only if one does not answer.
func (c *Client) askNameServer(ctx context.Context, r request, body any) error {
	c.mu.Lock()
	first := c.nameServer
	c.mu.Unlock()
	var failures []string
	for i := range c.config.NameServers {
		i = (first + i) % len(c.config.NameServers)
		answer, err := c.call(ctx, c.config.NameServers[i], r)
		if _, refused := errors.AsType[*Refusal](err); refused {
			return err
		} else if err != nil {
			failures = append(failures, err.Error())
			continue
		}
		c.mu.Lock()
		c.nameServer = i
		c.mu.Unlock()
		return decode(r, bareKey.ReplaceAll(answer.Body, []byte(`$1"$2":`)), body)
	}
	return fmt.Errorf("no NameServer answers: %s", strings.Join(failures, "; "))
}

// ask is call for a request whose answer is JSON.
func (c *Client) ask(ctx context.Context, address string, r request, body any) error {
	answer, err := c.call(ctx, address, r)
	if err != nil {
		return err
	}
	return decode(r, answer.Body, body)
}

func decode(r request, text []byte, body any) error {
	if err := json.Unmarshal(text, body); err != nil {
		return fmt.Errorf("cannot read the answer to request %d: %w", r.code, err)
	}
	return nil
}

// encode is for bodies of text, numbers, lists and maps, which cannot fail.
func encode(body any) []byte {
	text, _ := json.Marshal(body)
	return text
}
