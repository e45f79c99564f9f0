package grpc

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// A session is one Telemetry stream, and is what the model knows as a Peer. Calls find theirs by
// client id. They may come while a client has none, so a nil session does nothing and remembers nothing.
type session struct {
	model             *model.Model
	clientID, address string

	// requestTimeout is how long the client allows for a call, in nanoseconds.
	requestTimeout atomic.Int64

	checks     chan model.Half
	checkBytes atomic.Int64

	// mu guards the rest, and is held while the session's memberships change.
	mu    sync.Mutex
	ended bool
	// self is a consumer's membership, or all of a producer's but the group. Its maps are never changed.
	self model.Member
	// topics are those whose transactions a producer can be asked about.
	topics map[string]bool
	// lastReceives has at most one entry for each subscription.
	lastReceives map[string]lastReceive
}

type lastReceive struct {
	attemptID string
	handout
}

// languages are the remoting protocol's names, which admin tools expect.
var languages = map[pb.Language]string{
	pb.Language_JAVA: "JAVA", pb.Language_CPP: "CPP", pb.Language_DOT_NET: "DOTNET", pb.Language_GOLANG: "GO", pb.Language_RUST: "RUST",
	pb.Language_PYTHON: "PYTHON", pb.Language_PHP: "PHP", pb.Language_NODE_JS: "NODE_JS", pb.Language_RUBY: "RUBY",
}

// configure makes the session a member of what a client's settings name, and of nothing else.
func (s *session) configure(settings *pb.Settings) error {
	self := model.Member{Address: s.address, Language: cmp.Or(languages[settings.UserAgent.GetLanguage()], "OTHER"), Version: remoting.Version}
	switch kind, subscription := settings.GetClientType(), settings.GetSubscription(); {
	case kind > pb.ClientType_SIMPLE_CONSUMER:
		return refuse(pb.Code_UNSUPPORTED, "the client type %s is not supported", kind)
	case subscription != nil:
		if err := checkGroup(subscription.Group); err != nil {
			return err
		}
		self.Group, self.MessageModel, self.ConsumeFromWhere = subscription.Group.Name, "CLUSTERING", "CONSUME_FROM_LAST_OFFSET"
		if self.ConsumeType = "CONSUME_ACTIVELY"; kind == pb.ClientType_PUSH_CONSUMER {
			self.ConsumeType = "CONSUME_PASSIVELY"
		}
		self.Subscriptions = map[string]model.Subscription{}
		for _, entry := range subscription.Subscriptions {
			if len(self.Subscriptions) == maxTopicsPerSession {
				return errTooManyTopics
			}
			self.Subscriptions[entry.Topic.GetName()] = newSubscription(entry.Expression)
		}
	case settings.GetPublishing() == nil:
		return refuse(pb.Code_BAD_REQUEST, "the settings are neither a producer's nor a consumer's")
	}

	s.requestTimeout.Store(int64(settings.RequestTimeout.AsDuration()))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.self = self
	maps.DeleteFunc(s.lastReceives, func(topic string, _ lastReceive) bool { _, kept := self.Subscriptions[topic]; return !kept })
	for _, topic := range settings.GetPublishing().GetTopics() {
		if _, err := s.model.TopicOrProspect(topic.Name); err != nil {
			return err
		}
		if s.topics[topic.Name] = true; len(s.topics) > maxTopicsPerSession {
			return errTooManyTopics
		}
	}
	return s.join()
}

const maxTopicsPerSession = 1024

var errTooManyTopics = refuse(pb.Code_BAD_REQUEST, "a client may name at most %d topics", maxTopicsPerSession)

func expressionType(e *pb.FilterExpression) string {
	if e.GetType() == pb.FilterType_SQL {
		return "SQL92"
	}
	return "TAG"
}

func newSubscription(e *pb.FilterExpression) model.Subscription {
	return model.NewSubscription(expressionType(e), e.GetExpression(), 0)
}

// join starts or renews the session's memberships. It needs mu held.
func (s *session) join() error {
	if s.ended {
		return nil
	}
	var consumers, producers []*model.Member
	if s.self.Group != "" {
		consumers = append(consumers, new(s.self))
	}
	for topic := range s.topics {
		producer := s.self
		producer.Group, producer.Subscriptions = topic, nil
		producers = append(producers, &producer)
	}
	return cmp.Or(s.model.Consumers.Renew(s, s.clientID, consumers), s.model.Producers.Renew(s, s.clientID, producers))
}

func (s *session) heartbeat() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.join()
}

// end takes the session out of its groups, which members are told of unless the server is stopping.
func (s *session) end(stopping bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	for _, members := range []*model.Members{s.model.Consumers, s.model.Producers} {
		if stopping {
			members.Forget(s)
		} else {
			members.LeaveAll(s)
		}
	}
}

// produces lets a producer be asked about a topic that it did not declare.
func (s *session) produces(topic string) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.topics[topic] && len(s.topics) < maxTopicsPerSession {
		s.topics[topic] = true
		_ = s.join() // Its next heartbeat reports the failure.
	}
}

// subscribes returns the subscription that a receive asks for. A client tells of a change in its
// settings only minutes later, and until then messages would be left for its old filter.
func (s *session) subscribes(topic string, e *pb.FilterExpression) model.Subscription {
	if s == nil {
		return newSubscription(e)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	subscription, known := s.self.Subscriptions[topic]
	if known && subscription.ExpressionType == expressionType(e) && subscription.Expression == e.GetExpression() {
		return subscription
	}
	subscription = newSubscription(e)
	if s.self.Group != "" && subscription.Err == nil && (known || len(s.self.Subscriptions) < maxTopicsPerSession) {
		before := s.self.Subscriptions
		s.self.Subscriptions = maps.Clone(before)
		s.self.Subscriptions[topic] = subscription
		if subscription.Err = s.join(); subscription.Err != nil {
			// It stays the member that it was, so that its leases are still renewed.
			s.self.Subscriptions = before
			_ = s.join() // Its next heartbeat reports the failure.
		}
	}
	return subscription
}

// remember notes what a receive got, in case the client repeats it.
func (s *session) remember(topic, attemptID string, out handout) {
	const maxAttemptIDBytes = 128
	if s == nil || attemptID == "" || len(attemptID) > maxAttemptIDBytes {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, subscribed := s.self.Subscriptions[topic]; subscribed {
		s.lastReceives[topic] = lastReceive{attemptID, out}
	}
}

// repeats returns what an earlier receive with the same id got. A client repeats one only if it saw
// none of that, and would never answer for leases that are renewed on its behalf.
func (s *session) repeats(topic, attemptID string) handout {
	if s == nil {
		return handout{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.lastReceives[topic]
	if last.attemptID != attemptID {
		return handout{}
	}
	delete(s.lastReceives, topic)
	return last.handout
}

// GroupChanged implements model.Peer. These consumers share out no queues.
func (s *session) GroupChanged(string) {}

// sessions finds a client's sessions, oldest first. It has several while it reconnects.
type sessions struct {
	mu       sync.RWMutex
	byClient map[string][]*session
}

func (ss *sessions) add(s *session) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ss.byClient[s.clientID] = append(slices.Clip(ss.byClient[s.clientID]), s)
}

func (ss *sessions) remove(s *session) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	rest := slices.DeleteFunc(slices.Clone(ss.byClient[s.clientID]), func(other *session) bool { return other == s })
	if ss.byClient[s.clientID] = rest; len(rest) == 0 {
		delete(ss.byClient, s.clientID)
	}
}

// of returns the caller's sessions. The slice is never changed.
func (ss *sessions) of(ctx context.Context) []*session {
	id := clientID(ctx)
	ss.mu.RLock()
	defer ss.mu.RUnlock()
	return ss.byClient[id]
}

func (ss *sessions) newest(ctx context.Context) *session {
	if all := ss.of(ctx); len(all) > 0 {
		return all[len(all)-1]
	}
	return nil
}
