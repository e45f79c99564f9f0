package rocketmqclient

import (
	"crypto/tls"
	"net"
	"strings"

	"example.com/tribus/binder/metadata"
)

// Config says where the NameServers are, and how to talk to them and their brokers.
type Config struct {
	NameServers []string
	// TLS is nil for plain text.
	TLS                                 *tls.Config
	AccessKey, SecretKey, SecurityToken string
}

// ReadConfig reads the metadata of a pubsub.rocketmq component. Its mistakes go to r.
func ReadConfig(r *metadata.Reader) Config {
	c := Config{SecurityToken: r.Text("securityToken")}
	c.AccessKey, c.SecretKey = r.Pair("accessKey", "secretKey")
	r.Refuse("list the NameServers in nameServer", "nameServerDomain")
	for address := range strings.FieldsFuncSeq(r.Required("nameServer"), func(c rune) bool { return c == ',' || c == ';' || c == ' ' }) {
		// That prefix is how Dapr's users get a host name past the Go client.
		address = strings.TrimPrefix(strings.TrimPrefix(address, "http://"), "https://")
		if _, _, err := net.SplitHostPort(address); err != nil {
			r.Failf("nameServer has an entry that is not host:port")
		}
		c.NameServers = append(c.NameServers, address)
	}
	if r.Bool("enableTLS", false) {
		if c.TLS = r.TLS("caCert", "clientCert", "clientKey"); c.TLS != nil {
			c.TLS.InsecureSkipVerify = r.Bool("skipVerify", false)
		}
	} else if r.Text("caCert", "clientCert") != "" {
		r.Failf("certificates are given, but enableTLS is not true")
	}
	return c
}
