package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/tribus/binder/metadata"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/rocketmqclient"
)

// A rocketMQPair is two fleets of brokers, either of which may be Tribus.
type rocketMQPair struct {
	bridge   *Bridge
	from, to *rocketmqclient.Client
	// prefix is the namespace's.
	prefix string
	// mirrored has the topics that have been found to match at both ends.
	mirrored map[string]bool
	// placed has the groups that are known to have a place in a queue at the destination.
	placed map[groupPlace]bool
	// groupsAt has the settings of the groups at each broker, as last read.
	groupsAt map[string]map[string]json.RawMessage
}

type groupPlace struct {
	group string
	queue rocketmqclient.QueueID
}

func (b *Bridge) openRocketMQ(ctx context.Context) (pair, error) {
	from, to := metadata.NewReader(b.opts.From.Metadata), metadata.NewReader(b.opts.To.Metadata)
	p := &rocketMQPair{
		bridge: b, from: rocketmqclient.New(rocketmqclient.ReadConfig(from), nil), to: rocketmqclient.New(rocketmqclient.ReadConfig(to), nil),
		mirrored: make(map[string]bool), placed: make(map[groupPlace]bool),
	}
	if namespace := from.Text("nameSpace"); namespace != "" {
		p.prefix = namespace + "%"
	}
	if namespace := to.Text("nameSpace"); namespace != "" && namespace+"%" != p.prefix {
		to.Unsupported("a nameSpace other than the source's", "topics and groups keep their names")
	}
	err := cmp.Or(blame("the source", from.Err()), blame("the destination", to.Err()))
	if err == nil {
		err = p.checkApart(ctx)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func blame(who string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", who, err)
}

func (p *rocketMQPair) close() {
	p.from.Close()
	p.to.Close()
}

func brokersOf(ctx context.Context, client *rocketmqclient.Client, who string) (map[string]string, error) {
	brokers, err := client.Brokers(ctx)
	if err == nil && len(brokers) == 0 {
		return nil, fmt.Errorf("the NameServer of %s knows no broker", who)
	}
	return brokers, blame(who, err)
}

func (p *rocketMQPair) checkApart(ctx context.Context) error {
	from, err := brokersOf(ctx, p.from, "the source")
	if err != nil {
		return err
	}
	to, err := brokersOf(ctx, p.to, "the destination")
	for _, address := range to {
		if slices.Contains(slices.Collect(maps.Values(from)), address) {
			return fmt.Errorf("%w: both NameServers list %s", errSameBroker, address)
		}
	}
	return err
}

// A rocketMQTopic is a topic at the source.
type rocketMQTopic struct {
	name    string
	route   rocketmqclient.Route
	sources []*source // one for each queue of the route
	groups  []string
}

func (t *rocketMQTopic) isRetry() bool { return strings.HasPrefix(t.name, rocketmqclient.RetryPrefix) }

// belongsToGroup reports whether a topic is for a group's retries or dead letters.
func belongsToGroup(topic string) bool {
	return strings.HasPrefix(topic, rocketmqclient.RetryPrefix) || strings.HasPrefix(topic, rocketmqclient.DeadLetterPrefix)
}

func (p *rocketMQPair) survey(ctx context.Context) (lanes []*lane, pending []Pending, err error) {
	p.groupsAt = make(map[string]map[string]json.RawMessage)
	topics, err := p.findTopics(ctx)
	if err == nil {
		pending, err = p.findPending(ctx, topics)
	}
	for _, t := range topics {
		for _, s := range t.sources {
			if err == nil {
				s.first, s.end, err = s.bounds(ctx)
			}
			if t.isRetry() {
				// Nobody reads a retry again once its group has finished it.
				s.first = max(s.first, min(s.places[strings.TrimPrefix(t.name, rocketmqclient.RetryPrefix)], s.end))
			}
		}
	}
	if err != nil {
		return nil, nil, blame("the source", err)
	}
	for _, t := range topics {
		if belongsToGroup(t.name) && !slices.ContainsFunc(t.sources, func(s *source) bool { return s.end > 0 }) {
			continue
		}
		more, err := p.prepare(ctx, t)
		if err != nil {
			return nil, nil, blame(t.name, err)
		}
		lanes = append(lanes, more...)
	}
	return lanes, pending, nil
}

// findTopics goes the way that a failing message does: the topics that were asked for,
// their groups' retries, and their dead letters, which may have groups in turn.
func (p *rocketMQPair) findTopics(ctx context.Context) (topics []*rocketMQTopic, err error) {
	names, err := p.wantedTopics(ctx)
	if err != nil {
		return nil, err
	}
	seen := make(map[string]bool)
	for wanted := len(names); len(names) > 0; names, wanted = names[1:], wanted-1 {
		if seen[names[0]] {
			continue
		}
		seen[names[0]] = true
		t, err := p.readTopic(ctx, names[0])
		switch {
		case err != nil:
			return nil, blame(names[0], err)
		case len(t.sources) > 0:
			topics = append(topics, t)
		case len(t.route.Brokers) > 0:
			return nil, lastingf("%s is closed to reads; open it with mqadmin updateTopicPerm", t.name)
		case p.mirrored[t.name]:
			return nil, fmt.Errorf("%s has lost its route", t.name)
		case wanted > 0:
			return nil, lastingf("there is no topic %s", t.name)
		}
		if group, isRetry := strings.CutPrefix(t.name, rocketmqclient.RetryPrefix); isRetry {
			names = append(names, rocketmqclient.DeadLetterPrefix+group)
		}
		for _, group := range t.groups {
			names = append(names, rocketmqclient.RetryPrefix+group)
		}
	}
	return topics, nil
}

func (p *rocketMQPair) wantedTopics(ctx context.Context) (names []string, err error) {
	for _, name := range p.bridge.opts.Topics {
		names = append(names, p.prefix+name)
	}
	if names == nil {
		names, err = p.from.Topics(ctx)
		names = slices.DeleteFunc(names, func(name string) bool { return belongsToGroup(name) || !strings.HasPrefix(name, p.prefix) })
	}
	return names, err
}

func (p *rocketMQPair) readTopic(ctx context.Context, name string) (t *rocketMQTopic, err error) {
	t = &rocketMQTopic{name: name}
	if t.route, err = p.from.Route(ctx, name); err != nil || len(t.route.Queues) == 0 {
		return t, err
	}
	if t.isRetry() {
		t.groups = []string{strings.TrimPrefix(name, rocketmqclient.RetryPrefix)}
	} else if t.groups, err = p.groupsOf(ctx, t); err != nil {
		return nil, err
	}
	placed := make(map[string]bool)
	for _, q := range t.route.Queues {
		s := &source{queue: rocketMQQueue{p.from, q}, name: fmt.Sprintf("%s/%s/%d", name, q.Broker, q.Number), places: make(map[string]int64)}
		for _, group := range t.groups {
			// A group with no place in a queue has finished none of it.
			place, found, err := p.from.Committed(ctx, q, group)
			if err != nil {
				return nil, err
			}
			s.places[group], placed[group] = place, placed[group] || found
		}
		t.sources = append(t.sources, s)
	}
	if !t.isRetry() {
		// One with no place at all, such as a broadcast group, would hold the destination's messages for ever.
		t.groups = slices.DeleteFunc(t.groups, func(group string) bool { return !placed[group] })
	}
	return t, nil
}

func (p *rocketMQPair) groupsOf(ctx context.Context, t *rocketMQTopic) (groups []string, _ error) {
	for _, address := range t.route.Brokers {
		more, err := p.from.GroupsOf(ctx, address, t.name)
		if err != nil {
			return nil, err
		}
		groups = append(groups, more...)
	}
	slices.Sort(groups)
	// What a tool has read, nobody is waiting for.
	return slices.DeleteFunc(slices.Compact(groups), func(group string) bool { return group == readerGroup }), nil
}

// prepare makes a topic at the destination, and pairs its queues with the source's.
// Clients sort both lists alike, so a key keeps its queue.
func (p *rocketMQPair) prepare(ctx context.Context, t *rocketMQTopic) ([]*lane, error) {
	route, err := p.to.Route(ctx, t.name)
	if err == nil && len(route.Brokers) == 0 && !p.mirrored[t.name] {
		route, err = p.createTopic(ctx, t)
	}
	if err != nil {
		return nil, blame("the destination", err)
	}
	if n := len(route.Queues); n == 0 || route.Writable != n || n != len(t.sources) && !belongsToGroup(t.name) {
		err = fmt.Errorf("it has %d queues at the source, but %d to read and write at the destination; set that with mqadmin updateTopic", len(t.sources), route.Writable)
		if !p.mirrored[t.name] { // or else a broker is away
			err = lasting{err}
		}
		return nil, err
	}
	p.mirrored[t.name] = true

	var lanes []*lane
	for _, q := range route.Queues[:min(len(route.Queues), len(t.sources))] {
		lanes = append(lanes, &lane{part: part{t.name, fmt.Sprint(q.Broker, "/", q.Number)}, target: rocketMQQueue{p.to, q}, groups: t.groups})
		for _, group := range t.groups {
			if err := p.placeGroup(ctx, t, q, group); err != nil {
				return nil, blame("group "+group, err)
			}
		}
	}
	for i, s := range t.sources {
		lanes[i%len(lanes)].sources = append(lanes[i%len(lanes)].sources, s)
	}
	return lanes, nil
}

// createTopic puts all of a topic's queues on the destination's first broker.
func (p *rocketMQPair) createTopic(ctx context.Context, t *rocketMQTopic) (route rocketmqclient.Route, _ error) {
	brokers, err := brokersOf(ctx, p.to, "the destination")
	if err != nil {
		return route, err
	}
	attributes, err := p.from.TopicAttributes(ctx, t.route.Brokers[0], t.name)
	if err != nil {
		return route, err
	}
	queues := len(t.sources)
	if belongsToGroup(t.name) {
		queues = 1
	}
	err = p.to.CreateTopic(ctx, brokers[slices.Min(slices.Collect(maps.Keys(brokers)))], t.name, queues, attributes)
	if rocketmqclient.Refused(err, remoting.InvalidParameter) {
		return route, lasting{err}
	}
	// The broker tells the NameServers in its own time.
	for deadline := time.Now().Add(connectTimeout); err == nil; err = sleep(ctx, 50*time.Millisecond) {
		if route, err = p.to.Route(ctx, t.name); err != nil || len(route.Queues) > 0 {
			break
		}
		if time.Now().After(deadline) {
			return route, fmt.Errorf("%s was made, but has no route yet", t.name)
		}
	}
	return route, err
}

// placeGroup puts a group at the start of a queue before anything is copied. Without a
// place it could start at the end, and would not hold back Tribus's retention.
func (p *rocketMQPair) placeGroup(ctx context.Context, t *rocketMQTopic, q rocketmqclient.Queue, group string) error {
	if p.placed[groupPlace{group, q.QueueID}] {
		return nil
	}
	_, found, err := p.to.Committed(ctx, q, group)
	if err == nil && !found {
		var first int64
		if first, err = p.to.First(ctx, q); err == nil {
			err = p.createGroup(ctx, t.route.Brokers[0], q.Address, group)
		}
		if err == nil {
			err = p.to.Commit(ctx, q, group, first)
		}
	}
	p.placed[groupPlace{group, q.QueueID}] = err == nil
	return err
}

// createGroup gives a group the source's settings, unless the destination has its own.
func (p *rocketMQPair) createGroup(ctx context.Context, from, to, group string) (err error) {
	for address, client := range map[string]*rocketmqclient.Client{from: p.from, to: p.to} {
		if p.groupsAt[address] == nil {
			settings, err := client.GroupSettings(ctx, address)
			if err != nil {
				return err
			}
			p.groupsAt[address] = make(map[string]json.RawMessage)
			maps.Copy(p.groupsAt[address], settings)
		}
	}
	if _, exists := p.groupsAt[to][group]; !exists {
		err = p.to.PutGroup(ctx, to, group, p.groupsAt[from][group])
		p.groupsAt[to][group] = nil
	}
	return err
}
