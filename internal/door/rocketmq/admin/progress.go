package admin

import (
	"cmp"
	"context"
	"strings"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// place is how far a group has come in one queue.
type place struct {
	End      int64 `json:"brokerOffset"`
	Consumed int64 `json:"consumerOffset"`
	Pulled   int64 `json:"pullOffset"`
	// LastMillis is when the last consumed message was stored.
	LastMillis int64 `json:"lastTimestamp"`
}

// places returns a group's place in each read queue. One that it has not begun is all still to consume.
func (s *Server) places(t *model.Topic, group string) ([]place, error) {
	offsets, err := t.Progress(group)
	if err != nil {
		return nil, err
	}
	_, pulled := s.model.Delivered(t, group)
	places := make([]place, len(offsets))
	for i, offset := range offsets {
		q := broker.Queue(i)
		start, end := t.QueueRange(q)
		consumed := max(offset, start)
		last, err := storeMillis(t, q, consumed-1)
		if err != nil {
			return nil, err
		}
		places[q] = place{end, consumed, max(consumed, pulled[q]), last}
	}
	return places, nil
}

// progress is a group's, summed over some topics.
type progress struct {
	table         queueTable
	perSecond     float64
	lag, inFlight int64
}

func (p *progress) text() fastjson {
	return object("consumeTps", p.perSecond, "offsetTable", p.table.text())
}

// progress passes over topics that do not exist.
func (s *Server) progress(group string, topics ...string) (p progress, err error) {
	for _, name := range topics {
		t, err := s.model.Topic(name)
		if err != nil {
			continue
		}
		places, err := s.places(&t, group)
		if err != nil {
			return p, err
		}
		for q, at := range places {
			p.table.add(s.queue(&t, broker.Queue(q)), at)
			p.lag, p.inFlight = p.lag+at.End-at.Consumed, p.inFlight+at.Pulled-at.Consumed
		}
		traffic, _ := s.model.Delivered(&t, group)
		p.perSecond += traffic[model.LastMinute].PerSecond
	}
	return p, nil
}

func (s *Server) consumeStats(_ context.Context, r *request) (remoting.Packet, error) {
	group, topics := r.required("consumerGroup"), map[string]bool{}
	if err := r.err(); err != nil {
		return remoting.Packet{}, err
	}
	if named := r.text("topicList"); named != "" {
		for topic := range strings.SplitSeq(named, ";") {
			topics[topic] = true
		}
	} else if topic := r.text("topic"); topic != "" {
		topics[topic] = true
	} else {
		topics = s.topicsByGroup()[group]
	}
	p, err := s.progress(group, sortedKeys(topics)...)
	if err != nil {
		return remoting.Packet{}, err
	}
	return remoting.BodyPacket(p.text())
}

func (s *Server) brokerConsumeStats(_ context.Context, r *request) (remoting.Packet, error) {
	var groups []fastjson
	var lag, inFlight int64
	topics := s.topicsByGroup()
	for _, group := range s.model.Groups() {
		var stats []fastjson
		for _, name := range sortedKeys(topics[group]) {
			if t, err := s.model.Topic(name); err != nil || r.isSet("isOrder") && !t.Order {
				continue
			}
			p, err := s.progress(group, name)
			if err != nil {
				return remoting.Packet{}, err
			}
			stats, lag, inFlight = append(stats, p.text()), lag+p.lag, inFlight+p.inFlight
		}
		groups = append(groups, object(group, list(stats...)))
	}
	return remoting.BodyPacket(object("brokerAddr", r.storeHost, "consumeStatsList", list(groups...), "totalDiff", lag, "totalInflightDiff", inFlight))
}

func (s *Server) consumeTimeSpans(_ context.Context, r *request) (remoting.Packet, error) {
	group := r.required("group")
	t, err := s.topic(r)
	if err != nil {
		return remoting.Packet{}, err
	}
	places, err := s.places(&t, group)
	if err != nil {
		return remoting.Packet{}, err
	}
	if !s.isMaster() {
		places = nil
	}
	var spans []fastjson
	for i, at := range places {
		q := broker.Queue(i)
		start, _ := t.QueueRange(q)
		var millis [3]int64
		for j, offset := range []int64{start, at.End - 1, at.Consumed} {
			if millis[j], err = storeMillis(&t, q, offset); err != nil {
				return remoting.Packet{}, err
			}
		}
		now := time.Now().UnixMilli()
		spans = append(spans, object("messageQueue", s.queue(&t, q), "minTimeStamp", millis[0], "maxTimeStamp", millis[1],
			"consumeTimeStamp", cmp.Or(at.LastMillis, millis[0]), "delayTime", now-cmp.Or(millis[2], now)))
	}
	return remoting.BodyPacket(object("consumeTimeSpanSet", list(spans...)))
}
