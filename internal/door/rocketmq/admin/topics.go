package admin

import (
	"cmp"
	"context"
	"maps"
	"strconv"
	"strings"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

func (s *Server) updateTopic(r *request) error {
	c := remoting.TopicConfig{
		Name: r.required("topic"), ReadQueues: int(r.args.Int32("readQueueNums")), WriteQueues: int(r.args.Int32("writeQueueNums")),
		Perm: int(r.args.Int32("perm")), FilterType: r.text("topicFilterType"), SysFlag: int(r.args.OptionalInt32("topicSysFlag")),
		Order: r.isSet("order"), Attributes: map[string]string{},
	}
	for change := range strings.SplitSeq(r.text("attributes"), ",") {
		if name, value, _ := strings.Cut(change, "="); change != "" {
			c.Attributes[name] = value
		}
	}
	if err := r.err(); err != nil {
		return err
	}
	return s.putTopic(c)
}

func (s *Server) updateTopics(r *request) error {
	return putEach(r, "topicConfigList", remoting.TopicConfig{
		ReadQueues: defaultQueues, WriteQueues: defaultQueues, Perm: int(model.PermRead | model.PermWrite),
	}, s.putTopic)
}

// defaultQueues is what upstream gives a topic whose description leaves them out.
const defaultQueues = 16

// putTopic takes attributes that are changes, each named "+name" or "-name". It checks all before it
// changes any.
func (s *Server) putTopic(c remoting.TopicConfig) error {
	s.changingTopic.Lock()
	defer s.changingTopic.Unlock()
	old, _ := s.model.Topic(c.Name)
	attributes, retention, err := changeAttributes(old.Attributes, old.Retention(), c.Attributes)
	if err == nil && retention != old.Retention() {
		err = old.CheckOwnsRetention()
	}
	if err == nil && c.FilterType != "" && c.FilterType != singleTag && c.FilterType != "MULTI_TAG" {
		err = model.Refuse(remoting.InvalidParameter, "topicFilterType is SINGLE_TAG or MULTI_TAG, not %.64q", c.FilterType)
	}
	if err != nil {
		return err
	}
	if err := s.model.PutTopic(c.Name, c.WriteQueues, model.TopicSettings{
		ReadQueues: c.ReadQueues, Perm: model.Perm(c.Perm), Order: c.Order, SysFlag: c.SysFlag, FilterType: c.FilterType, Attributes: attributes,
	}); err != nil {
		return err
	}
	s.logger.Info("an admin tool set a topic", "topic", c.Name, "read", c.ReadQueues, "write", c.WriteQueues, "perm", c.Perm, "attributes", c.Attributes)
	s.warnOfStranded(&old, c.ReadQueues)
	if retention == old.Retention() {
		return nil
	}
	t, err := s.model.EnsureTopic(c.Name, c.WriteQueues)
	if err != nil {
		return err
	}
	return s.model.SetRetention(&t, retention)
}

// warnOfStranded reports each group that had yet to finish a queue which it can no longer read.
func (s *Server) warnOfStranded(old *model.Topic, readQueues int) {
	if readQueues >= old.ReadQueues {
		return
	}
	for _, group := range old.Groups() {
		places, _ := s.places(old, group) // The change is made, whether or not it can be described.
		var left int64
		for _, at := range places[min(readQueues, len(places)):] {
			left += max(at.End-at.Consumed, 0)
		}
		if left > 0 {
			s.logger.Warn("queues were taken away before a group had consumed them; raise readQueueNums again to let it pull them",
				"topic", old.Name, "group", group, "messages", left)
		}
	}
}

func (s *Server) deleteTopic(r *request) error {
	name := r.required("topic")
	if err := r.err(); err != nil {
		return err
	}
	if name == model.TemplateTopic {
		return model.Refuse(remoting.InvalidParameter, "%s is a template for routes, and cannot be deleted", name)
	}
	if t, _ := s.model.Topic(name); t.Stored != nil {
		s.logger.Info("an admin tool is deleting a topic", "topic", name)
	}
	return s.model.DeleteTopic(name)
}

const singleTag = "SINGLE_TAG"

func describeTopic(t *model.Topic) remoting.TopicConfig {
	attributes := map[string]string{}
	maps.Copy(attributes, t.Attributes)
	if age := t.Retention(); age > 0 && age%time.Hour == 0 {
		attributes[reserveTime] = strconv.FormatInt(int64(age/time.Hour), 10)
	}
	return remoting.TopicConfig{
		Name: t.Name, ReadQueues: t.ReadQueues, WriteQueues: t.WriteQueues, Perm: int(t.Perm),
		FilterType: cmp.Or(t.FilterType, singleTag), SysFlag: t.SysFlag, Order: t.Order, Attributes: attributes,
	}
}

func (s *Server) topicConfig(_ context.Context, r *request) (remoting.Packet, error) {
	t, err := s.topic(r)
	if err != nil {
		return remoting.Packet{}, err
	}
	return remoting.JSONPacket(describeTopic(&t))
}

func (s *Server) topicConfigs(context.Context, *request) (remoting.Packet, error) {
	table := remoting.TopicTable{Topics: map[string]remoting.TopicConfig{}, Version: currentVersion()}
	for _, t := range s.model.Catalog() {
		table.Topics[t.Name] = describeTopic(&t)
	}
	return remoting.JSONPacket(table)
}

// currentVersion never repeats, so no reader takes a table to be unchanged.
func currentVersion() remoting.DataVersion {
	now := time.Now()
	return remoting.DataVersion{Timestamp: now.UnixMilli(), Counter: now.UnixMicro()}
}

func (*Server) systemTopics(context.Context, *request) (remoting.Packet, error) {
	return remoting.JSONPacket(map[string][]string{"topicList": {model.TemplateTopic, model.TraceTopic, model.UnresolvedTopic}})
}

func (s *Server) topicStats(_ context.Context, r *request) (remoting.Packet, error) {
	t, err := s.topic(r)
	if err != nil {
		return remoting.Packet{}, err
	}
	var table queueTable
	for q := range broker.Queue(max(t.ReadQueues, t.WriteQueues)) {
		start, end := t.QueueRange(q)
		last, err := storeMillis(&t, q, end-1)
		if err != nil {
			return remoting.Packet{}, err
		}
		table.add(s.queue(&t, q), map[string]int64{"minOffset": start, "maxOffset": end, "lastUpdateTimestamp": last})
	}
	var stored int64
	if s.isMaster() {
		if stored, err = storedSince(t.Stored, time.Now().Add(-time.Minute)); err != nil {
			return remoting.Packet{}, err
		}
	}
	return remoting.BodyPacket(object("offsetTable", table.text(), "topicPutTps", float64(stored)/time.Minute.Seconds()))
}
