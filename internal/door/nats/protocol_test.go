package nats_test

import (
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/tribus/internal/door/nats"
)

const headerBlock = "NATS/1.0\r\nb: 1\r\nA: 2\r\nb: 3\r\n\r\n" // 30 bytes

// conversations are what one client sends after the INFO, and all that it gets
// back. Where closes is not set, the connection is still open afterwards.
var conversations = []struct {
	name, send, want string
	closes           bool
}{
	{name: "by hand, without CONNECT",
		send: "sub\tfoo.*   a\npUb  foo.bar\t5 \nhello\r\nunsub a\npub foo.bar 0\r\n\r\nping junk\n",
		want: "+OK\r\n+OK\r\nMSG foo.bar a 5\r\nhello\r\n+OK\r\n+OK\r\nPONG\r\n"},
	{name: "CONNECT is verbose unless it says otherwise", send: "CONNECT{\"unknown\":[1]}\r\n", want: "+OK\r\n"},
	{name: "frames that are ignored", send: quietConnect + "+OK\r\nINFO {}\r\nPONG\r\nUNSUB 9\r\n"},
	{name: "payload with line ends",
		send: quietConnect + "SUB a 1\r\nPUB a r 8\r\n\r\nPING\r\n\r\n",
		want: "MSG a 1 r 8\r\n\r\nPING\r\n\r\n"},
	{name: "headers are relayed as sent",
		send: quietConnect + "SUB a 1\r\nHPUB a 30 32\r\n" + headerBlock + "hi\r\nHPUB a r 30 30\r\n" + headerBlock + "\r\n",
		want: "HMSG a 1 30 32\r\n" + headerBlock + "hi\r\nHMSG a 1 r 30 30\r\n" + headerBlock + "\r\n"},
	{name: "wildcards",
		send: quietConnect + "SUB a.*.c 1\r\nSUB b.> 2\r\nPUB a.b.c 0\r\n\r\nPUB a.b 0\r\n\r\nPUB b 0\r\n\r\nPUB b.ü.* 0\r\n\r\nPUB b..c 0\r\n\r\n",
		want: "MSG a.b.c 1 0\r\n\r\nMSG b.ü.* 2 0\r\n\r\n"},
	{name: "a sid in use keeps its subscription",
		send: quietConnect + "SUB a 1\r\nSUB b 1\r\nPUB b 0\r\n\r\nPUB a 0\r\n\r\n",
		want: "MSG a 1 0\r\n\r\n"},
	{name: "auto-unsubscribe counts from the SUB and frees the sid",
		send: quietConnect + "SUB a 1\r\nPUB a 1\r\n1\r\nUNSUB 1 2\r\nPUB a 1\r\n2\r\nPUB a 1\r\n3\r\nSUB a 1\r\nPUB a 1\r\n4\r\n",
		want: "MSG a 1 1\r\n1\r\nMSG a 1 1\r\n2\r\nMSG a 1 1\r\n4\r\n"},
	{name: "auto-unsubscribe already reached",
		send: quietConnect + "SUB a 1\r\nPUB a 0\r\n\r\nUNSUB 1 1\r\nPUB a 0\r\n\r\n",
		want: "MSG a 1 0\r\n\r\n"},
	{name: "no echo",
		send: `CONNECT {"verbose":false,"echo":false}` + "\r\nSUB a 1\r\nSUB a q 2\r\nPUB a 0\r\n\r\n"},
	{name: "no responders",
		send: quietConnect + "SUB r.* 1\r\nPUB a r.1 0\r\n\r\n",
		want: "HMSG r.1 1 33 33\r\nNATS/1.0 503\r\nNats-Subject: a\r\n\r\n\r\n"},
	{name: "no responders needs a plain subscription", send: quietConnect + "SUB r q 1\r\nPUB a r 0\r\n\r\n"},
	{name: "no responders must be asked for", send: `CONNECT {"verbose":false,"headers":true}` + "\r\nSUB r 1\r\nPUB a r 0\r\n\r\n"},
	{name: "a second CONNECT ends subscriptions", send: quietConnect + "SUB a 1\r\nCONNECT {}\r\nPUB a 0\r\n\r\n"},

	{name: "invalid subscriptions",
		send: quietConnect + "SUB a..b 1\r\nSUB >.a 2\r\n",
		want: "-ERR 'Invalid Subject'\r\n-ERR 'Invalid Subject'\r\n"},
	{name: "pedantic publish",
		send: `CONNECT {"verbose":false}` + "\r\nSUB > 1\r\nPUB a.* 0\r\n\r\n",
		want: "-ERR 'Invalid Publish Subject'\r\nMSG a.* 1 0\r\n\r\n"},
	{name: "reserved reply",
		send: quietConnect + "SUB a 1\r\nPUB a $JS.API.STREAM.DELETE.s 0\r\n\r\n",
		want: "-ERR 'Permissions Violation for Publish with Reply of \"$JS.API.STREAM.DELETE.s\"'\r\n"},

	{name: "unknown verb", send: "GET / HTTP/1.1\r\n", want: unknownOperation, closes: true},
	{name: "empty line", send: "\r\n", want: unknownOperation, closes: true},
	{name: "verb alone", send: "PUB\r\n", want: unknownOperation, closes: true},
	{name: "payload too long", send: "PUB a 1\r\nab\r\n", want: unknownOperation, closes: true},
	{name: "payload ends in a bare LF", send: "PUB a 1\r\na\n", want: unknownOperation, closes: true},
	{name: "earlier frames still count",
		send: quietConnect + "SUB a 1\r\nPUB a 0\r\n\r\nX", want: "MSG a 1 0\r\n\r\n" + unknownOperation, closes: true},
	{name: "bad size", send: "PUB a -1\r\n", closes: true},
	{name: "missing size", send: "PUB a\r\n", closes: true},
	{name: "missing sid", send: "SUB a\r\n", closes: true},
	{name: "extra argument", send: "UNSUB 1 2 3\r\n", closes: true},
	{name: "bad JSON", send: "CONNECT {\r\n", closes: true},
	{name: "header larger than message", send: quietConnect + "HPUB a 2 1\r\n", closes: true},
	{name: "HPUB without headers", send: "HPUB a 0 0\r\n", closes: true},
	{name: "client error", send: "-ERR 'x'\r\n", closes: true},
	{name: "payload limit", send: "PUB a 1048577\r\n", want: "-ERR 'Maximum Payload Violation'\r\n", closes: true},
	{name: "longest control line", send: "SUB " + strings.Repeat("a", 4094) + " 1\r\n", want: "+OK\r\n"},
	{name: "control line limit",
		send: "SUB " + strings.Repeat("a", 4095) + " 1\r\n", want: "-ERR 'maximum control line exceeded'\r\n", closes: true},
	{name: "client protocol", send: `CONNECT {"protocol":2}` + "\r\n", want: "-ERR 'invalid client protocol'\r\n", closes: true},
	{name: "account", send: `CONNECT {"account":"A"}` + "\r\n", want: "-ERR 'Authorization Violation'\r\n", closes: true},
	{name: "no responders without headers",
		send: `CONNECT {"no_responders":true}` + "\r\n", want: "-ERR 'no responders requires headers support'\r\n", closes: true},
}

const unknownOperation = "-ERR 'Unknown Protocol Operation'\r\n"

func TestConversations(t *testing.T) {
	converse(t, func(t *testing.T) *fixture { return start(t, nats.Options{}) }, 1<<20)
}

func TestConversationsSplitAtEveryByte(t *testing.T) {
	converse(t, func(t *testing.T) *fixture { return startOnPipes(t, nats.Options{}) }, 1)
}

// TestConversationsWithUpstream checks the expectations themselves.
func TestConversationsWithUpstream(t *testing.T) {
	address := os.Getenv("NATS_UPSTREAM_ADDRESS")
	if address == "" {
		t.Skip("set NATS_UPSTREAM_ADDRESS to the host:port of an idle nats-server")
	}
	converse(t, func(t *testing.T) *fixture {
		return &fixture{t: t, dial: func() (net.Conn, error) { return net.Dial("tcp", address) }}
	}, 1<<20)
}

func converse(t *testing.T, server func(*testing.T) *fixture, bytesPerWrite int) {
	for _, c := range conversations {
		t.Run(c.name, func(t *testing.T) {
			client := server(t).raw()
			sent := make(chan struct{})
			go func() {
				defer close(sent)
				for piece := range slices.Chunk([]byte(c.send), bytesPerWrite) {
					// The server may close first, and the answer shows whether it should.
					_, _ = client.conn.Write(piece)
				}
			}()
			if c.closes {
				client.expectLast(c.want)
				<-sent
				return
			}
			client.expect(c.want)
			<-sent
			client.sync("")
		})
	}
}
