//go:build interop

package binders

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"example.com/tribus/binder/bindertest"
)

// startJetStream takes more of the server's configuration, and what a client then needs.
func startJetStream(t *testing.T, config string, access ...nats.Option) broker {
	const lease = 2 * time.Second
	dir, port := t.TempDir(), freePort(t)
	file := writeFile(t, dir, "nats.conf", fmt.Sprintf("listen: %q\njetstream {store_dir: %q}\n%s", loopback(port), dir, config))
	return broker{
		Type: "pubsub.jetstream",
		// Unlike ackWait, backOff shortens the lease and leaves the delay after a failure alone.
		Metadata: map[string]string{"natsURL": loopback(port), "concurrency": "parallel", "backOff": lease.String()},
		Server:   startServer(t, func() *exec.Cmd { return exec.Command(tool(t, "../../.tools/bin/nats-server"), "-c", file) }, listening(port)),
		Subject:  bindertest.Subject{Lease: lease, CountsHandBacks: true, AddedHeaders: []string{"Topic"}},
		Prepare: func(t *testing.T, subjects []string) {
			conn, err := nats.Connect(loopback(port), append(access, nats.Timeout(time.Minute))...)
			must(t, err)
			defer conn.Close()
			api, err := js.New(conn)
			must(t, err)
			_, err = api.CreateStream(t.Context(), js.StreamConfig{Name: strings.ToUpper(subjects[0]), Subjects: subjects})
			must(t, err)
		},
	}
}

func TestJetStream(t *testing.T) {
	t.Parallel()
	conform(t, startJetStream(t, ""))
}

func TestJetStreamWithTLSAndToken(t *testing.T) {
	t.Parallel()
	authority := newAuthority(t)
	own, client := authority.issue(t, "server"), authority.issue(t, "client")
	config := fmt.Sprintf("authorization {token: right}\ntls {cert_file: %q, key_file: %q, ca_file: %q, verify: true}", own.CertFile, own.KeyFile, authority.CertFile)
	b := startJetStream(t, config, nats.Token("right"), nats.RootCAs(authority.CertFile), nats.ClientCert(client.CertFile, client.KeyFile)).
		with("token", "right", "caCert", authority.Cert)
	byFiles := b.with("tls_client_cert", client.CertFile, "tls_client_key", client.KeyFile)
	expectExchange(t, byFiles)
	expectExchange(t, b.with("clientCert", client.Cert, "clientKey", client.Key))
	expectRefusal(t, byFiles.with("caCert", newAuthority(t).Cert), "certificate")
	expectRefusal(t, byFiles.with("token", wrongSecret), "Authorization Violation")
}

// A natsKey is an operator, an account or a user.
type natsKey struct {
	nkeys.KeyPair
	public, seed string
}

func newNATSKey(t *testing.T, kind nkeys.PrefixByte) natsKey {
	pair, err := nkeys.CreatePair(kind)
	must(t, err)
	public, err := pair.PublicKey()
	must(t, err)
	seed, err := pair.Seed()
	must(t, err)
	return natsKey{pair, public, string(seed)}
}

// vouch returns a JWT about subject, with more fields for its "nats" object.
func (k natsKey) vouch(t *testing.T, subject natsKey, kind, fields string) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims, err := json.Marshal(map[string]any{
		"iss": k.public, "sub": subject.public, "nats": json.RawMessage(fmt.Sprintf(`{"type": %q, "version": 2 %s}`, kind, fields)),
	})
	must(t, err)
	signed := encode([]byte(`{"typ":"JWT","alg":"ed25519-nkey"}`)) + "." + encode(claims)
	signature, err := k.Sign([]byte(signed))
	must(t, err)
	return signed + "." + encode(signature)
}

func TestJetStreamWithJWT(t *testing.T) {
	t.Parallel()
	const unlimited = `"subs": -1, "data": -1, "payload": -1`
	operator, user := newNATSKey(t, nkeys.PrefixByteOperator), newNATSKey(t, nkeys.PrefixByteUser)
	system, shop := newNATSKey(t, nkeys.PrefixByteAccount), newNATSKey(t, nkeys.PrefixByteAccount)
	config := fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {%[2]s: %q, %s: %q}",
		operator.vouch(t, operator, "operator", ""), system.public, operator.vouch(t, system, "account", ""), shop.public,
		operator.vouch(t, shop, "account", `, "limits": {"conn": -1, "disk_storage": -1, "streams": -1, "consumer": -1, `+unlimited+"}"))
	jwt := shop.vouch(t, user, "user", ", "+unlimited)

	b := startJetStream(t, config, nats.UserJWTAndSeed(jwt, user.seed)).with("jwt", jwt, "seedKey", user.seed)
	expectExchange(t, b)
	expectRefusal(t, b.with("seedKey", newNATSKey(t, nkeys.PrefixByteUser).seed), "Authorization Violation")
}
