package remote

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/store/disk/simdisk"
)

func TestAdminPortsRulesHold(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	(&node{T: t, disk: simdisk.New()}).serve(ln)
	address := ln.Addr().String()

	for _, c := range []struct {
		host, origin, upgrade string
		want                  int
	}{
		{address, "", protocol, http.StatusSwitchingProtocols},
		{"rebound.example", "", protocol, http.StatusForbidden},
		{address, "https://page.example", protocol, http.StatusForbidden},
		{address, "", "websocket", http.StatusUpgradeRequired},
		{address, "", "tribus-binder/2", http.StatusUpgradeRequired},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+Path, nil)
		check(t, err)
		request.Host, request.Header = c.host, http.Header{"Connection": {"Upgrade"}, "Upgrade": {c.upgrade}, "Origin": {c.origin}}
		response, err := new(http.Transport).RoundTrip(request)
		check(t, err)
		if response.Body.Close(); response.StatusCode != c.want {
			t.Errorf("%+v: got status %d", c, response.StatusCode)
		}
	}

	b := New(address, nil)
	defer b.Close(t.Context())
	check(t, b.Ping(t.Context()))
}

func TestWrongPortIsNamed(t *testing.T) {
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	b := New(other.Listener.Addr().String(), nil)
	defer b.Close(t.Context())
	if err := b.Ping(t.Context()); !errors.Is(err, ErrUnreachable) || !strings.Contains(err.Error(), "status 404") {
		t.Errorf("got %v", err)
	}
}

func TestBrokenClientHurtsOnlyItself(t *testing.T) {
	subscribe := appendFrame(nil, kindSubscribe, 1, func(dst []byte) []byte {
		return appendSubscription(dst, binder.ConsumerConfig{Destination: "refunds", Group: "g"})
	})
	for name, input := range map[string][]byte{
		"empty frame":       {0, 0, 0, 0},
		"huge frame":        {0xff, 0xff, 0xff, 0xff},
		"unknown kind":      appendFrame(nil, 99, 1, nil),
		"the server's kind": appendFrame(nil, kindEnded, 1, nil),
		"missing fields":    appendFrame(nil, kindPublish, 1, nil),
		"unknown verdict":   appendFrame(nil, kindVerdict, 1, verdict{outcome: handedBack + 1}.append),
		"repeated id":       append(subscribe[:len(subscribe):len(subscribe)], subscribe...),
	} {
		withNode(t, func(n *node) {
			healthy := n.newClient()
			calls := healthy.consume()
			conn, err := n.listener.Load().Dial()
			check(n, err)
			defer conn.Close()
			_, err = io.WriteString(conn, "GET "+Path+" HTTP/1.1\r\nHost: localhost\r\nUpgrade: "+protocol+"\r\n\r\n"+string(input))
			check(n, err)
			start := time.Now()
			if answer, _ := io.ReadAll(conn); !strings.HasPrefix(string(answer), "HTTP/1.1 101") || time.Since(start) > promptly {
				n.Errorf("%s: it hung up after %v, with %q", name, time.Since(start), answer)
			}
			healthy.publish("order")
			n.expect(calls, promptly, "order", 1)
		})
	}
}
