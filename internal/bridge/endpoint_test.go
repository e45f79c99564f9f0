package bridge

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAddressesBecomeComponents(t *testing.T) {
	for text, want := range map[string]Endpoint{
		"tribus://[::1]:8222/":                   {"pubsub.tribus", map[string]string{"address": "[::1]:8222"}},
		"rocketmq://ak:s%40k@a:9876,b:9876":      {"pubsub.rocketmq", map[string]string{"nameServer": "a:9876,b:9876", "accessKey": "ak", "secretKey": "s@k"}},
		"nats://u:p@a:4222?domain=hub":           {"pubsub.jetstream", map[string]string{"natsURL": "nats://u:p@a:4222", "domain": "hub"}},
		"redis://:p@a:6379?redisDB=2":            {"pubsub.redis", map[string]string{"redisHost": "a:6379", "redisUsername": "", "redisPassword": "p", "redisDB": "2"}},
		"kafka://a:9092?AUTHTYPE=mtls":           {"pubsub.kafka", map[string]string{"brokers": "a:9092", "AUTHTYPE": "mtls"}},
		"kafka://u:p@a:9092":                     {"pubsub.kafka", map[string]string{"brokers": "a:9092", "authType": "password", "saslUsername": "u", "saslPassword": "p"}},
		"amqps://a/vhost?deletedWhenUnused=true": {"pubsub.rabbitmq", map[string]string{"connectionString": "amqps://a/vhost", "deletedWhenUnused": "true"}},
	} {
		if got, err := ParseEndpoint(text, ""); err != nil || !got.same(want) {
			t.Errorf("%s is %v, %v", text, got, err)
		}
	}
}

func TestBadAddressesAreNotQuoted(t *testing.T) {
	for _, text := range []string{"ftp://u:secret@a", "redis://u:secret%zz@a:1", "redis://u:secret@a:1/3", "redis://u:secret@a:1?%", "redis://u:secret?x@a:1", "redis://", "u:secret@a:1"} {
		if _, err := ParseEndpoint(text, ""); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestSourceQueueOutlastsTheRelay(t *testing.T) {
	e := Endpoint{"pubsub.rabbitmq", map[string]string{"hostname": "a", "deletedWhenUnused": "true"}}
	if got := sourceMetadata(e, "b"); !maps.Equal(got, map[string]string{"hostname": "a", "consumerID": "b"}) {
		t.Errorf("got %v", got)
	}
}

func TestComponentFileIsReadWithItsSecretsAndScopes(t *testing.T) {
	t.Setenv("NAMESPACE", "")
	t.Setenv("BROKER_PASSWORD", "hunter2")
	dir := t.TempDir()
	const head = "apiVersion: dapr.io/v1alpha1\nkind: Component\n"
	for name, text := range map[string]string{
		"store.yaml": "metadata: {name: env}\nspec: {type: secretstores.local.env, version: v1}\n",
		"other.yaml": "metadata: {name: other}\nspec: {type: pubsub.kafka, version: v1}\n",
		"redis.yaml": "metadata: {name: orders}\nscopes: [billing]\nauth: {secretStore: env}\n" +
			"spec: {type: pubsub.redis, version: v1, metadata: [{name: redisPassword, secretKeyRef: {name: BROKER_PASSWORD}}]}\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(head+text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(dir, "redis.yaml")
	if got, err := ParseEndpoint(path, "billing"); err != nil || got.Type != "pubsub.redis" || !maps.Equal(got.Metadata, map[string]string{"redisPassword": "hunter2"}) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := ParseEndpoint(path, DefaultName); err == nil || !strings.Contains(err.Error(), "--app-id") {
		t.Errorf("got %v", err)
	}
}

func FuzzMark(f *testing.F) {
	f.Add(mark{"tribus-bridge orders/broker a/3", 1 << 40, 1e12}.String())
	f.Add("-1 2 x")
	f.Fuzz(func(t *testing.T, text string) {
		if m := parseMark(text); m.position < 0 || m.position+1 < 0 || parseMark(m.String()) != m {
			t.Errorf("%q is %+v", text, m)
		}
	})
}
