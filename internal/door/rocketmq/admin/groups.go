package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// putEach calls put for each item of a list in the request's body, until one fails. An item's missing
// fields are those of blank, which must hold no map or pointer.
func putEach[T any](r *request, listName string, blank T, put func(T) error) error {
	var body map[string]json.RawMessage
	var items []json.RawMessage
	if err := r.decodeBody(&body); err != nil {
		return err
	}
	if json.Unmarshal(body[listName], &items) != nil {
		return model.Refuse(remoting.InvalidParameter, "the request's body needs the list %s", listName)
	}
	for i, text := range items {
		item := blank
		err := json.Unmarshal(text, &item)
		if err != nil {
			err = model.Invalid(err)
		} else {
			err = put(item)
		}
		if err != nil {
			return fmt.Errorf("the first %d of the list are set, but not the next: %w", i, err)
		}
	}
	return nil
}

func (s *Server) updateGroup(r *request) error {
	settings := model.DefaultGroup("")
	if err := r.decodeBody(&settings); err != nil {
		return err
	}
	return s.putGroup(settings)
}

func (s *Server) updateGroups(r *request) error {
	return putEach(r, "groupConfigList", model.DefaultGroup(""), s.putGroup)
}

func (s *Server) putGroup(settings model.GroupSettings) error {
	if err := s.model.PutGroup(settings); err != nil {
		return err
	}
	s.logger.Info("an admin tool set a group", "group", settings.Name, "consume", settings.ConsumeEnabled, "retries", settings.RetryMaxTimes)
	return nil
}

func (s *Server) deleteGroup(r *request) error {
	name := r.text("groupName")
	if err := model.CheckGroupName(name); err != nil {
		return err
	}
	s.logger.Info("an admin tool is deleting a group", "group", name, "offsets", r.isSet("cleanOffset"))
	return s.model.DeleteGroup(name, r.isSet("cleanOffset"))
}

func (s *Server) groupConfig(_ context.Context, r *request) (remoting.Packet, error) {
	name := r.text("group")
	if err := model.CheckGroupName(name); err != nil {
		return remoting.Packet{}, err
	}
	return remoting.JSONPacket(s.model.Group(name))
}

func (s *Server) groupConfigs(context.Context, *request) (remoting.Packet, error) {
	table := map[string]model.GroupSettings{}
	for _, name := range s.model.Groups() {
		table[name] = s.model.Group(name)
	}
	return remoting.JSONPacket(map[string]any{"subscriptionGroupTable": table, "dataVersion": currentVersion()})
}

func (s *Server) setRequestMode(_ context.Context, r *request) (remoting.Packet, error) {
	body := struct {
		Topic, ConsumerGroup, Mode string
		PopShareQueueNum           int
	}{Mode: "PULL"}
	if err := r.decodeBody(&body); err != nil {
		return remoting.Packet{}, err
	}
	if body.Mode != "PULL" && body.Mode != "POP" {
		return remoting.Packet{}, model.Refuse(remoting.InvalidParameter, "the mode is PULL or POP, not %.64q", body.Mode)
	}
	if body.Mode == "POP" && body.PopShareQueueNum > 0 {
		return remoting.Packet{}, model.Refuse(remoting.InvalidParameter, "popShareQueueNum is not supported: every member pops from all queues, so leave it at 0")
	}
	return remoting.Packet{}, s.model.SetRequestMode(body.Topic, body.ConsumerGroup, model.RequestMode{Pop: body.Mode == "POP"})
}

// topicsByGroup returns, for each group, the topics in which it has a place or will get one.
func (s *Server) topicsByGroup() map[string]map[string]bool {
	topics := map[string]map[string]bool{}
	add := func(group, topic string) {
		if topics[group] == nil {
			topics[group] = map[string]bool{}
		}
		topics[group][topic] = true
	}
	for _, t := range s.model.Topics() {
		for _, group := range t.Groups() {
			add(group, t.Name)
		}
	}
	for _, group := range s.model.Consumers.Groups() {
		for _, member := range s.model.Consumers.Of(group) {
			for topic := range member.Subscriptions {
				// A broadcast consumer keeps its place to itself.
				if member.MessageModel != model.Broadcasting {
					add(group, topic)
				}
			}
		}
	}
	return topics
}

func sortedKeys(set map[string]bool) []string {
	return append([]string{}, slices.Sorted(maps.Keys(set))...)
}

func (s *Server) topicsOfGroup(_ context.Context, r *request) (remoting.Packet, error) {
	return remoting.JSONPacket(map[string][]string{"topicList": sortedKeys(s.topicsByGroup()[r.text("group")])})
}

func (s *Server) groupsOfTopic(_ context.Context, r *request) (remoting.Packet, error) {
	name, groups := r.text("topic"), map[string]bool{}
	t, _ := s.model.Topic(name)
	for _, group := range t.Groups() {
		groups[group] = true
	}
	for _, group := range s.model.Consumers.Groups() {
		if len(s.subscribers(group, name)) > 0 {
			groups[group] = true
		}
	}
	return remoting.JSONPacket(map[string][]string{"groupList": sortedKeys(groups)})
}

// subscribers returns the members of a group that subscribe to a topic.
func (s *Server) subscribers(group, topic string) []*model.Member {
	return slices.DeleteFunc(s.model.Consumers.Of(group), func(m *model.Member) bool {
		_, subscribes := m.Subscriptions[topic]
		return !subscribes
	})
}
