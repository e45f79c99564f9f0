package grpc

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
)

// complete adds the server's part to a client's settings.
func (s *Server) complete(settings *pb.Settings) {
	settings.Metric = new(pb.Metric)
	if publishing := settings.GetPublishing(); publishing != nil {
		publishing.MaxBodySize, publishing.ValidateMessageType = model.MaxBodyBytes, false
		settings.BackoffPolicy = exponential(3, 10*time.Millisecond, time.Second, 2)
		return
	}
	subscription := settings.GetSubscription()
	group := s.model.Group(subscription.Group.Name)
	subscription.Fifo, subscription.ReceiveBatchSize, subscription.LongPollingTimeout = &group.Orderly, new(int32(maxBatchMessages)), durationpb.New(maxWait)
	settings.BackoffPolicy = s.retryPolicy(&group)
	// Node's client ignores a list of delays and the attempts that come with it, so in an orderly group
	// it would give up on a message at its first failure.
	if steps := settings.BackoffPolicy.GetCustomizedBackoff().GetNext(); len(steps) > 0 && settings.UserAgent.GetLanguage() == pb.Language_NODE_JS {
		first := max(steps[0].AsDuration(), time.Second) // It reads only whole seconds.
		settings.BackoffPolicy = exponential(settings.BackoffPolicy.MaxAttempts, first, max(first, steps[len(steps)-1].AsDuration()), 2)
	}
}

func (s *Server) retryPolicy(group *model.GroupSettings) *pb.RetryPolicy {
	attempts, policy := int32(min(group.RetryMaxTimes, 1<<30)+1), group.RetryPolicy
	// A consumer asks for its retry as an invisible time, and repeats a refused request for ever.
	millis := func(n int64) time.Duration {
		return time.Duration(min(max(n, 0), maxInvisible.Milliseconds())) * time.Millisecond
	}
	if e := policy.Exponential; policy.Type == "EXPONENTIAL" && e != nil {
		return exponential(attempts, millis(e.Initial), millis(e.Max), float32(e.Multiplier))
	}
	var steps []*durationpb.Duration
	if c := policy.Customized; policy.Type == "CUSTOMIZED" && c != nil && len(c.Next) > 0 {
		for _, step := range c.Next {
			steps = append(steps, durationpb.New(millis(step)))
		}
	} else {
		for _, level := range s.model.DelayLevels {
			steps = append(steps, durationpb.New(millis(level.Milliseconds())))
		}
	}
	return &pb.RetryPolicy{MaxAttempts: attempts, Strategy: &pb.RetryPolicy_CustomizedBackoff{CustomizedBackoff: &pb.CustomizedBackoff{Next: steps}}}
}

func exponential(attempts int32, initial, longest time.Duration, multiplier float32) *pb.RetryPolicy {
	backoff := &pb.ExponentialBackoff{Initial: durationpb.New(initial), Max: durationpb.New(longest), Multiplier: multiplier}
	return &pb.RetryPolicy{MaxAttempts: attempts, Strategy: &pb.RetryPolicy_ExponentialBackoff{ExponentialBackoff: backoff}}
}
