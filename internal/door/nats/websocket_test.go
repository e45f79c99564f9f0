package nats_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	coder "github.com/coder/websocket"
	natsgo "github.com/nats-io/nats.go"

	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/door/nats/websocket"
	"example.com/tribus/internal/router"
)

// overWebSocket adds a WebSocket listener, and returns a fixture whose clients
// use it. Its raw clients send a message for each write.
func (f *fixture) overWebSocket(kind coder.MessageType) *fixture {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	check(f.t, err)
	go func() { _ = f.ServeWebSocket(ln) }()
	ws := *f
	ws.address = "ws://" + ln.Addr().String()
	ws.dial = func() (net.Conn, error) {
		frames, _, err := coder.Dial(f.t.Context(), ws.address+"/any/path?at=all", nil)
		if err != nil {
			return nil, err
		}
		return &webSocketClient{coder.NetConn(context.Background(), frames, coder.MessageBinary), frames, kind}, nil
	}
	return &ws
}

type webSocketClient struct {
	net.Conn
	frames *coder.Conn
	kind   coder.MessageType
}

func (c *webSocketClient) Write(p []byte) (int, error) {
	return len(p), c.frames.Write(context.Background(), c.kind, p)
}

func TestWebSocketAndTCPClientsTalk(t *testing.T) {
	for _, compression := range []struct{ server, client bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		tcp := start(t, nats.Options{WebSocket: websocket.Options{Compression: compression.server}})
		responder := tcp.client()
		_, err := responder.Subscribe("echo", func(m *natsgo.Msg) { _ = m.Respond(m.Data) })
		check(t, errors.Join(err, responder.Flush()))

		requester := tcp.overWebSocket(coder.MessageBinary).client(natsgo.Compression(compression.client))
		for _, size := range []int{0, 1, 125, 126, 4096, 65536, 1 << 20} {
			body := bytes.Repeat([]byte("a\r\nb"), size)[:size]
			answer, err := requester.Request("echo", body, patience)
			check(t, err)
			if !bytes.Equal(answer.Data, body) {
				t.Errorf("compression %+v: a body of %d bytes came back changed", compression, size)
			}
		}
	}
}

func TestWebSocketMessagesNeedNotAlignWithFrames(t *testing.T) {
	for _, kind := range []coder.MessageType{coder.MessageBinary, coder.MessageText} {
		c := start(t, nats.Options{}).overWebSocket(kind).quiet("SUB a 1\r\n")
		for _, b := range "PUB a 2\r\nhi\r\nPU" {
			c.send(string(b))
			c.send("")
		}
		c.send("B a 0\r\n\r\nPING\r\n")
		c.expect("MSG a 1 2\r\nhi\r\nMSG a 1 0\r\n\r\nPONG\r\n")
	}
}

func TestWebSocketClientIsToldItsFault(t *testing.T) {
	c := start(t, nats.Options{}).overWebSocket(coder.MessageBinary).quiet("")
	c.send("PUB a 2000000\r\n" + strings.Repeat("x", 20000))
	c.expectLast("-ERR 'Maximum Payload Violation'\r\n")
}

func TestWebSocketClientGetsItsAnswersAtShutdown(t *testing.T) {
	r := router.New()
	f := start(t, nats.Options{Router: r, Drain: func(context.Context) {
		p := r.NewPublisher()
		p.Send(&router.Message{Subject: []byte("inbox")})
		p.Flush()
	}})
	c := f.overWebSocket(coder.MessageBinary).quiet("SUB inbox 1\r\n")
	stopped := make(chan error)
	go func() { stopped <- f.Shutdown(t.Context()) }()
	c.expectLast("MSG inbox 1 0\r\n\r\n")
	check(t, receive(t, stopped))
}

func TestStoppedWebSocketSubscriberIsCutOff(t *testing.T) {
	f := start(t, nats.Options{MaxPendingBytes: 1 << 20})
	f.overWebSocket(coder.MessageBinary).quiet("SUB a 1\r\n")
	for publisher := f.quiet(""); f.Stats().SlowConsumers == 0; {
		publisher.sync(strings.Repeat(kilobytePub, 256))
	}
	if closed := f.Stats().Closed[0]; !closed.WebSocket || closed.Reason != "Slow Consumer (Pending Bytes)" {
		t.Errorf("closed %+v", closed)
	}
}

func TestWebSocketHandshake(t *testing.T) {
	const upgrade = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n" +
		"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
	request := func(host, more string) string { return "GET / HTTP/1.1\r\nHost: " + host + "\r\n" + more + upgrade }
	from := func(host, origin string) string { return request(host, "Origin: "+origin+"\r\n") }
	allowed := []string{"https://app.example.com"}

	for name, test := range map[string]struct {
		origins []string
		request string
		want    int
	}{
		"no browser":               {nil, request("behind.a.proxy", ""), 101},
		"same origin":              {nil, from("localhost:1", "http://localhost:1"), 101},
		"foreign origin":           {nil, from("localhost:1", "https://app.example.com"), 403},
		"another local port":       {nil, from("localhost:1", "http://localhost:3000"), 403},
		"rebound name":             {allowed, from("evil.example:1", "http://evil.example:1"), 403},
		"sandboxed page":           {allowed, from("localhost:1", "null"), 403},
		"allowed origin":           {allowed, from("behind.a.proxy", "https://app.example.com"), 101},
		"allowed but for scheme":   {allowed, from("localhost:1", "http://app.example.com"), 403},
		"allowed but for a suffix": {allowed, from("localhost:1", "https://app.example.com.evil.example"), 403},
		"any origin":               {[]string{"*"}, from("localhost:1", "https://app.example.com"), 101},
		"plain HTTP":               {nil, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", 426},
		"plain NATS":               {nil, "CONNECT {}\r\n", 400},
		"endless header":           {nil, ("GET / HTTP/1.1\r\nCookie: " + strings.Repeat("x", 32<<10))[:32<<10], 400},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, nats.Options{WebSocket: websocket.Options{Origins: test.origins}}).overWebSocket(coder.MessageBinary)
			conn, err := net.Dial("tcp", strings.TrimPrefix(f.address, "ws://"))
			check(t, err)
			defer conn.Close()
			_, err = io.WriteString(conn, test.request)
			check(t, err)
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			check(t, err)
			if response.StatusCode != test.want {
				t.Errorf("got %s, want %d", response.Status, test.want)
			}
		})
	}
}

func TestSilentWebSocketHandshakeIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ln := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
		f := startOnPipes(t, nats.Options{})
		go func() { _ = f.ServeWebSocket(ln) }()
		conn, err := ln.dial()
		check(t, err)
		began := time.Now()
		_, _ = io.Copy(io.Discard, conn)
		if waited := time.Since(began); waited != websocket.HandshakeTimeout {
			t.Errorf("closed after %v", waited)
		}
	})
}
