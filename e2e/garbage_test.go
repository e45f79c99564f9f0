package e2e

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"testing"
	"time"
)

// garbage is sent to every port, so each door also gets the others' protocols.
func garbage() map[string]string {
	noise := make([]byte, 256<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // It cannot fail.
	return map[string]string{
		"noise":               string(noise),
		"zeros":               string(make([]byte, 4096)),
		"an endless line":     string(bytes.Repeat([]byte("A"), 2<<20)),
		"a TLS hello":         "\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03",
		"an HTTP/2 preface":   "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
		"bad CONNECT JSON":    "CONNECT {\"verbose\":\r\n",
		"an oversized PUB":    "PUB orders 99999999999\r\nx",
		"half a PUB":          "PUB orders 10\r\nhalf",
		"an oversized frame":  "\x7f\xff\xff\xff\x00\x00\x00\x02{}",
		"a negative frame":    "\xff\xff\xff\xff\xff\xff\xff\xff",
		"bad header JSON":     "\x00\x00\x00\x0c\x00\x00\x00\x08{\"code\":",
		"half a Dapr publish": "POST /v1.0/publish/pubsub/orders HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\nhalf",
		"half an admin one":   "POST /api/messages?topic=orders HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\nhalf",
		"a bad chunk":         "POST /v1.0/publish/pubsub/orders HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n-1\r\n",
	}
}

func TestGarbageHarmsNobody(t *testing.T) {
	t.Parallel()
	s := serve(t)
	bystander := s.subscribeCore()
	s.cli("", "pub", topic, "before").ExpectOutput(t, "Stored in orders as sequence 1\n")

	for name, text := range garbage() {
		for endpoint, address := range s.addresses {
			// One sender hangs up and must be hung up on. The other stays, silent.
			leaving := sendGarbage(t, address, text)
			_ = leaving.CloseWrite() // The server may have closed first.
			if _, err := io.Copy(io.Discard, leaving); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatalf("%s kept a connection open after %s and its end", endpoint, name)
			}
			sendGarbage(t, address, text)
		}
	}

	s.expectHealth(http.StatusOK)
	s.publishRocketMQ("from RocketMQ")
	s.publishDapr("from Dapr")
	s.cli("", "pub", topic, "after").ExpectOutput(t, "Stored in orders as sequence 4\n")
	bystander.expect(t, "before", "from RocketMQ", "from Dapr", "after")
}

func sendGarbage(t *testing.T, address, text string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	_, _ = io.WriteString(conn, text) // The server may hang up before the end.
	return conn.(*net.TCPConn)
}
