package bridge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/tribus/internal/rocketmqclient"
)

// findPending counts what each broker of the topics holds back, for any topic.
func (p *rocketMQPair) findPending(ctx context.Context, topics []*rocketMQTopic) ([]Pending, error) {
	brokers := make(map[string]string)
	for _, t := range topics {
		for _, q := range t.route.Queues {
			brokers[q.Broker] = q.Address
		}
	}
	var pending []Pending
	for _, name := range slices.Sorted(maps.Keys(brokers)) {
		more, err := p.pendingAt(ctx, name, brokers[name])
		if err != nil {
			return nil, err
		}
		pending = append(pending, more...)
	}
	more, err := p.popRetries(ctx, topics)
	return append(pending, more...), err
}

// maxDelayLevels is more than any broker is set up with. The default is 18.
const maxDelayLevels = 64

func (p *rocketMQPair) pendingAt(ctx context.Context, name, address string) ([]Pending, error) {
	status, err := p.from.Status(ctx, address)
	if err != nil {
		return nil, err
	}
	figure := func(key string) int64 {
		text, _, _ := strings.Cut(status[key], ",")
		n, _ := strconv.ParseInt(text, 10, 64)
		return n
	}
	if _, isTribus := status["heldMessages"]; isTribus {
		return []Pending{{PendingHeld, name, figure("heldMessages")}}, nil
	}
	at := func(topic string, number int) rocketmqclient.Queue {
		return rocketmqclient.Queue{QueueID: rocketmqclient.QueueID{Topic: topic, Broker: name, Number: number}, Address: address}
	}

	// The status says how many of a level have been released, but may leave out a level with none.
	var delayed int64
	for level := 1; level <= maxDelayLevels; level++ {
		received, err := p.from.End(ctx, at("SCHEDULE_TOPIC_XXXX", level-1))
		if err != nil {
			return nil, err
		}
		delayed += max(received-figure(fmt.Sprint("scheduleMessageOffset_", level)), 0)
	}
	half, err := p.unfinished(ctx, at("RMQ_SYS_TRANS_HALF_TOPIC", 0), "CID_RMQ_SYS_TRANS")
	return []Pending{
		{PendingDelayed, name, delayed},
		{PendingTimers, name, max(figure("timerCongestNum"), 0) + max(figure("timerOffsetBehind"), 0)},
		{PendingHalf, name, half},
	}, err
}

// popRetries counts those of groups that pop. RocketMQ keeps them in topics that Tribus has no use for.
func (p *rocketMQPair) popRetries(ctx context.Context, topics []*rocketMQTopic) (pending []Pending, _ error) {
	all, err := p.from.Topics(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range topics {
		for _, group := range t.groups {
			for _, separator := range []string{"_", "+"} {
				name := rocketmqclient.RetryPrefix + group + separator + t.name
				if _, exists := slices.BinarySearch(all, name); !exists {
					continue
				}
				count, err := p.unfinishedIn(ctx, name, group)
				if err != nil {
					return nil, err
				}
				pending = append(pending, Pending{PendingPopRetries, name, count})
			}
		}
	}
	return pending, nil
}

func (p *rocketMQPair) unfinishedIn(ctx context.Context, topic, group string) (total int64, _ error) {
	route, err := p.from.Route(ctx, topic)
	for _, q := range route.Queues {
		count, err := p.unfinished(ctx, q, group)
		if err != nil {
			return 0, err
		}
		total += count
	}
	return total, err
}

func (p *rocketMQPair) unfinished(ctx context.Context, q rocketmqclient.Queue, group string) (int64, error) {
	place, _, err := p.from.Committed(ctx, q, group)
	if err != nil {
		return 0, err
	}
	first, end, err := rocketMQQueue{p.from, q}.bounds(ctx)
	return end - max(place, first), err
}
