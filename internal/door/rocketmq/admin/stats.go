package admin

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// What was stored is counted from the topics themselves, so it covers every door and outlasts a restart.
// In a cluster only the master reports it. What was delivered is counted by each node's model.

// census is a sum over the topics.
type census struct {
	// stored is what came in each of the model's Spans.
	stored                [len(model.Spans)]model.Traffic
	today, sinceYesterday int64
	messages, bytes, held uint64
	oldest                time.Time
}

func (s *Server) takeCensus(topics []model.Topic, now time.Time) (c census, err error) {
	c.oldest = now
	isMaster := s.isMaster()
	count := func(t *broker.Topic, since time.Time) int64 {
		if !isMaster {
			return 0
		}
		n, countErr := storedSince(t, since)
		if !t.Deleted() {
			err = cmp.Or(err, countErr)
		}
		return n
	}
	for _, topic := range topics {
		t, state := topic.Stored, topic.Stored.State()
		c.messages, c.bytes, c.held = c.messages+state.Messages, c.bytes+state.Bytes, c.held+state.Held
		c.today += count(t, model.Midnight(now, 0))
		c.sinceYesterday += count(t, model.Midnight(now, -1))
		for i, span := range model.Spans {
			c.stored[i].Messages += count(t, now.Add(-span))
			c.stored[i].PerSecond = float64(c.stored[i].Messages) / span.Seconds()
		}
		if state.Messages > 0 && t.Created() < c.oldest.UnixNano() {
			// A message that has just expired is no longer the oldest.
			_ = t.Get(state.First, func(r *broker.Record) { c.oldest = time.Unix(0, min(r.Time, c.oldest.UnixNano())) })
		}
	}
	return c, err
}

// rates is upstream's three figures, of which tools show the first.
func rates(traffic [len(model.Spans)]model.Traffic) string {
	return fmt.Sprintf("%.2f %.2f %.2f", traffic[model.LastMinute].PerSecond, traffic[model.LastTenMinutes].PerSecond, traffic[model.LastHour].PerSecond)
}

func (s *Server) runtimeInfo(context.Context, *request) (remoting.Packet, error) {
	now := time.Now()
	topics := s.model.Topics()
	c, err := s.takeCensus(topics, now)
	if err != nil {
		return remoting.Packet{}, err
	}
	free, err := s.model.Broker.FreeBytes()
	if err != nil {
		return remoting.Packet{}, err
	}
	delivered, totals := s.model.DeliveredInAll()
	table := map[string]string{}
	for name, value := range map[string]any{
		// Tools decide by these two what they may ask.
		"brokerVersion": remoting.Version, "brokerVersionDesc": "V5_3_3",
		"brokerActive": true, "bootTimestamp": s.started.UnixMilli(), "runtime": now.Sub(s.started).Round(time.Second),

		"putTps": rates(c.stored), "getTransferredTps": rates(delivered), "getTotalTps": rates(delivered),
		// Only their differences mean anything.
		"msgPutTotalYesterdayMorning": 0, "msgPutTotalTodayMorning": c.sinceYesterday - c.today, "msgPutTotalTodayNow": c.sinceYesterday,
		"msgGetTotalYesterdayMorning": totals.Yesterday, "msgGetTotalTodayMorning": totals.Today, "msgGetTotalTodayNow": totals.Now,

		"earliestMessageTimeStamp": c.oldest.UnixMilli(),
		"commitLogDiskRatio":       fmt.Sprintf("%.4f", float64(c.bytes)/float64(max(c.bytes+uint64(free), 1))),
		"topics":                   len(topics), "storedMessages": c.messages, "storedBytes": c.bytes, "heldMessages": c.held, "freeBytes": free,
	} {
		table[name] = fmt.Sprint(value)
	}
	return remoting.JSONPacket(map[string]any{"table": table})
}

func (s *Server) brokerStats(_ context.Context, r *request) (remoting.Packet, error) {
	traffic, err := s.traffic(r.text("statsName"), r.text("statsKey"))
	if err != nil {
		return remoting.Packet{}, err
	}
	item := func(t model.Traffic) fastjson { return object("sum", t.Messages, "tps", t.PerSecond) }
	return remoting.BodyPacket(object("statsMinute", item(traffic[model.LastMinute]), "statsHour", item(traffic[model.LastHour]), "statsDay", item(traffic[model.LastDay])))
}

func (s *Server) traffic(name, key string) (traffic [len(model.Spans)]model.Traffic, err error) {
	topics := s.model.Topics
	switch name {
	case "BROKER_GET_NUMS":
		traffic, _ = s.model.DeliveredInAll()
		return traffic, nil
	case "GROUP_GET_NUMS":
		// A group's name has no @, though that of another door's topic may.
		at := strings.LastIndexByte(key, '@')
		t, err := s.model.Topic(key[:max(at, 0)])
		traffic, _ = s.model.Delivered(&t, key[at+1:])
		return traffic, err
	case "TOPIC_PUT_NUMS":
		t, err := s.model.Topic(key)
		if err != nil || t.Stored == nil {
			return traffic, err
		}
		topics = func() []model.Topic { return []model.Topic{t} }
	case "BROKER_PUT_NUMS":
	default:
		return traffic, model.Refuse(remoting.SystemError, "the statistic %.64q is not kept: choose TOPIC_PUT_NUMS, GROUP_GET_NUMS, BROKER_PUT_NUMS or BROKER_GET_NUMS", name)
	}
	c, err := s.takeCensus(topics(), time.Now())
	return c.stored, err
}
