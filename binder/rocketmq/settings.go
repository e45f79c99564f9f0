package rocketmq

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"

	"example.com/tribus/binder/metadata"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/rocketmqclient"
)

// The places at which a new group can start.
const (
	fromFirst     = "ConsumeFromFirstOffset"
	fromLast      = "ConsumeFromLastOffset"
	fromTimestamp = "ConsumeFromTimestamp"
)

// settings are what a component's metadata says.
type settings struct {
	connection                    rocketmqclient.Config
	namespace, instance, logLevel string

	producerGroup string
	sendRetries   int
	sendTimeout   time.Duration
	// ignoreKeys spreads messages over the queues whatever their keys.
	ignoreKeys bool

	consumerGroup, contentType string
	from                       string
	fromTime                   time.Time
	orderly                    bool
	maxRetries, maxSpan        int
	pullCount                  int
	pullInterval, pullWait     time.Duration
}

func parseSettings(values map[string]string) (*settings, error) {
	r := metadata.NewReader(values)
	connection := rocketmqclient.ReadConfig(r)
	s := &settings{connection: connection, namespace: r.Text("nameSpace"), instance: cmp.Or(r.Text("instanceName"), "tribus"), logLevel: r.Text("logLevel")}
	if connection.TLS != nil && !connection.TLS.InsecureSkipVerify {
		r.Unsupported("enableTLS without skipVerify", "RocketMQ's Go client checks no server's certificate")
	}
	r.Refuse("RocketMQ's Go client neither checks certificates nor presents one", "caCert", "clientCert", "clientKey")
	s.readProducer(r)
	s.readConsumer(r)
	return s, r.Err()
}

// positive reads a number of which Dapr takes zero or less to mean the default.
func positive(r *metadata.Reader, key string, fallback int) int {
	if n := r.Int(key, 0); n > 0 {
		return min(n, math.MaxInt32)
	}
	return fallback
}

func (s *settings) readProducer(r *metadata.Reader) {
	s.producerGroup = cmp.Or(r.Text("producerGroup", "consumerID", "groupName"), "DEFAULT_PRODUCER")
	s.sendRetries = positive(r, "retries", 3)
	s.sendTimeout = time.Duration(positive(r, "sendTimeOutSec", cmp.Or(max(r.Int("sendTimeOut", 0), 0)/int(time.Second), 30))) * time.Second
	key := "producerQueueSelector"
	if r.Text(key) == "" {
		key = "queueSelector"
	}
	selector := r.Choice(key, "dapr", "hash", "random", "roundRobin")
	s.ignoreKeys = selector == "random" || selector == "roundRobin"
}

func (s *settings) readConsumer(r *metadata.Reader) {
	s.consumerGroup, s.contentType, s.orderly = r.Text("consumerGroup", "groupName"), r.Text("content-type"), r.Bool("consumeOrderly", false)
	key := "fromWhere"
	if r.Text(key) == "" {
		key = "consumeFromWhere"
	}
	s.from = r.Choice(key, fromFirst, fromLast, fromTimestamp)
	s.fromTime = metadata.Read(r, "consumeTimestamp", time.Now().Add(-30*time.Minute), "a UTC time such as 20260131171201",
		func(text string) (time.Time, error) { return time.Parse("20060102150405", text) })
	s.maxRetries, s.maxSpan = positive(r, "maxReconsumeTimes", math.MaxInt32), positive(r, "consumeConcurrentlyMaxSpan", math.MaxInt32)
	if r.Int("maxReconsumeTimes", 0) == -1 {
		s.maxRetries = 16
	}
	// One pull of each queue is all that is ever cached.
	s.pullCount = min(positive(r, "pullBatchSize", positive(r, "consumerBatchSize", 32)), positive(r, "pullThresholdForQueue", 1024))
	s.pullInterval = time.Duration(positive(r, "pullInterval", 0)) * time.Millisecond
	s.pullWait = time.Duration(min(positive(r, "consumerPullTimeout", 15), 15)) * time.Second

	if r.Choice("consumerModel", "clustering", "broadcasting") != "clustering" {
		r.Unsupported("consumerModel broadcasting", "give each instance a consumerGroup of its own, with {podName}")
	}
	if !r.Bool("autoCommit", true) {
		r.Unsupported("autoCommit false", "a group's offset follows its handlers")
	}
	r.Refuse("a message is never delivered again while its handler runs", "consumeTimeout")
	r.Refuse("a message is not wrapped in a second envelope, and all its properties arrive as headers", "mspProperties")
}

// maxGroupBytes leaves room to name the group's retry topic.
const maxGroupBytes = remoting.MaxTopicBytes - len(rocketmqclient.RetryPrefix)

func (s *settings) topicName(destination string) (string, error) {
	return s.brokerName("topic", destination, remoting.MaxTopicBytes)
}

func (s *settings) groupName(group string) (string, error) {
	return s.brokerName("group", group, maxGroupBytes)
}

// destinationOf undoes topicName.
func (s *settings) destinationOf(topic string) string {
	if s.namespace != "" {
		topic = strings.TrimPrefix(topic, s.namespace+"%")
	}
	if name, err := url.PathUnescape(topic); err == nil {
		return name
	}
	return topic
}

// brokerName adds the namespace, and spells each byte that RocketMQ refuses as %XX.
func (s *settings) brokerName(kind, name string, maxBytes int) (string, error) {
	if s.namespace != "" {
		name = s.namespace + "%" + name
	}
	name = string(message.AppendEscaped(nil, []byte(name), func(c byte) bool {
		return !strings.ContainsRune("%|-_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", rune(c))
	}))
	if len(name) > maxBytes {
		return "", fmt.Errorf("the %s name %.200q is longer than RocketMQ's %d bytes", kind, name, maxBytes)
	}
	return name, nil
}
