package nats

import (
	"bytes"
	"slices"
)

// A domainPrefix begins the subjects by which clients address this server's
// JetStream domain. It is empty if there is no domain.
type domainPrefix []byte

func prefixOfDomain(domain string) domainPrefix {
	if domain == "" {
		return nil
	}
	return domainPrefix("$JS." + domain + ".API.")
}

// resolve returns the plain subject that a published one stands for. As in
// nats-server, that is the one which subscribers and streams see.
func (p domainPrefix) resolve(subject []byte) []byte {
	rest, ok := bytes.CutPrefix(subject, p)
	if !ok {
		return subject
	}
	switch area, _, _ := bytes.Cut(rest, []byte{'.'}); string(area) {
	case "$KV", "$OBJ":
		return rest
	case "INFO", "STREAM", "CONSUMER", "DIRECT", "META", "SERVER", "ACCOUNT":
		return slices.Concat([]byte("$JS.API."), rest)
	}
	return subject
}
