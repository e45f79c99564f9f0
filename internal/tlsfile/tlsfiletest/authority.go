// Package tlsfiletest issues certificates for tests.
package tlsfiletest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"example.com/tribus/internal/tlsfile"
)

// An Authority signs certificates.
type Authority struct {
	t           testing.TB
	certificate *x509.Certificate
	key         ed25519.PrivateKey
}

// NewAuthority makes an authority that no other trusts.
func NewAuthority(t testing.TB) *Authority {
	a := &Authority{t: t}
	a.certificate, a.key = a.sign(&x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	return a
}

// Issue writes a certificate for a host name or IP address, its key and the
// authority's certificate to a new folder.
func (a *Authority) Issue(name string) tlsfile.Paths {
	template := &x509.Certificate{DNSNames: []string{name}}
	if ip := net.ParseIP(name); ip != nil {
		template = &x509.Certificate{IPAddresses: []net.IP{ip}}
	}
	certificate, key := a.sign(template)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	a.check(err)
	dir := a.t.TempDir()
	write := func(file, kind string, der []byte) string {
		path := filepath.Join(dir, file)
		a.check(os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	return tlsfile.Paths{
		Cert: write("cert.pem", "CERTIFICATE", certificate.Raw),
		Key:  write("key.pem", "PRIVATE KEY", keyDER),
		CA:   write("ca.pem", "CERTIFICATE", a.certificate.Raw),
	}
}

func (a *Authority) sign(template *x509.Certificate) (*x509.Certificate, ed25519.PrivateKey) {
	public, private, err := ed25519.GenerateKey(nil)
	a.check(err)
	template.Subject = pkix.Name{CommonName: rand.Text()}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	parent, signer := a.certificate, a.key
	if parent == nil {
		parent, signer = template, private
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, public, signer)
	a.check(err)
	certificate, err := x509.ParseCertificate(der)
	a.check(err)
	return certificate, private
}

func (a *Authority) check(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}
