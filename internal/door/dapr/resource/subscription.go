package resource

import (
	"fmt"
	"strings"

	"example.com/tribus/internal/yamlfile"
)

func (l *loader) readSubscriptions(documents []document) {
	type source struct{ pubsub, topic string }
	taken := make(map[source]Position)
	for _, d := range documents {
		s := l.readSubscription(d)
		switch first, isTaken := taken[source{s.PubSub, s.Topic}]; {
		case d.Err() != nil:
			l.check(d.Err())
		case isTaken:
			l.suspect(d, s.At, fmt.Sprintf("the app already subscribes to that topic at %s:%d", first.File, first.Line))
		case len(s.Rules) == 0 && s.DeadLetterTopic == "":
			// Dapr would subscribe, and drop every message.
			l.suspect(d, s.At, "it has no route, so its messages stay at the broker")
		default:
			taken[source{s.PubSub, s.Topic}] = s.At
			l.set.Subscriptions = append(l.set.Subscriptions, s)
		}
	}
}

func (l *loader) readSubscription(d document) Subscription {
	spec := d.Field("spec")
	bulk := spec.Field("bulkSubscribe")
	s := Subscription{
		Name:            d.name,
		PubSub:          spec.Field("pubsubname").Required(),
		Topic:           spec.Field("topic").Required(),
		Metadata:        spec.Field("metadata").TextMap(),
		DeadLetterTopic: spec.Field("deadLetterTopic").Text(),
		Bulk: Bulk{
			Enabled:            bulk.Field("enabled").Bool(),
			MaxMessagesCount:   count(bulk.Field("maxMessagesCount")),
			MaxAwaitDurationMs: count(bulk.Field("maxAwaitDurationMs")),
		},
		At: d.At(),
	}

	routing, fallback := "route", spec.Field("route")
	if d.apiVersion == v2alpha1 {
		routes := spec.Field("routes")
		routing, fallback = "routes", routes.Field("default")
		l.noteOthers(d, routes, "rules", "default")
		for _, rule := range routes.Field("rules").Items() {
			l.noteOthers(d, rule, "match", "path")
			match := rule.Field("match")
			s.Rules = append(s.Rules, Rule{Match: strings.TrimSpace(match.Text()), Path: rule.Field("path").Text(), At: match.At()})
		}
	}
	if path := fallback.Text(); path != "" {
		s.Rules = append(s.Rules, Rule{Path: path, At: fallback.At()})
	}
	l.noteOthers(d, spec, "pubsubname", "topic", "metadata", "deadLetterTopic", "bulkSubscribe", routing)
	return s
}

// count reads a limit, which is 0 if it is absent.
func count(n yamlfile.Node) int {
	number := n.Int(0)
	if number < 0 {
		n.Fail("%d is negative", number)
	}
	return number
}
