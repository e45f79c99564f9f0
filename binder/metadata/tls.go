package metadata

import (
	"crypto/tls"
	"crypto/x509"
)

// TLS returns a client's configuration from three keys that hold PEM text, all of
// them optional. With no authority, the server is checked against the system's.
func (r *Reader) TLS(authorityKey, certificateKey, privateKeyKey string) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authority := r.Text(authorityKey); authority != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(authority)) {
			r.Failf("%s holds no certificate in PEM form", authorityKey)
		}
	}
	if certificate, key := r.Pair(certificateKey, privateKeyKey); certificate != "" && key != "" {
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		if err != nil {
			r.Failf("%s and %s: %w", certificateKey, privateKeyKey, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}
