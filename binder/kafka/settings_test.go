package kafka

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"example.com/tribus/binder"
)

func parseWith(metadata map[string]string) (*settings, error) {
	all := map[string]string{"brokers": "127.0.0.1:1", "authType": "none"}
	maps.Copy(all, metadata)
	return parseSettings(all)
}

func TestMistakesAreNamed(t *testing.T) {
	for want, metadata := range map[string]map[string]string{
		"brokers is missing":                {"brokers": ""},
		"authType is missing":               {"authType": ""},
		"saslUsername is missing":           {"authType": "", "authRequired": "true", "saslPassword": "hunter2"},
		`saslMechanism is "SCRAM-SHA-512"`:  {"authType": "password", "saslUsername": "u", "saslPassword": "hunter2", "saslMechanism": "SCRAM-SHA-512"},
		"mtls cannot go with disableTls":    {"authType": "mtls", "disableTls": "true"},
		"caCert is missing":                 {"authType": "certificate"},
		"oidcExtensions is not":             {"authType": "oidc", "oidcExtensions": "hunter2"},
		"authType awsiam is not built in":   {"authType": "awsiam"},
		"schemaRegistryURL needs":           {"schemaRegistryURL": "http://hunter2@registry"},
		"producerRequiredAcks none would":   {"producerRequiredAcks": "none"},
		"consumeRetryEnabled false would":   {"consumeRetryEnabled": "false"},
		"backOffMaxRetries would":           {"backOffMaxRetries": "3"},
		"backOffMultiplier cannot":          {"backOffPolicy": "exponential", "backOffMultiplier": "3"},
		`initialOffset is "earliest"`:       {"initialOffset": "earliest"},
		"which is not a regular expression": {"excludeHeaderMetaRegex": "("},
	} {
		if _, err := parseWith(metadata); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v gave %v, want %q", metadata, err, want)
		}
	}
	for _, key := range []string{"topicsPattern", "valueSchemaType"} {
		if _, err := new(settings).parseSubscription(map[string]string{key: "Avro"}); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), key) {
			t.Errorf("%s gave %v", key, err)
		}
	}
}

func TestHeadersAreAsDaprHasThem(t *testing.T) {
	s, err := parseWith(map[string]string{"escapeHeaders": "true", "excludeHeaderMetaRegex": "^private"})
	if err != nil {
		t.Fatal(err)
	}
	r, err := s.newRecord("orders", &binder.Message{Headers: []binder.Header{
		{Name: "__key", Value: "a b"}, {Name: "__offset", Value: "stale"}, {Name: "privateNote", Value: "x"}, {Name: "partitionNumber", Value: "3"}, {Name: "h", Value: "å"},
	}})
	if err != nil || r.Value == nil {
		t.Fatalf("got %+v, %v", r, err)
	}
	r.Offset, r.Timestamp = 41, time.UnixMilli(5)
	var d binder.Delivery
	s.readRecord(&d, r)
	want := "3-41-5 a b [{partitionNumber 3} {h %C3%A5} {__key a+b} {__topic orders} {__partition 3} {__offset 41} {__timestamp 5}]\n"
	if got := fmt.Sprintln(d.ID, d.Key, d.Headers); got != want {
		t.Errorf("got %swant %s", got, want)
	}

	d.Moved = true
	if letter, err := s.newRecord("dead", &d.Message); err != nil || letter.Partition != anyPartition {
		t.Errorf("a dead letter is %+v, %v", letter, err)
	}
}
