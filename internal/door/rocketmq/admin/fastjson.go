package admin

import (
	"encoding/json"
	"fmt"
	"strings"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
)

// fastjson is text in Fastjson's dialect, where a key may be an object. encoding/json refuses to write that.
type fastjson = json.RawMessage

// messageQueue has its fields in the order that the Go client expects.
type messageQueue struct {
	BrokerName string       `json:"brokerName"`
	QueueID    broker.Queue `json:"queueId"`
	Topic      string       `json:"topic"`
}

func (s *Server) queue(t *model.Topic, q broker.Queue) messageQueue {
	return messageQueue{s.model.BrokerName, q, t.Name}
}

// queueTable is an object whose keys are queues.
type queueTable struct{ pairs []any }

func (t *queueTable) add(key messageQueue, value any) { t.pairs = append(t.pairs, key, value) }
func (t *queueTable) text() fastjson                  { return object(t.pairs...) }

// object takes keys and values in turn.
func object(pairs ...any) fastjson {
	text := fastjson("{")
	for i, item := range pairs {
		if i > 0 {
			text = append(text, ",:"[i%2])
		}
		text = append(text, encode(item)...)
	}
	return append(text, '}')
}

func list(items ...fastjson) fastjson {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return fmt.Appendf(nil, "[%s]", strings.Join(texts, ","))
}

func encode(value any) fastjson {
	if text, ok := value.(fastjson); ok {
		return text
	}
	text, _ := json.Marshal(value) // Strings and finite numbers cannot fail.
	return text
}
