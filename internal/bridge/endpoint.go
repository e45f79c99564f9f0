package bridge

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/tribus/internal/door/dapr/resource"
)

// The component types that a bridge treats in a way of their own.
const (
	typeRocketMQ  = "pubsub.rocketmq"
	typeJetStream = "pubsub.jetstream"
	typeRedis     = "pubsub.redis"
	typeMemory    = "pubsub.in-memory"
)

// An Endpoint is a broker, as a Dapr component names it.
type Endpoint struct {
	Type     string
	Metadata map[string]string
}

func (e Endpoint) same(other Endpoint) bool {
	return e.Type == other.Type && maps.Equal(e.Metadata, other.Metadata)
}

// A scheme says how an address becomes a component.
type scheme struct {
	componentType string
	// addressKey takes the hosts. Unless there is a passwordKey, it takes them as a URL with the credentials.
	addressKey, userKey, passwordKey string
}

var (
	jetStreamScheme = scheme{componentType: typeJetStream, addressKey: "natsURL"}
	mqttScheme      = scheme{componentType: "pubsub.mqtt3", addressKey: "url"}
	rabbitMQScheme  = scheme{componentType: "pubsub.rabbitmq", addressKey: "connectionString"}

	schemes = map[string]scheme{
		"tribus":   {componentType: "pubsub.tribus", addressKey: "address", userKey: "user", passwordKey: "password"},
		"rocketmq": {componentType: typeRocketMQ, addressKey: "nameServer", userKey: "accessKey", passwordKey: "secretKey"},
		"redis":    {componentType: typeRedis, addressKey: "redisHost", userKey: "redisUsername", passwordKey: "redisPassword"},
		"kafka":    {componentType: "pubsub.kafka", addressKey: "brokers", userKey: "saslUsername", passwordKey: "saslPassword"},
		"nats":     jetStreamScheme, "amqp": rabbitMQScheme, "amqps": rabbitMQScheme, "mqtt": mqttScheme, "mqtts": mqttScheme,
	}
)

// ParseEndpoint reads an address such as "redis://:password@host:6379?redisDB=2", or
// else the component file at a path, as the app with the given id would see it. Its
// errors do not quote an address, which may hold a password.
func ParseEndpoint(text, appID string) (Endpoint, error) {
	name, rest, isAddress := strings.Cut(text, "://")
	if !isAddress {
		return readComponent(text, appID)
	}
	s, known := schemes[name]
	if !known {
		return Endpoint{}, fmt.Errorf("an address starts with one of %s, and then ://", strings.Join(slices.Sorted(maps.Keys(schemes)), ", "))
	}
	address, rawQuery, _ := strings.Cut(rest, "?")
	query, err := url.ParseQuery(rawQuery)
	// After a ? in a password, the start of that would pass for a host, and be quoted in errors.
	if err != nil || address == "" || strings.Contains(rawQuery, "@") {
		return Endpoint{}, errMalformedAddress
	}
	e := Endpoint{Type: s.componentType, Metadata: map[string]string{s.addressKey: name + "://" + address}}
	if s.passwordKey != "" {
		err = s.splitCredentials(address, e.Metadata)
	}
	if name == "kafka" && e.Metadata[s.userKey] != "" {
		e.Metadata["authType"] = "password"
	} else if name == "kafka" {
		e.Metadata["authType"] = "none"
	}
	for key := range query {
		maps.DeleteFunc(e.Metadata, func(other, _ string) bool { return strings.EqualFold(key, other) })
		e.Metadata[key] = query.Get(key)
	}
	return e, err
}

var errMalformedAddress = errors.New("an address is SCHEME://[USER:PASSWORD@]HOST:PORT[,HOST:PORT][?KEY=VALUE&...], with other characters percent-encoded")

func (s scheme) splitCredentials(address string, metadata map[string]string) error {
	at := strings.LastIndex(address, "@")
	if metadata[s.addressKey] = strings.TrimSuffix(address[at+1:], "/"); strings.Contains(metadata[s.addressKey], "/") {
		return errMalformedAddress
	}
	if at < 0 {
		return nil
	}
	user, password, _ := strings.Cut(address[:at], ":")
	var userErr, passwordErr error
	metadata[s.userKey], userErr = url.PathUnescape(user)
	metadata[s.passwordKey], passwordErr = url.PathUnescape(password)
	if userErr != nil || passwordErr != nil {
		return errMalformedAddress
	}
	return nil
}

// readComponent reads the file's whole folder, where its secret store may be.
func readComponent(path, appID string) (Endpoint, error) {
	file, err := os.Stat(path)
	if err != nil || file.IsDir() {
		return Endpoint{}, errors.New("it is neither a component file nor an address such as nats://127.0.0.1:4222")
	}
	set, err := resource.Load(resource.App{ID: appID, Namespace: os.Getenv("NAMESPACE")}, filepath.Dir(path))
	if err != nil {
		return Endpoint{}, err
	}
	found := slices.DeleteFunc(set.Components, func(c resource.Component) bool {
		other, err := os.Stat(c.At.File)
		return err != nil || !os.SameFile(file, other)
	})
	switch {
	case len(found) == 0:
		return Endpoint{}, fmt.Errorf("%s has no pub/sub component for the app %s; if it has scopes, name one of them with --app-id", path, appID)
	case len(found) > 1:
		return Endpoint{}, fmt.Errorf("%s has %d pub/sub components; put the one to use in a file of its own", path, len(found))
	case found[0].Type == typeMemory:
		return Endpoint{}, fmt.Errorf("%s is %s, which only its own sidecar can reach", path, typeMemory)
	case found[0].TopicPrefix != "":
		return Endpoint{}, fmt.Errorf("%s uses {namespace}, which puts %q before each topic; use an address, and name the topics in full", path, found[0].TopicPrefix)
	}
	return Endpoint{Type: strings.ToLower(found[0].Type), Metadata: found[0].Metadata.Map()}, nil
}
