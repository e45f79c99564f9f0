package peer

import (
	"bytes"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/tlsfile"
	"example.com/tribus/internal/tlsfile/tlsfiletest"
)

func TestWhoMayConnect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := tlsfiletest.NewAuthority(t), tlsfiletest.NewAuthority(t)
		certified := func(issuer *tlsfiletest.Authority, name string) Options {
			paths := issuer.Issue(name)
			paths.CA = ours.Issue(name).CA
			files, err := tlsfile.Load(paths, nil)
			expect(t, err, "")
			return Options{TLS: files}
		}
		both := [][]byte{secret, otherSecret}
		for _, c := range []struct {
			a, b            Options
			failure, bHears string
		}{
			{a: Options{}, b: Options{}},
			{a: Options{Secret: secret}, b: Options{Secret: secret}},
			{a: Options{Secret: secret, OtherSecrets: both}, b: Options{Secret: otherSecret, OtherSecrets: both}},
			{a: certified(ours, "a"), b: certified(ours, "b.test")},
			{a: certified(ours, "*.test"), b: certified(ours, "b")},

			{Options{Secret: secret}, Options{Secret: otherSecret}, "different cluster secret", "different cluster secret"},
			{Options{Secret: otherSecret, OtherSecrets: both}, Options{Secret: secret}, "different cluster secret", "different cluster secret"},
			{Options{}, Options{Secret: secret}, "it uses a cluster secret, and this node no", "it uses no cluster secret"},
			{Options{Secret: secret}, Options{}, "it uses no cluster secret", "it uses a cluster secret"},
			{Options{Secret: secret}, certified(ours, "b"), "it uses certificates", "it uses a cluster secret"},
			{Options{Secret: secret[1:]}, Options{Secret: secret[1:]}, "needs at least 32", "needs at least 32"},
			{certified(theirs, "a"), certified(ours, "b"), "does not trust this node", "not trusted"},
			{certified(ours, "a"), certified(theirs, "b"), "not trusted", "does not trust this node"},
			{certified(ours, "printer"), certified(ours, "b"), "names neither", "names neither"},
			{certified(ours, "a"), certified(ours, "printer"), "names neither", ""},
		} {
			w := newWire(t)
			a, b := w.start("a", c.a), w.start("b", c.b)
			for range 3 {
				expect(t, a.echo(t, "b", "confidential"), c.failure)
			}
			synctest.Wait()
			if log := b.log.String(); !strings.Contains(log, c.bHears) || strings.Count(log, "\n") > 1 {
				t.Errorf("want one line with %q, and b logged: %s", c.bHears, log)
			}
			if plain := c.failure == "" && !a.Encrypted(); strings.Contains(w.traffic.String(), "confidential") != plain {
				t.Errorf("with %+v, traffic should be plain: %v", c.a, plain)
			}
		}
	})
}

func TestPlainTrafficStaysOnLoopback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWire(t)
		a, _ := w.start("a", Options{}), w.start("b", Options{})
		for address, want := range map[string]string{"192.0.2.1:1": "not on loopback", "127.0.0.2:1": ""} {
			w.listeners[address] = w.listeners["b.test:1"]
			a.SetAddresses(map[string]string{"b": address})
			_, err := a.Dial(t.Context(), "b", "stream")
			expect(t, err, want)
		}
	})
}

func TestOnlyAGateRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWire(t)
		a, b := w.start("a", Options{Secret: secret}), w.start("b", Options{Secret: secret})
		b.Handle("stream", func(string, net.Conn) { t.Error("the handler ran") })
		dial := func(node, service, want string, wantRefused bool) {
			t.Helper()
			_, err := a.Dial(t.Context(), node, service)
			expect(t, err, want)
			if refused, ok := errors.AsType[*RefusedError](err); ok != wantRefused || ok && refused.Node != node {
				t.Errorf("%v: is a refusal: %v", err, ok)
			}
			synctest.Wait()
		}
		dial("b", "unknown", `does not serve "unknown"`, false)
		dial("c", "stream", "no address is known", false)
		a.SetAddresses(map[string]string{"b": "b.test:1", "c": "b.test:1"})
		dial("c", "stream", `leads to node "b"`, false)

		logged := a.log.String() + b.log.String()
		for _, starting := range []*node{a, b} {
			starting.SetGate(gate{})
			dial("b", "stream", "still starting", false)
			starting.SetGate(gate{pass: starting.Name()})
		}
		if now := a.log.String() + b.log.String(); now != logged {
			t.Errorf("a node that is starting was logged: %s", now)
		}

		a.SetGate(gate{pass: "a", refuse: "b"})
		dial("b", "stream", "b may not use stream", false)
		if !strings.Contains(b.log.String(), "refused by node a: b may not use stream") {
			t.Errorf("b logged: %s", &b.log)
		}
		b.SetGate(gate{pass: "b", refuse: "a"})
		dial("b", "stream", "a may not use stream", true)
		b.SetGate(nil)
		dial("b", "stream", "still starting", false)
		a.SetGate(gate{pass: strings.Repeat("x", MaxPassBytes+1)})
		dial("b", "stream", "over the limit", false)
	})
}

func TestSilenceEndsAHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWire(t)
		a := w.start("a", Options{Secret: secret})
		silent, start := w.listen("b.test:1"), time.Now()
		_, err := a.Dial(t.Context(), "b", "stream")
		expect(t, err, "no answer to the handshake")
		(<-silent.conns).Close()

		c, _ := w.dial(t.Context(), "a.test:1")
		_, err = io.ReadAll(c)
		if took := time.Since(start); err != nil || took != 2*handshakeTimeout {
			t.Errorf("the two handshakes ended after %v, with %v", took, err)
		}
	})
}

func TestIdleConnectionsCannotKeepANodeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWire(t)
		a, b := w.start("a", Options{}), w.start("b", Options{})
		for range maxStrangers + 10 {
			_, _ = w.dial(t.Context(), "b.test:1")
		}
		synctest.Wait()
		if len(b.conns) != maxStrangers {
			t.Errorf("b holds %d connections", len(b.conns))
		}
		expect(t, a.echo(t, "b", "hello"), "")
	})
}

func FuzzHandshake(f *testing.F) {
	valid := bytes.NewBufferString("TRIBUS\x01p")
	_ = send(valid, greeting{From: "a", To: "b", Service: "echo", Pass: []byte("a")})
	_ = send(valid, greeting{})
	_ = WriteFrame(valid, []byte("request"))
	f.Add(valid.Bytes())
	f.Add([]byte("TRIBUS\x01p\xff\xff\xff\xff"))
	f.Add([]byte("TRIBUS\x02p"))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		synctest.Test(t, func(t *testing.T) {
			w := newWire(t)
			a, _ := w.start("a", Options{}), w.start("b", Options{})
			c, _ := w.dial(t.Context(), "b.test:1")
			go func() { _, _ = io.Copy(io.Discard, c) }()
			_, _ = c.Write(input)
			synctest.Wait()
			c.Close()
			expect(t, a.echo(t, "b", "still there"), "")
		})
	})
}
