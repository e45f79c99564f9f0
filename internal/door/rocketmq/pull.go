package rocketmq

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"example.com/tribus/internal/door/rocketmq/filter"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// Bits of a pull's sysFlag.
const (
	pullCommits = 1 << iota
	pullMayWait
	pullHasSubscription
	pullHasClassFilter
)

const (
	maxPullWait = time.Minute
	// maxPullMessages is upstream's, which programs count on however many they ask for.
	maxPullMessages = 32
	// maxPullBytes bounds an answer, unless its first message is larger.
	maxPullBytes = 256 << 10
	// These bound the work of a pull whose filter matches little.
	maxScannedMessages = 4096
	maxScannedBytes    = 16 << 20
)

// pull is a request for messages, from its arrival to its answer.
type pull struct {
	header                remoting.Header
	group                 string
	queueName             queueName
	offset                int64
	consumed              int64 // its commitOffset
	maxMessages, maxBytes int
	deadline              time.Time // until when it may be parked

	// subscription is the request's own. Without one, the filter is looked up
	// on each attempt, so a parked pull never uses one that has been replaced.
	subscription *subscriptionData
	subVersion   int64
	before5      bool // the client's version

	parked  bool   // guarded by puller.mu
	unwatch func() // owned by the puller's worker; nil until first parked
}

func (c *conn) pull(cmd *remoting.Command) error {
	p, sysFlag, err := readPull(cmd)
	if err != nil {
		return err
	}
	q, err := c.server.queue(p.queueName)
	if err != nil {
		return err
	}
	// Only now: by the time a parked pull wakes, its offset is stale.
	if sysFlag&pullCommits != 0 {
		if _, err := c.addOffset(cmd, p.group, q); err != nil {
			return err
		}
	}
	if cmd.IsOneWay() {
		return nil
	}
	return c.pulls.add(p)
}

func readPull(cmd *remoting.Command) (p *pull, sysFlag int32, err error) {
	args := cmd.Args()
	p = &pull{
		header:      cmd.Header,
		group:       string(args.Bytes("consumerGroup")),
		queueName:   readQueueName(&args),
		offset:      args.Int64("queueOffset"),
		consumed:    args.OptionalInt64("commitOffset"),
		maxMessages: min(int(args.Int32("maxMsgNums")), maxPullMessages),
		maxBytes:    maxPullBytes,
		before5:     cmd.Version < remoting.Version5,
		subVersion:  args.OptionalInt64("subVersion"),
	}
	if limit := int(args.OptionalInt32("maxMsgBytes")); limit > 0 {
		p.maxBytes = min(limit, maxPullBytes)
	}
	sysFlag = args.Int32("sysFlag")
	if sysFlag&pullMayWait != 0 {
		p.deadline = time.Now().Add(milliseconds(args.OptionalInt64("suspendTimeoutMillis"), maxPullWait))
	}
	// Without this flag the Go client says TAG whatever its filter is.
	if sysFlag&(pullHasSubscription|pullHasClassFilter) != 0 {
		p.subscription = &subscriptionData{
			Expression:     string(cmd.Field("subscription")),
			ExpressionType: string(cmd.Field("expressionType")),
			ClassFilter:    sysFlag&pullHasClassFilter != 0,
		}
	}
	switch {
	case args.Err() != nil:
		return nil, 0, model.Invalid(args.Err())
	case p.maxMessages <= 0:
		return nil, 0, model.Refuse(remoting.InvalidParameter, "maxMsgNums must be positive")
	}
	return p, sysFlag, model.CheckGroupName(p.group)
}

// milliseconds keeps a client's number between zero and a limit.
func milliseconds(n int64, limit time.Duration) time.Duration {
	return time.Duration(min(max(n, 0), limit.Milliseconds())) * time.Millisecond
}

// filterFor returns the filter of a pull, or why the pull is not allowed.
func (c *conn) filterFor(p *pull, t *model.Topic) (*filter.Filter, error) {
	group := c.server.model.Group(p.group)
	if err := group.MayConsume(t); err != nil {
		return nil, err
	}
	if p.subscription != nil {
		sub := c.pulls.parse(p.subscription)
		return sub.Filter, sub.Err
	}
	member := c.memberFor(p)
	switch sub, found := member.Subscriptions[t.Name]; {
	case !found:
		if p.unwatch == nil {
			// The client has probably reconnected. A rebalance makes it send
			// now the heartbeat that could be 30 seconds away.
			c.GroupChanged(p.group)
		}
		return nil, model.Refuse(remoting.SubscriptionNotExist, "no heartbeat on this connection has subscribed %s to %q", p.group, t.Name)
	case !group.BroadcastEnabled && member.MessageModel == model.Broadcasting:
		return nil, model.Refuse(remoting.NoPermission, "broadcasting is switched off for the group %s", p.group)
	case sub.Version < p.subVersion && !c.server.anotherVouchesFor(p, sub.Filter):
		return nil, model.Refuse(remoting.SubscriptionNotLatest, "the subscription is newer than that of the last heartbeat")
	default:
		return sub.Filter, sub.Err
	}
}

// memberFor returns the member that sent a pull, or an empty one. A route may bring a client to this node
// before its next heartbeat. It is then known by its host and the version of its subscription, which is a time.
func (c *conn) memberFor(p *pull) *model.Member {
	consumers := c.server.model.Consumers
	if m := consumers.Member(c, p.group); m != nil {
		return m
	}
	var found *model.Member
	for _, m := range consumers.Of(p.group) {
		sub, subscribes := m.Subscriptions[p.queueName.topic]
		if from, _ := netip.ParseAddrPort(m.Address); m.Node == "" || !subscribes || sub.Version != p.subVersion || from.Addr() != c.bornHost.Addr() {
			continue
		}
		if found != nil && found.Subscriptions[p.queueName.topic].Expression != sub.Expression {
			return &noMember
		}
		found = m
	}
	return cmp.Or(found, &noMember)
}

var noMember model.Member

// anotherVouchesFor reports whether a member has announced the same filter as recently as a pull asks.
// Java gives its subscription a new version at each rebalance, and may then skip the heartbeat. Upstream
// keeps one version for the group, so it would not make that member wait for its next.
func (s *Server) anotherVouchesFor(p *pull, f *filter.Filter) bool {
	return slices.ContainsFunc(s.model.Consumers.Of(p.group), func(m *model.Member) bool {
		sub := m.Subscriptions[p.queueName.topic]
		return sub.Version >= p.subVersion && sub.Err == nil && sub.Filter.String() == f.String()
	})
}

// attempt returns p's answer, which lies in buffers, or else the queue on which it should wait.
func (c *conn) attempt(p *pull, buffers *pullBuffers) (q queue, answer []byte, err error) {
	if q, err = c.server.queue(p.queueName); err != nil {
		return q, nil, err
	}
	// The offset may come from a node that is ahead of this one.
	if _, next := q.bounds(); p.offset > next {
		if q, err = c.server.refreshed(q); err != nil {
			return q, nil, err
		}
	}
	wanted, err := c.filterFor(p, &q.Topic)
	if err != nil {
		return q, nil, err
	}
	result, err := c.scan(&q, p, wanted, buffers)
	if err != nil {
		return q, nil, err
	}

	// A parked pull that only unwanted messages have woken goes back to sleep.
	caughtUp := result.code == remoting.PullNotFound ||
		result.code == remoting.PullRetryImmediately && result.resumeAt >= result.next && p.unwatch != nil
	if caughtUp && time.Now().Before(p.deadline) {
		p.offset = result.resumeAt
		return q, nil, nil
	}

	f := remoting.StartFrame(buffers.frame[:0], p.header.Response(result.code), "")
	f.Int("nextBeginOffset", result.resumeAt)
	f.Int("minOffset", result.first)
	f.Int("maxOffset", max(result.next, result.resumeAt))
	f.Int("suggestWhichBrokerId", 0)
	buffers.frame = f.Finish(buffers.messages)
	return q, buffers.frame, nil
}
