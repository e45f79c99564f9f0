// Package tlsfile loads a certificate, its key and the authorities to trust
// from PEM files, and follows the files as they are renewed.
package tlsfile

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
)

// Paths names the files. Cert and Key go together; they or CA may be empty.
type Paths struct {
	Cert string // the certificate, followed by any intermediates
	Key  string
	CA   string // the authorities that the other end's certificate must lead to
}

// Files holds what the files last said. It looks for a change whenever it is
// asked, which costs a stat for each file, so it needs no goroutine. A change
// that does not load, such as a certificate whose key has yet to be written,
// is logged and leaves the previous contents in use.
type Files struct {
	paths   Paths
	logger  *slog.Logger
	current atomic.Pointer[contents]
}

type contents struct {
	stamps      []os.FileInfo // of the last attempt; nil for a missing file
	certificate *tls.Certificate
	authorities *x509.CertPool
}

// Load reads the files. A nil logger discards.
func Load(paths Paths, logger *slog.Logger) (*Files, error) {
	if (paths.Cert == "") != (paths.Key == "") {
		return nil, errors.New("a certificate and its key must be given together")
	}
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	loaded, err := paths.read(paths.stamps())
	if err != nil {
		return nil, err
	}
	f := &Files{paths: paths, logger: logger}
	f.current.Store(loaded)
	return f, nil
}

// Certificate returns the certificate to present, or nil if none was named.
func (f *Files) Certificate() *tls.Certificate { return f.refresh().certificate }

// Verify checks that chain, as the other end presented it, leads to one of
// the authorities (the system's, if Paths.CA is empty) and is fit for usage.
// Checking the name in it is left to the caller.
func (f *Files) Verify(chain []*x509.Certificate, usage x509.ExtKeyUsage) error {
	if len(chain) == 0 {
		return errors.New("no certificate was presented")
	}
	options := x509.VerifyOptions{
		Roots:         f.refresh().authorities,
		Intermediates: x509.NewCertPool(),
		KeyUsages:     []x509.ExtKeyUsage{usage},
	}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	_, err := chain[0].Verify(options)
	return err
}

func (f *Files) refresh() *contents {
	// The stamps are taken before reading, so a write in between is seen next time.
	previous, stamps := f.current.Load(), f.paths.stamps()
	if slices.EqualFunc(previous.stamps, stamps, unchanged) {
		return previous
	}
	next, err := f.paths.read(stamps)
	if err != nil {
		next = &contents{stamps, previous.certificate, previous.authorities}
		f.logger.Warn("TLS files changed but do not load; the previous ones stay in use", "error", err)
	} else {
		f.logger.Info("reloaded TLS files", "cert", f.paths.Cert, "ca", f.paths.CA)
	}
	f.current.CompareAndSwap(previous, next)
	return next
}

func unchanged(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func (p Paths) stamps() []os.FileInfo {
	stamps := make([]os.FileInfo, 3)
	for i, path := range []string{p.Cert, p.Key, p.CA} {
		if info, err := os.Stat(path); err == nil {
			stamps[i] = info
		}
	}
	return stamps
}

func (p Paths) read(stamps []os.FileInfo) (*contents, error) {
	loaded := &contents{stamps: stamps}
	if p.Cert != "" {
		certificate, err := tls.LoadX509KeyPair(p.Cert, p.Key)
		if err != nil {
			return nil, fmt.Errorf("load certificate %s with key %s: %w", p.Cert, p.Key, err)
		}
		loaded.certificate = &certificate
	}
	if p.CA != "" {
		text, err := os.ReadFile(p.CA)
		if err != nil {
			return nil, fmt.Errorf("load certificate authorities: %w", err)
		}
		loaded.authorities = x509.NewCertPool()
		if !loaded.authorities.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("load certificate authorities: %s holds no PEM certificate", p.CA)
		}
	}
	return loaded, nil
}
