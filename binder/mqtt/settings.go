package mqtt

import (
	"crypto/tls"
	"net"
	"net/url"

	"example.com/tribus/binder/metadata"
)

// settings are what a component's metadata says.
type settings struct {
	broker               *url.URL
	tls                  *tls.Config
	clientID             string
	qos                  byte
	retain, cleanSession bool
}

type scheme struct {
	client, port string
	encrypted    bool
}

var (
	plain, secure = scheme{"tcp", "1883", false}, scheme{"ssl", "8883", true}
	schemes       = map[string]scheme{
		"tcp": plain, "mqtt": plain, "ssl": secure, "tls": secure, "mqtts": secure, "tcps": secure, "mqtt+ssl": secure,
		"ws": {"ws", "80", false}, "wss": {"wss", "443", true},
	}
)

func parseSettings(values map[string]string) (*settings, error) {
	r := metadata.NewReader(values)
	s := &settings{
		tls: r.TLS("caCert", "clientCert", "clientKey"), clientID: r.Text("consumerID"), qos: byte(r.IntBetween("qos", 1, 0, 2)),
		retain: r.Bool("retain", false), cleanSession: r.Bool("cleanSession", false),
	}
	if s.qos == 0 {
		r.Unsupported("qos 0", "has no acknowledgements, so messages would be lost unnoticed; use 1")
	}
	if s.clientID != "" && !isPlainText(s.clientID) {
		r.Failf("consumerID cannot be an MQTT client id")
	}
	if address := r.Required("url"); address != "" {
		s.readURL(r, address)
	}
	return s, r.Err()
}

func (s *settings) readURL(r *metadata.Reader, address string) {
	broker, err := url.Parse(address)
	if err != nil || broker.Hostname() == "" || schemes[broker.Scheme] == (scheme{}) {
		// The parser's error quotes the URL or a part of it, which may be a password.
		r.Failf("url is not a tcp://, ssl://, ws:// or wss:// URL; a password in it must be percent-encoded")
		return
	}
	kind := schemes[broker.Scheme]
	if broker.Scheme = kind.client; broker.Port() == "" {
		broker.Host = net.JoinHostPort(broker.Hostname(), kind.port)
	}
	if !kind.encrypted && (s.tls.RootCAs != nil || s.tls.Certificates != nil) {
		r.Failf("caCert and clientCert need an ssl:// or wss:// url, as this one is not encrypted")
	}
	s.broker, s.tls.ServerName = broker, broker.Hostname()
}
