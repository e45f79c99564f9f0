//go:build interop

package binders

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// An identity is a certificate and its key, as PEM text and as files.
type identity struct {
	Cert, Key         string
	CertFile, KeyFile string

	parsed *x509.Certificate
	signer *ecdsa.PrivateKey
}

func newAuthority(t *testing.T) *identity {
	return certify(t, nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// issue returns an identity for a client, or for a server on loopback.
func (authority *identity) issue(t *testing.T, name string) *identity {
	return certify(t, authority, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"localhost"},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

// certify signs with the new key itself if issuer is nil.
func certify(t *testing.T, issuer *identity, template *x509.Certificate) *identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	id := &identity{parsed: template, signer: key}
	if issuer == nil {
		issuer = id
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, issuer.parsed, key.Public(), issuer.signer)
	must(t, err)
	id.parsed, err = x509.ParseCertificate(cert)
	must(t, err)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)

	dir := t.TempDir()
	save := func(name, kind string, der []byte) (text, file string) {
		encoded, file := pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), filepath.Join(dir, name)
		must(t, os.WriteFile(file, encoded, 0o600))
		return string(encoded), file
	}
	id.Cert, id.CertFile = save("cert.pem", "CERTIFICATE", cert)
	id.Key, id.KeyFile = save("key.pem", "PRIVATE KEY", pkcs8)
	return id
}
