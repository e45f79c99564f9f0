package rocketmq

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/fields"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/rocketmqclient"
)

const (
	propertyTag = "TAGS"
	// The Go client and the 5.x clients each have their own name for a message's key.
	propertyGoKey   = "SHARDING_KEY"
	propertyGRPCKey = "__SHARDINGKEY"
	// propertyQueue is Dapr's way to choose a queue by number.
	propertyQueue      = "rocketmq-queue"
	propertyRetryTopic = "RETRY_TOPIC"
	propertyOriginID   = "ORIGIN_MESSAGE_ID"
	propertyDeliverAt  = "TIMER_DELIVER_MS"
	propertyGroup      = "PGROUP"
	propertyChecks     = "TRANSACTION_CHECK_TIMES"
	// propertyEmpty marks a body that stands in for an empty one, which RocketMQ cannot store.
	propertyEmpty = "Tribus-Empty"
	// propertyEscaped carries, as a URL's query would, the headers that cannot be properties.
	propertyEscaped = "Tribus-Escaped"
)

// isOwn reports whether a property belongs to the broker or the binder, and so is no header.
func isOwn(name string) bool {
	switch name {
	case propertyRetryTopic, propertyOriginID, propertyGroup, propertyEscaped, propertyEmpty, message.UniqueKey, propertyGoKey, propertyGRPCKey, "MSG_TYPE":
		return true
	}
	return rocketmqclient.IsTransient(name)
}

// writeProperties lays a message out as Dapr's component does.
func writeProperties(m *binder.Message) (map[string]string, error) {
	properties, escaped := make(map[string]string), url.Values{}
	for name, value := range fields.Headers(m) {
		switch strings.ToLower(name) {
		case "rocketmq-tag":
			name = propertyTag
		case "rocketmq-key":
			name, value = message.Keys, strings.ReplaceAll(value, ",", " ")
		case "rocketmq-shardingkey":
			name = fields.Key
		}
		// Dapr's users ask for a delay with RocketMQ's own properties. A copy has had its delay.
		obeyed := !isOwn(name) || rocketmqclient.IsDelay(name) && !m.Moved
		if _, repeated := properties[name]; obeyed && !repeated && isPlain(name) && isPlain(value) {
			properties[name] = value
		} else {
			escaped.Add(name, value)
		}
	}
	if key := properties[fields.Key]; key != "" {
		properties[propertyGoKey] = key
	}
	if len(escaped) > 0 {
		properties[propertyEscaped] = escaped.Encode()
	}
	if m.NotBefore.After(time.Now()) {
		// RocketMQ rounds a timer down to the second before it, even from a whole one.
		properties[propertyDeliverAt] = strconv.FormatInt(m.NotBefore.Unix()*1000+1001, 10)
		maps.DeleteFunc(properties, func(name, _ string) bool { return rocketmqclient.IsDelay(name) && name != propertyDeliverAt })
	}

	// The broker adds properties of its own, and more for a retry.
	const maxBytes = remoting.MaxPropertiesBytes - 1024
	if size := propertyBytes(properties); size > maxBytes {
		return nil, fmt.Errorf("the headers take %d bytes, and RocketMQ has room for %d", size, maxBytes)
	}
	return properties, nil
}

func propertyBytes(properties map[string]string) (size int) {
	for name, value := range properties {
		size += len(name) + len(value) + 2
	}
	return size
}

func isPlain(text string) bool {
	return text != "" && utf8.ValidString(text) && !strings.ContainsAny(text, "\x01\x02")
}

// A received message is one that a broker sent, with its properties read.
type received struct {
	*remoting.StoredMessage
	properties map[string]string
}

func receive(m *remoting.StoredMessage) received {
	r := received{m, make(map[string]string)}
	for name, value := range message.Properties(m.Properties) {
		r.properties[string(name)] = string(value)
	}
	return r
}

// delivery gives the headers in order of name, since RocketMQ keeps no other. If the
// body cannot be inflated, it returns that error and the body as it is stored.
func (r received) delivery(destination, contentType string) (binder.Delivery, error) {
	d := binder.Delivery{Destination: destination, Time: time.UnixMilli(r.StoreMillis), Attempt: int(r.ReconsumeTimes) + 1}
	d.ID = cmp.Or(r.properties[message.UniqueKey], r.properties[propertyOriginID])
	if d.ID == "" {
		d.ID = string(remoting.AppendOffsetID(nil, r.StoreHost, r.Handle))
	}
	for _, name := range slices.Sorted(maps.Keys(r.properties)) {
		if !isOwn(name) {
			fields.Add(&d.Message, name, r.properties[name])
		}
	}
	escaped, _ := url.ParseQuery(r.properties[propertyEscaped])
	for _, name := range slices.Sorted(maps.Keys(escaped)) {
		for _, value := range escaped[name] {
			fields.Add(&d.Message, name, value)
		}
	}
	d.Key = cmp.Or(d.Key, r.properties[propertyGoKey], r.properties[propertyGRPCKey])
	d.ContentType = cmp.Or(d.ContentType, contentType)

	var err error
	if len(r.Body) > 0 && r.properties[propertyEmpty] == "" {
		stored := message.Message{Dialect: message.RocketMQ, Header: message.AppendRocketMQHeader(nil, message.RocketMQAttributes{SysFlag: r.SysFlag}, nil), Body: r.Body}
		d.Body, err = stored.PlainBody()
	}
	return d, err
}
