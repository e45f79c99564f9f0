package redis

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"pgregory.net/rapid"

	"example.com/tribus/binder"
)

// The tests that need a server are in interop/binders.

func store(m *binder.Message) goredis.XMessage {
	entry := goredis.XMessage{ID: "1700000000000-3", Values: make(map[string]any)}
	for args := appendFields(nil, m); len(args) > 0; args = args[2:] {
		entry.Values[args[0].(string)] = fmt.Sprintf("%s", args[1])
	}
	return entry
}

func TestEntryHasDaprsLayout(t *testing.T) {
	entry := store(&binder.Message{Key: "k", ContentType: "text/plain", Headers: []binder.Header{{Name: "a", Value: `"`}}, Body: []byte("body")})
	want := map[string]any{"data": "body", "contentType": "text/plain", "metadata": `{"partitionKey":"k","a":"\""}`}
	if !reflect.DeepEqual(entry.Values, want) {
		t.Errorf("got %q", entry.Values)
	}
}

func TestEntryKeepsAnyMessage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := binder.Message{Key: string(rapid.SliceOf(rapid.Byte()).Draw(t, "key")), ContentType: rapid.String().Draw(t, "type")}
		m.Body = append(m.Body, rapid.SliceOf(rapid.Byte()).Draw(t, "body")...)
		for _, value := range rapid.SliceOf(rapid.String()).Draw(t, "values") {
			m.Headers = append(m.Headers, binder.Header{Name: rapid.StringN(0, 2, -1).Draw(t, "name"), Value: value})
		}
		m.Headers = append(m.Headers, binder.Header{Name: "binary", Value: "\xff\x00"})
		var d binder.Delivery
		if readEntry(&d, store(&m)); !reflect.DeepEqual(d.Message, m) || !d.Time.Equal(time.UnixMilli(1700000000000)) {
			t.Fatalf("got %+v", d)
		}
	})
}

func FuzzMetadataNeverStopsADelivery(f *testing.F) {
	for _, seed := range []string{"null", `{"a":"b"}`, `{"a":1}`, `{"a":"b",`, `[1,2]`, `{{{{`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, object string) {
		var d binder.Delivery
		if readEntry(&d, goredis.XMessage{Values: map[string]any{"data": "body", "metadata": object}}); string(d.Body) != "body" {
			t.Errorf("got %+v", d)
		}
	})
}

func TestSettings(t *testing.T) {
	s, err := parseSettings(map[string]string{"redisHost": "a, b:7000", "redisPort": "7000", "redisType": "cluster", "processingTimeout": "1500", "readTimeout": "-1"})
	if got := fmt.Sprint(s.client.Addrs, s.client.IsClusterMode, s.lease, s.reclaimEvery, s.client.ReadTimeout); err != nil || got != "[a:7000 b:7000] true 1.5s 15s -1ns" {
		t.Errorf("got %s, %v", got, err)
	}
	for want, metadata := range map[string]map[string]string{
		"redisHost is missing":          {},
		"not a URL":                     {"redisHost": "redis://user:hunter2@host"},
		"but redisPort is 2":            {"redisHost": "a:1", "redisPort": "2"},
		"needs redisType cluster":       {"redisHost": "a,b"},
		"sentinelMasterName is missing": {"redisHost": "a,b", "failover": "true"},
		"useEntraID needs":              {"redisHost": "a", "useEntraID": "true"},
		`queueDepth is "-1"`:            {"redisHost": "a", "queueDepth": "-1"},
		"must be given together":        {"redisHost": "a", "enableTLS": "true", "clientKey": "hunter2"},
	} {
		if _, err := parseSettings(metadata); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v gave %v, want %q", metadata, err, want)
		}
	}
}
