package stream_test

import (
	"reflect"
	"testing"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/stream"
)

const everySetting = `
binder:
  type: pubsub.redis
  connectTimeout: 2s
  metadata:
    redisHost: ${TEST_HOST:-unused}:${TEST_UNSET:-6379}
    redisPassword: ${TEST_PASSWORD}
    redisDB: 007
    literal: a$b$${c}
drainTimeout: 1m
producers:
  payments: {destination: paid, contentType: text/plain, group: ledgers}
consumers:
  billing: &billing
    destination: orders
    group: billing
    contentType: application/xml
    concurrency: 8
    ordered: yes
    tags: [vip, 1.10]
    backoff: {initial: 100ms, max: 1h}
    deadLetter: dead
    maxAttempts: 3
    metadata: {queueName: q}
  audit: {<<: *billing, group: audit}
`

func TestParseReadsEverySetting(t *testing.T) {
	t.Setenv("TEST_HOST", "cache")
	t.Setenv("TEST_PASSWORD", "${TEST_HOST}\n: #")
	billing := stream.ConsumerConfig{
		Destination: "orders", Group: "billing", ContentType: "application/xml", Concurrency: 8, Ordered: true, Tags: []string{"vip", "1.10"},
		Backoff: binder.Backoff{Initial: 100 * time.Millisecond, Max: time.Hour}, DeadLetter: "dead", MaxAttempts: 3, Metadata: map[string]string{"queueName": "q"},
	}
	audit := billing
	audit.Group = "audit"
	want := stream.Config{
		Binder: stream.BinderConfig{Type: "pubsub.redis", ConnectTimeout: 2 * time.Second, Metadata: map[string]string{
			"redisHost": "cache:6379", "redisPassword": "${TEST_HOST}\n: #", "redisDB": "007", "literal": "a$b${c}",
		}},
		DrainTimeout: time.Minute,
		Producers:    map[string]stream.ProducerConfig{"payments": {Destination: "paid", ContentType: "text/plain", Group: "ledgers"}},
		Consumers:    map[string]stream.ConsumerConfig{"billing": billing, "audit": audit},
	}
	if got, err := stream.Parse("app.yaml", []byte(everySetting)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestParseNamesEachMistake(t *testing.T) {
	for yaml, want := range map[string]string{
		"# nothing":                          "app.yaml is empty",
		"binder: {}\n---\nproducers: {}":     "a second YAML document",
		"bindings: {}":                       "app.yaml:1: bindings: is not known here; the keys are binder, producers",
		"binder: {typ: a}":                   "binder.typ: is not known",
		"binder: pubsub.redis":               "binder: expected fields",
		"binder: {metadata: {a: '${NOPE}'}}": "binder.metadata.a: the environment variable NOPE is not set",
		"binder: {metadata: {a: '${A:b}'}}":  "write ${NAME} or ${NAME:-default}",
		"producers:\n  a:":                   "app.yaml:2: producers.a: destination is missing",
		"producers: {a: {topic: b}}":         "producers.a.topic: is not known",
		"consumers: {a: {destination: b}}":   "consumers.a: group is missing",
		"drainTimeout: 30":                   `"30" is not a time above zero`,
		bindings("group: again"):             `"group" already defined`,
		bindings("max-attempts: 3"):          "app.yaml:5: consumers.billing.max-attempts: is not known",
		bindings("maxAttempts: 3"):           "maxAttempts needs a deadLetter",
		bindings("concurrency: 0"):           "concurrency: must be at least 1",
		bindings("deadLetter: orders"):       "the consumer's own destination",
		bindings("backoff: {initial: 2m}"):   "above backoff.max, which is 1m0s",
		bindings("backoff: {factor: 2}"):     "backoff.factor: is not known",
		bindings("ordered: maybe"):           "is not true or false",
		bindings("tags: vip"):                "tags: expected a list",
		bindings("tags: ['*']"):              `"*" is not a tag`,
		bindings("tags: [a || b]"):           `"a || b" is not a tag`,
	} {
		_, err := stream.Parse("app.yaml", []byte(yaml))
		expectError(t, err, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everySetting)
	f.Add(relay)
	f.Fuzz(func(t *testing.T, yaml string) {
		config, err := stream.Parse("app.yaml", []byte(yaml))
		for name, c := range config.Consumers {
			if err != nil || c.Destination == "" || c.Group == "" || c.MaxAttempts > 0 && c.DeadLetter == "" {
				t.Errorf("%s is %+v, with the error %v", name, c, err)
			}
		}
	})
}
