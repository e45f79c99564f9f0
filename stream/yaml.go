package stream

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/yamlfile"
)

// Load reads a [Config] from a YAML file. It refuses a key that it does not know. In
// metadata, ${NAME} and ${NAME:-default} stand for an environment variable, and $${
// for ${.
func Load(path string) (Config, error) {
	text, err := yamlfile.ReadFile(path)
	if err != nil {
		return Config{}, err
	}
	return Parse(path, text)
}

// Parse is [Load] for a file's content, such as one that is embedded. Errors call it name.
func Parse(name string, text []byte) (Config, error) {
	documents, err := yamlfile.Parse(name, text)
	switch {
	case err != nil:
		return Config{}, err
	case len(documents) == 0:
		return Config{}, fmt.Errorf("%s is empty", name)
	case len(documents) > 1:
		return Config{}, documents[1].At().Errorf("a second YAML document starts here: keep all bindings in one")
	}
	root := documents[0]
	allow(root, "binder", "producers", "consumers", "drainTimeout")
	c := Config{
		Binder:       readBinder(root.Field("binder")),
		Producers:    readEach(root.Field("producers"), readProducer),
		Consumers:    readEach(root.Field("consumers"), readConsumer),
		DrainTimeout: readDuration(root.Field("drainTimeout")),
	}
	root.Decode(new(any)) // This refuses a key that is repeated, at any depth.
	if err := root.Err(); err != nil {
		return Config{}, err
	}
	return c, nil
}

func allow(n yamlfile.Node, keys ...string) {
	for _, unknown := range n.Others(keys...) {
		unknown.Fail("is not known here; the keys are %s", strings.Join(keys, ", "))
	}
}

func readBinder(n yamlfile.Node) BinderConfig {
	allow(n, "type", "metadata", "connectTimeout")
	return BinderConfig{Type: n.Field("type").Text(), Metadata: readMetadata(n.Field("metadata")), ConnectTimeout: readDuration(n.Field("connectTimeout"))}
}

func readEach[C interface{ check() error }](n yamlfile.Node, read func(yamlfile.Node) C) map[string]C {
	configs := make(map[string]C)
	for _, m := range n.Members() {
		configs[m.Name] = read(m.Node)
		if err := configs[m.Name].check(); err != nil {
			m.Fail("%v", err)
		}
	}
	return configs
}

func readProducer(n yamlfile.Node) ProducerConfig {
	allow(n, "destination", "contentType", "group")
	return ProducerConfig{Destination: n.Field("destination").Text(), ContentType: n.Field("contentType").Text(), Group: n.Field("group").Text()}
}

func readConsumer(n yamlfile.Node) ConsumerConfig {
	allow(n, "destination", "group", "contentType", "concurrency", "ordered", "tags", "backoff", "deadLetter", "maxAttempts", "metadata")
	backoff := n.Field("backoff")
	allow(backoff, "initial", "max")
	return ConsumerConfig{
		Destination: n.Field("destination").Text(),
		Group:       n.Field("group").Text(),
		ContentType: n.Field("contentType").Text(),
		Concurrency: readCount(n.Field("concurrency")),
		Ordered:     n.Field("ordered").Bool(),
		Tags:        n.Field("tags").Texts(),
		Backoff:     binder.Backoff{Initial: readDuration(backoff.Field("initial")), Max: readDuration(backoff.Field("max"))},
		DeadLetter:  n.Field("deadLetter").Text(),
		MaxAttempts: readCount(n.Field("maxAttempts")),
		Metadata:    readMetadata(n.Field("metadata")),
	}
}

// readCount and readDuration refuse a zero, which would quietly mean the default.
func readCount(n yamlfile.Node) int {
	count := n.Int(0)
	if n.Exists() && count < 1 {
		n.Fail("must be at least 1")
	}
	return count
}

func readDuration(n yamlfile.Node) time.Duration {
	d, err := time.ParseDuration(n.Text())
	if n.Exists() && (err != nil || d <= 0) {
		n.Fail("%q is not a time above zero, such as 500ms, 30s or 5m", n.Text())
	}
	return d
}

// placeholder matches $${, a variable with any default, or else a stray ${.
var placeholder = regexp.MustCompile(`\$\$\{|\$\{(\w+)(:-[^}]*)?\}|\$\{`)

func readMetadata(n yamlfile.Node) map[string]string {
	metadata := n.TextMap()
	for _, m := range n.Members() {
		metadata[m.Name] = placeholder.ReplaceAllStringFunc(m.Text(), func(text string) string {
			parts := placeholder.FindStringSubmatch(text)
			fallback, hasFallback := strings.CutPrefix(parts[2], ":-")
			switch value, isSet := os.LookupEnv(parts[1]); {
			case text == "$${":
				return "${"
			case parts[1] == "":
				m.Fail("write ${NAME} or ${NAME:-default} for an environment variable, or $${ for ${ itself")
			case hasFallback && value == "":
				return fallback
			case isSet:
				return value
			default:
				m.Fail("the environment variable %s is not set", parts[1])
			}
			return ""
		})
	}
	return metadata
}
