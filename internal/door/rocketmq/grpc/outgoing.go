package grpc

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/klauspost/compress/gzip"

	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

// Upstream's limits on a message.
const (
	maxUserProperties = 128
	// maxUserBytes counts the user's properties, the tag and the keys.
	maxUserBytes         = 16 << 10
	maxMessageGroupBytes = 63
)

// outgoing checks a producer's message, and puts it in the form that both protocols store.
func outgoing(m *pb.Message, from netip.AddrPort) (o model.Outgoing, err error) {
	system := cmp.Or(m.SystemProperties, new(pb.SystemProperties))
	if err := cmp.Or(checkSystemProperties(system), checkUserProperties(m.UserProperties, system)); err != nil {
		return o, err
	}
	o.BornHost, o.BornMillis = from, time.Now().UnixMilli()
	if system.BornTimestamp.IsValid() {
		o.BornMillis = system.BornTimestamp.AsTime().UnixMilli()
	}
	o.Topic, o.Properties = m.Topic.GetName(), propertyText(m, system)

	o.Body = m.Body
	if system.BodyEncoding == pb.Encoding_GZIP {
		// Clients give this label to zlib too, which is all that the remoting protocol's can read.
		if !bytes.HasPrefix(m.Body, []byte("\x1F\x8B")) {
			o.SysFlag = remoting.FlagCompressed
		} else if o.Body, err = gunzip(m.Body); err != nil {
			return o, refuse(pb.Code_MESSAGE_CORRUPTED, "the body is not valid gzip: %v", err)
		}
	}
	if len(o.Body) > model.MaxBodyBytes {
		return o, refuse(pb.Code_MESSAGE_BODY_TOO_LARGE, "the body is over the limit of %d bytes", model.MaxBodyBytes)
	}
	return o, nil
}

// gunzip stops just past the limit on a body.
func gunzip(body []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, model.MaxBodyBytes+1))
}

func propertyText(m *pb.Message, system *pb.SystemProperties) (text []byte) {
	properties := maps.Clone(m.UserProperties)
	if properties == nil {
		properties = map[string]string{}
	}
	set := func(name, value string) {
		if value != "" {
			properties[name] = value
		}
	}
	set(message.UniqueKey, system.MessageId)
	set(message.Keys, strings.Join(system.Keys, " "))
	set(model.PropertyTags, system.GetTag())
	set(model.PropertyShardingKey, system.GetMessageGroup())
	set(propertyTraceContext, system.GetTraceContext())
	set(propertyBornHost, system.BornHost)
	if at := system.DeliveryTimestamp; at != nil {
		// Rounding down would deliver it early.
		set(model.PropertyDeliverAt, strconv.FormatInt(at.AsTime().Add(time.Millisecond-1).UnixMilli(), 10))
	}
	if system.MessageType == pb.MessageType_TRANSACTION {
		set(model.PropertyTransaction, "true")
		// These producers have no group, so any that declares the topic can be asked.
		set(model.PropertyProducerGroup, m.Topic.GetName())
		if wait := system.OrphanedTransactionRecoveryDuration; wait != nil {
			set(model.PropertyCheckImmunity, strconv.FormatInt(wait.Seconds, 10))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		text = remoting.AppendProperty(text, name, []byte(properties[name]))
	}
	return text
}

func hasControl(text string) bool { return strings.ContainsFunc(text, unicode.IsControl) }

// checkText accepts no text at all.
func checkText(code pb.Code, what, text string) error {
	if hasControl(text) || text != "" && strings.TrimSpace(text) == "" {
		return refuse(code, "%s may not be only white space, or hold a control character", what)
	}
	return nil
}

func checkSystemProperties(s *pb.SystemProperties) error {
	switch at := s.DeliveryTimestamp; {
	case s.LiteTopic != nil:
		return refuse(pb.Code_UNSUPPORTED, "lite_topic is not supported")
	case s.Priority != nil:
		return refuse(pb.Code_UNSUPPORTED, "priority is not supported")
	case s.MessageType > pb.MessageType_TRANSACTION:
		return refuse(pb.Code_UNSUPPORTED, "the message_type %d is not supported", s.MessageType)
	case s.MessageId == "":
		return refuse(pb.Code_ILLEGAL_MESSAGE_ID, "the message has no id")
	case strings.Contains(s.GetTag(), "|"):
		return refuse(pb.Code_ILLEGAL_MESSAGE_TAG, "a tag may not hold |, which separates the tags of a filter")
	case len(s.GetMessageGroup()) > maxMessageGroupBytes:
		return refuse(pb.Code_ILLEGAL_MESSAGE_GROUP, "a message group may be at most %d bytes long", maxMessageGroupBytes)
	case at != nil && (!at.IsValid() || time.Until(at.AsTime()) > model.MaxDelay):
		return refuse(pb.Code_ILLEGAL_DELIVERY_TIME, "the delivery time is not a valid one, or more than a year ahead")
	case hasControl(s.BornHost), hasControl(s.GetTraceContext()):
		return refuse(pb.Code_BAD_REQUEST, "born_host and trace_context may not hold a control character")
	}
	err := cmp.Or(
		checkText(pb.Code_ILLEGAL_MESSAGE_ID, "a message id", s.MessageId),
		checkText(pb.Code_ILLEGAL_MESSAGE_TAG, "a tag", s.GetTag()),
		checkText(pb.Code_ILLEGAL_MESSAGE_GROUP, "a message group", s.GetMessageGroup()),
	)
	for _, key := range s.Keys {
		if err == nil {
			err = checkText(pb.Code_ILLEGAL_MESSAGE_KEY, "a key", key)
		}
	}
	return err
}

func checkUserProperties(properties map[string]string, system *pb.SystemProperties) error {
	if len(properties) > maxUserProperties {
		return refuse(pb.Code_MESSAGE_PROPERTIES_TOO_LARGE, "the message has %d properties, and the limit is %d", len(properties), maxUserProperties)
	}
	size := len(system.GetTag())
	for _, key := range system.Keys {
		size += len(key)
	}
	for name, value := range properties {
		switch size += len(name) + len(value); {
		case reservedProperties[name]:
			return refuse(pb.Code_ILLEGAL_MESSAGE_PROPERTY_KEY, "the property %s is reserved", name)
		case name == "", hasControl(name), hasControl(value):
			return refuse(pb.Code_ILLEGAL_MESSAGE_PROPERTY_KEY, "the property %.64q needs a name, and may not hold a control character", name)
		}
	}
	if size > maxUserBytes {
		return refuse(pb.Code_MESSAGE_PROPERTIES_TOO_LARGE, "the properties, tag and keys have %d bytes, and the limit is %d", size, maxUserBytes)
	}
	return nil
}
