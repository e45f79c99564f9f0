package tlsfile_test

import (
	"crypto/x509"
	"log/slog"
	"os"
	"strings"
	"testing"

	"example.com/tribus/internal/tlsfile"
	"example.com/tribus/internal/tlsfile/tlsfiletest"
)

func TestBadFilesAreNamed(t *testing.T) {
	authority := tlsfiletest.NewAuthority(t)
	a, b := authority.Issue("a"), authority.Issue("b")
	for want, paths := range map[string]tlsfile.Paths{
		"must be given together":   {Cert: a.Cert},
		"does not match":           {Cert: a.Cert, Key: b.Key},
		a.Cert + ".missing":        {Cert: a.Cert + ".missing", Key: a.Key},
		a.CA + ".missing":          {CA: a.CA + ".missing"},
		"holds no PEM certificate": {CA: a.Key},
	} {
		if _, err := tlsfile.Load(paths, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", paths, err, want)
		}
	}
}

func TestRenewalIsFollowed(t *testing.T) {
	paths, renewed := tlsfiletest.NewAuthority(t).Issue("old"), tlsfiletest.NewAuthority(t).Issue("new")
	var log strings.Builder
	files, err := tlsfile.Load(paths, slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	replace := func(from, to, wantName string, wantTrusted bool) {
		t.Helper()
		if err := os.Rename(from, to); err != nil {
			t.Fatal(err)
		}
		leaf := files.Certificate().Leaf
		err := files.Verify([]*x509.Certificate{leaf}, x509.ExtKeyUsageServerAuth)
		if leaf.DNSNames[0] != wantName || (err == nil) != wantTrusted {
			t.Fatalf("after %s changed: certificate for %q, verified with %v", to, leaf.DNSNames, err)
		}
	}
	replace(renewed.Cert, paths.Cert, "old", true) // Its key has yet to come.
	replace(renewed.Key, paths.Key, "new", false)
	replace(renewed.CA, paths.CA, "new", true)
	replace(paths.Key, paths.Key+".gone", "new", true)
	if got := strings.Count(log.String(), "do not load"); got != 2 {
		t.Errorf("want one warning for each bad change, got:\n%s", &log)
	}
	if files.Verify(nil, x509.ExtKeyUsageClientAuth) == nil {
		t.Error("an empty chain was trusted")
	}
}
