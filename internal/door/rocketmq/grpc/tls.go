package grpc

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// tlsHandshakeRecord is the first byte of a TLS connection. Plain HTTP/2 starts with a P.
const tlsHandshakeRecord = 0x16

// optionalTLS lets each client choose, since some speak TLS by default and others do not.
type optionalTLS struct {
	credentials.TransportCredentials
	stopping, aborted context.Context
}

func newOptionalTLS(stopping, aborted context.Context) optionalTLS {
	certificate := sync.OnceValues(selfSigned)
	config := &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() }}
	return optionalTLS{credentials.NewTLS(config), stopping, aborted}
}

func (o optionalTLS) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	// gRPC waits for a handshake to end before it stops, and has no way to interrupt one.
	hangUp := func() { _ = raw.Close() }
	defer context.AfterFunc(o.stopping, hangUp)()

	first := make([]byte, 1)
	if _, err := io.ReadFull(raw, first); err != nil {
		return nil, nil, err
	}
	conn := &peekedConn{Conn: raw, unread: first, forget: context.AfterFunc(o.aborted, hangUp)}
	if first[0] == tlsHandshakeRecord {
		return o.TransportCredentials.ServerHandshake(conn)
	}
	return insecure.NewCredentials().ServerHandshake(conn)
}

// peekedConn gives back the byte that was read to tell the protocols apart.
type peekedConn struct {
	net.Conn
	unread []byte
	forget func() bool
}

func (c *peekedConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *peekedConn) Close() error {
	c.forget()
	return c.Conn.Close()
}

// selfSigned makes a certificate that proves nothing. RocketMQ's clients accept any.
func selfSigned() (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "Tribus"},
		DNSNames:    []string{"localhost"},
		NotBefore:   time.Now().AddDate(0, 0, -1),
		NotAfter:    time.Now().AddDate(10, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
