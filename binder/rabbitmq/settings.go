package rabbitmq

import (
	"cmp"
	"crypto/tls"
	"math"
	"net/url"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tribus/binder/metadata"
)

// settings are what a component's metadata says.
type settings struct {
	url           string
	tls           *tls.Config
	saslExternal  bool
	clientName    string
	heartbeat     time.Duration
	reconnectWait time.Duration

	exchangeKind        string
	durable, autoDelete bool
	// adapts is set if the user has not chosen autoDelete either way. What is new then
	// lasts, and what Dapr has made with its own default is joined as it is.
	adapts      bool
	limits      amqp.Table // arguments of every queue
	deadLetters bool

	deliveryMode uint8
	ttl          time.Duration

	prefetch       int
	single         bool
	requeue        bool
	showProperties bool
}

func parseSettings(values map[string]string) (*settings, error) {
	r := metadata.NewReader(values)
	s := &settings{
		tls:           r.TLS("caCert", "clientCert", "clientKey"),
		saslExternal:  r.Bool("saslExternal", false),
		clientName:    r.Text("clientName"),
		heartbeat:     r.Duration("heartBeat", 10*time.Second, time.Second),
		reconnectWait: r.Duration("reconnectWaitSeconds", 3*time.Second, time.Second),

		exchangeKind: r.Choice("exchangeKind", amqp.ExchangeFanout, amqp.ExchangeTopic, amqp.ExchangeDirect, amqp.ExchangeHeaders),
		durable:      r.Bool("durable", true),
		autoDelete:   r.Bool("deletedWhenUnused", false),
		adapts:       strings.TrimSpace(r.Text("deletedWhenUnused")) == "",
		limits:       readLimits(r),
		deadLetters:  r.Bool("enableDeadLetter", false),

		deliveryMode: cmp.Or(uint8(r.IntBetween("deliveryMode", 0, 0, 2)), amqp.Persistent),
		ttl:          min(cmp.Or(r.Duration("ttl", 0, time.Second), r.Duration("ttlInSeconds", 0, time.Second)), maxTTL),

		prefetch:       r.IntBetween("prefetchCount", 0, 0, math.MaxUint16),
		single:         r.Choice("concurrency", "parallel", "single") == "single",
		requeue:        r.Bool("requeueInFailure", false),
		showProperties: r.Bool("publishMessagePropertiesToMetadata", false),
	}
	var encrypted bool
	s.url, encrypted = readURL(r)
	if !encrypted && (s.tls.RootCAs != nil || s.tls.Certificates != nil) {
		r.Failf("caCert and clientCert need the protocol amqps, as amqp is not encrypted")
	}
	if s.saslExternal && s.tls.Certificates == nil {
		r.Failf("saslExternal needs clientCert and clientKey")
	}
	if r.Bool("autoAck", false) {
		r.Unsupported("autoAck", "would acknowledge messages that no handler has finished")
	}
	return s, r.Err()
}

func readURL(r *metadata.Reader) (address string, encrypted bool) {
	protocol := r.Choice("protocol", "amqp", "amqps")
	if address = r.Text("connectionString", "host"); address == "" {
		parts := url.URL{Scheme: protocol, Host: cmp.Or(r.Text("hostname"), "localhost")}
		switch user, password := r.Text("username"), r.Text("password"); {
		case user != "" && password != "":
			parts.User = url.UserPassword(user, password)
		case user != "":
			parts.User = url.User(user)
		}
		address = parts.String()
	}
	uri, err := amqp.ParseURI(address)
	if err != nil {
		// The parser's error quotes the URL or a part of it, which may be a password.
		r.Failf("connectionString, or else hostname, makes no amqp:// or amqps:// URL; a password in it must be percent-encoded")
	} else if r.Text("protocol") != "" && protocol != uri.Scheme {
		r.Failf("protocol is %s, but connectionString has %s", protocol, uri.Scheme)
	}
	return address, uri.Scheme == "amqps"
}

// readLimits reads the keys that a component and a subscription both have.
func readLimits(r *metadata.Reader) amqp.Table {
	limits := make(amqp.Table)
	for key, argument := range map[string]string{"maxLen": amqp.QueueMaxLenArg, "maxLenBytes": amqp.QueueMaxLenBytesArg} {
		if n := r.Int(key, 0); n > 0 {
			limits[argument] = int64(n)
		}
	}
	return limits
}
