package peer

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"net"
	"slices"

	"example.com/tribus/internal/tlsfile"
)

// MinSecretBytes is the length of the shortest secret. Whoever can reach a
// node can test guesses offline, so a secret must be random, not a password.
const MinSecretBytes = 32

// CheckSecret refuses a secret that is too short. The error does not quote it.
func CheckSecret(secret []byte) error {
	if len(secret) < MinSecretBytes {
		return fmt.Errorf("the cluster secret has %d characters and needs at least %d; make one with: openssl rand -hex 32",
			len(secret), MinSecretBytes)
	}
	return nil
}

var errWrongSecret = errors.New("it holds a different cluster secret")

// securityKind is the last byte of the preamble.
type securityKind byte

const (
	kindPlain        securityKind = 'p'
	kindSecret       securityKind = 's'
	kindCertificates securityKind = 'c'
)

func (k securityKind) String() string {
	switch k {
	case kindPlain:
		return "no cluster secret or certificate"
	case kindSecret:
		return "a cluster secret"
	case kindCertificates:
		return "certificates"
	}
	return "an unknown kind of security"
}

// security is how this node proves itself and checks others.
type security struct {
	kind           securityKind
	client, server *tls.Config
	err            error // unusable options: every handshake fails with it
}

func newSecurity(options Options) security {
	switch {
	case options.TLS != nil:
		return certificateSecurity(options.TLS)
	case options.Secret != nil:
		return secretSecurity(append([][]byte{options.Secret}, options.OtherSecrets...))
	}
	return security{kind: kindPlain}
}

// secretSecurity derives one Ed25519 key from the secret, the same on every
// node. TLS then proves that each end holds that key, and its ephemeral key
// exchange keeps recorded traffic private even if the secret leaks later.
func secretSecurity(secrets [][]byte) security {
	keys := make([]ed25519.PrivateKey, len(secrets))
	for i, secret := range secrets {
		seed, err := hkdf.Key(sha256.New, secret, nil, "tribus cluster node key v1", ed25519.SeedSize)
		if err = errors.Join(CheckSecret(secret), err); err != nil {
			return security{err: err}
		}
		keys[i] = ed25519.NewKeyFromSeed(seed)
	}
	// The certificate only carries the key: its names and dates are never read.
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, keys[0].Public(), keys[0])
	if err != nil {
		return security{err: err}
	}
	own := &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: keys[0]}
	return mutualTLS(kindSecret, func() *tls.Certificate { return own },
		func(chain []*x509.Certificate, _ x509.ExtKeyUsage) error {
			if len(chain) > 0 && slices.ContainsFunc(keys, func(key ed25519.PrivateKey) bool {
				return key.Public().(ed25519.PublicKey).Equal(chain[0].PublicKey)
			}) {
				return nil
			}
			return errWrongSecret
		})
}

func certificateSecurity(files *tlsfile.Files) security {
	if files.Certificate() == nil {
		return security{err: errors.New("this node has no certificate to present")}
	}
	return mutualTLS(kindCertificates, files.Certificate, func(chain []*x509.Certificate, usage x509.ExtKeyUsage) error {
		if err := files.Verify(chain, usage); err != nil {
			return fmt.Errorf("its certificate is not trusted: %w", err)
		}
		return nil
	})
}

func mutualTLS(kind securityKind, own func() *tls.Certificate, verify func([]*x509.Certificate, x509.ExtKeyUsage) error) security {
	config := func(theirUsage x509.ExtKeyUsage) *tls.Config {
		return &tls.Config{
			MinVersion:                  tls.VersionTLS13,
			SessionTicketsDisabled:      true,
			DynamicRecordSizingDisabled: true,
			GetCertificate:              func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return own(), nil },
			GetClientCertificate:        func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own(), nil },
			// The built-in checks cannot pin a key or follow a renewed CA
			// file, so VerifyConnection takes their place at both ends.
			ClientAuth:         tls.RequireAnyClientCert,
			InsecureSkipVerify: true,
			VerifyConnection:   func(state tls.ConnectionState) error { return verify(state.PeerCertificates, theirUsage) },
		}
	}
	return security{kind: kind, client: config(x509.ExtKeyUsageServerAuth), server: config(x509.ExtKeyUsageClientAuth)}
}

// secure authenticates the other end of c, and encrypts c from then on.
func (s security) secure(c *conn, dialing bool) error {
	if s.kind == kindPlain {
		if remote, ok := c.RemoteAddr().(*net.TCPAddr); ok && !remote.IP.IsLoopback() {
			return errors.New("it is not on loopback, so the nodes need a cluster secret or certificates")
		}
		return nil
	}
	secured := tls.Server(c.raw, s.server)
	if dialing {
		secured = tls.Client(c.raw, s.client)
	}
	c.Conn = secured
	return secured.Handshake()
}

// checkName makes sure that a certificate was issued to the node that uses it.
// An authority may well have signed certificates for other things than nodes.
func (s security) checkName(c *conn, node, address string) error {
	if s.kind != kindCertificates {
		return nil
	}
	leaf := c.Conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
	host, _, _ := net.SplitHostPort(address)
	if leaf.VerifyHostname(node) == nil || host != "" && leaf.VerifyHostname(host) == nil {
		return nil
	}
	return fmt.Errorf("the certificate of node %q names neither the node nor its host %q", node, host)
}

// explain names the cause behind the alert with which TLS rejects a certificate.
func (s security) explain(err error) error {
	alert, ok := errors.AsType[*net.OpError](err)
	switch {
	case !ok || alert.Op != "remote error":
		return err
	case s.kind == kindSecret:
		return errWrongSecret
	}
	return fmt.Errorf("it does not trust this node's certificate: %w", err)
}
