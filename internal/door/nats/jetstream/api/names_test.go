package api_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/tribus/internal/door/nats/jetstream/api"
)

func TestStreamName(t *testing.T) {
	for topic, want := range map[string]string{
		"orders": "orders", "orders.eu": "orders%2Eeu", "a/b c": "a%2Fb%20c", "%RETRY%group": "%RETRY%group", "100%25": "100%25",
		"zürich": "zürich", "a%2eb": "a%2eb", "orders%2Eeu": "orders%252Eeu",
	} {
		if got := api.StreamName(topic); got != want {
			t.Errorf("StreamName(%q) = %q, want %q", topic, got, want)
		}
	}
}

func TestNamesMapOneToOne(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"%", "25", "2", "5", "2E", "E", "00", "7F", "41", ".", " ", "é"}), 1, 8)
	rapid.Check(t, func(t *rapid.T) {
		name := strings.Join(pieces.Draw(t, "pieces"), "")
		if stream := api.StreamName(name); !api.ValidName(stream) || api.TopicName(stream) != name {
			t.Fatalf("topic %q is stream %q, which is topic %q", name, stream, api.TopicName(stream))
		}
		if topic := api.TopicName(name); api.ValidName(name) && api.StreamName(topic) != name {
			t.Fatalf("stream %q is topic %q, which is stream %q", name, topic, api.StreamName(topic))
		}
	})
}
