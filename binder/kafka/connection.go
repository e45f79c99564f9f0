package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"example.com/tribus/binder/metadata"
)

// connectionOptions reads how to reach a broker, and who to be there.
func connectionOptions(r *metadata.Reader) []kgo.Opt {
	auth, encrypted := authType(r), !r.Bool("disableTls", false)
	var config *tls.Config
	if auth != "none" {
		config = r.TLS("caCert", "clientCert", "clientKey")
		config.InsecureSkipVerify = r.Bool("skipVerify", false)
	}

	var options []kgo.Opt
	switch auth {
	case "none":
		encrypted = false // As in Dapr.
	case "certificate":
		r.Required("caCert")
	case "mtls":
		if r.Required("clientCert"); !encrypted {
			r.Failf("authType mtls cannot go with disableTls")
		}
	case "password":
		options = append(options, kgo.SASL(passwordMechanism(r)))
	case "oidc":
		options = append(options, kgo.SASL(oidcMechanism(r)))
	default:
		r.Unsupported("authType "+auth, "is not built in; use password, mtls or oidc")
	}

	dialer := &net.Dialer{Timeout: seconds(r, "dialTimeout", 30*time.Second), KeepAlive: seconds(r, "clientConnectionKeepAliveInterval", 0)}
	if encrypted {
		return append(options, kgo.Dialer((&tls.Dialer{NetDialer: dialer, Config: config}).DialContext))
	}
	return append(options, kgo.Dialer(dialer.DialContext))
}

func authType(r *metadata.Reader) string {
	if r.Text("authType") != "" || r.Text("authRequired") == "" {
		r.Required("authType")
		return r.Choice("authType", "none", "certificate", "mtls", "password", "oidc", "oidc_private_key_jwt", "awsiam")
	}
	// Dapr still obeys this older key.
	switch {
	case !r.Bool("authRequired", false):
		return "none"
	case r.Text("saslPassword") != "":
		return "password"
	}
	return "mtls"
}

func passwordMechanism(r *metadata.Reader) sasl.Mechanism {
	user, password := r.Required("saslUsername"), r.Required("saslPassword")
	// Dapr takes a name that it does not know for PLAIN, which gives the password away.
	switch r.Choice("saslMechanism", "PLAINTEXT", "PLAIN", "SHA-256", "SHA-512") {
	case "SHA-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	case "SHA-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	}
	return plain.Auth{User: user, Pass: password}.AsMechanism()
}

// oidcMechanism presents a token from the client credentials grant, which is kept until it expires.
func oidcMechanism(r *metadata.Reader) sasl.Mechanism {
	grant := clientcredentials.Config{
		TokenURL: r.Required("oidcTokenEndpoint"), ClientID: r.Required("oidcClientID"), ClientSecret: r.Required("oidcClientSecret"),
		Scopes: r.List("oidcScopes"),
	}
	if len(grant.Scopes) == 0 {
		grant.Scopes = []string{"openid"}
	}
	var extensions map[string]string
	if json.Unmarshal([]byte(cmp.Or(r.Text("oidcExtensions"), "{}")), &extensions) != nil {
		r.Failf("oidcExtensions is not a JSON object of strings")
	}

	// The endpoint may have a public certificate though the brokers do not.
	trust := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: r.Bool("skipVerify", false)}
	if authority := r.Text("caCert"); authority != "" {
		system, _ := x509.SystemCertPool()
		trust.RootCAs = cmp.Or(system, x509.NewCertPool())
		trust.RootCAs.AppendCertsFromPEM([]byte(authority))
	}
	client := &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
	tokens := grant.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, client))
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		token, err := tokens.Token()
		if err != nil {
			return oauth.Auth{}, err
		}
		return oauth.Auth{Token: token.AccessToken, Extensions: extensions}, nil
	})
}
