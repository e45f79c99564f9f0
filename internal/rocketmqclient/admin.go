package rocketmqclient

import (
	"context"
	"encoding/json"
	"strings"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// TopicAttributes returns those of a topic at one broker. A broker before 5.0 has none.
func (c *Client) TopicAttributes(ctx context.Context, address, topic string) (map[string]string, error) {
	var config remoting.TopicConfig
	err := c.ask(ctx, address, request{code: remoting.GetTopicConfig, fields: fields{"topic": topic}}, &config)
	if Refused(err, remoting.RequestCodeNotSupported) {
		return nil, nil
	}
	return config.Attributes, err
}

// CreateTopic makes a topic at one broker, open to reads and writes.
func (c *Client) CreateTopic(ctx context.Context, address, topic string, queues int, attributes map[string]string) error {
	var additions []string
	for name, value := range attributes {
		additions = append(additions, "+"+name+"="+value)
	}
	return c.tell(ctx, address, request{code: remoting.UpdateTopic, fields: fields{
		"topic": topic, "defaultTopic": templateTopic, "readQueueNums": queues, "writeQueueNums": queues, "perm": permRead | permWrite,
		"topicFilterType": "SINGLE_TAG", "order": false, "attributes": strings.Join(additions, ","),
	}})
}

// GroupsOf returns the groups that consume a topic at one broker, or that have a place in it.
func (c *Client) GroupsOf(ctx context.Context, address, topic string) ([]string, error) {
	var body struct{ GroupList []string }
	err := c.ask(ctx, address, request{code: remoting.QueryTopicConsumers, fields: fields{"topic": topic}}, &body)
	return body.GroupList, err
}

// GroupSettings returns those of each group at one broker, by name, as PutGroup takes them.
func (c *Client) GroupSettings(ctx context.Context, address string) (map[string]json.RawMessage, error) {
	var body struct{ SubscriptionGroupTable map[string]json.RawMessage }
	err := c.ask(ctx, address, request{code: remoting.GetAllGroupConfig}, &body)
	return body.SubscriptionGroupTable, err
}

// PutGroup makes a group at one broker, with the default settings if none are given.
func (c *Client) PutGroup(ctx context.Context, address, group string, settings json.RawMessage) error {
	if settings == nil {
		settings = encode(fields{"groupName": group})
	}
	return c.tell(ctx, address, request{code: remoting.UpdateGroup, body: settings})
}

// Status returns the figures that "mqadmin brokerStatus" shows.
func (c *Client) Status(ctx context.Context, address string) (map[string]string, error) {
	var body struct{ Table map[string]string }
	err := c.ask(ctx, address, request{code: remoting.GetBrokerRuntimeInfo}, &body)
	return body.Table, err
}
