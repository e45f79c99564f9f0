package peer

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// fakeDNS makes every name resolve to the address stored in its result, or to none.
func fakeDNS(t *testing.T) *atomic.Pointer[netip.Addr] {
	current, real := new(atomic.Pointer[netip.Addr]), net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = real })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go answerDNS(server, current.Load())
		return client, nil
	}}
	return current
}

func answerDNS(c net.Conn, ip *netip.Addr) {
	defer c.Close()
	var size uint16
	var m dnsmessage.Message
	_ = binary.Read(c, binary.BigEndian, &size)
	query, _ := io.ReadAll(io.LimitReader(c, int64(size)))
	if m.Unpack(query) != nil {
		return
	}
	m.Response, m.Authoritative = true, true
	if question := m.Questions[0]; ip == nil {
		m.RCode = dnsmessage.RCodeNameError
	} else if question.Type == dnsmessage.TypeA {
		header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
		m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: ip.As4()}}}
	}
	answer, _ := m.Pack()
	_, _ = c.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...))
}

func TestANameMayResolveLateAndMove(t *testing.T) {
	old, err := net.Listen("tcp", "127.0.0.3:0")
	if err != nil {
		t.Skipf("this system has one loopback address: %v", err)
	}
	_, port, _ := net.SplitHostPort(old.Addr().String())
	moved, err := net.Listen("tcp", "127.0.0.4:"+port)
	expect(t, err, "")

	dns, a := fakeDNS(t), New(Options{Name: "a", Secret: secret})
	defer a.Close()
	a.SetGate(gate{pass: "a"})
	a.SetAddresses(map[string]string{"b": "b.test:" + port})
	_, err = a.Dial(t.Context(), "b", "where")
	expect(t, err, "the name does not resolve: no such host")

	for _, listener := range []net.Listener{old, moved} {
		b := New(Options{Name: "b", Secret: secret})
		b.SetGate(gate{pass: "b"})
		b.Handle("where", func(_ string, c net.Conn) { _, _ = io.WriteString(c, c.LocalAddr().String()) })
		go func() { _ = b.Serve(listener) }()
		dns.Store(new(netip.MustParseAddrPort(listener.Addr().String()).Addr()))

		c, err := a.Dial(t.Context(), "b", "where")
		expect(t, err, "")
		if where, err := io.ReadAll(c); err != nil || string(where) != listener.Addr().String() {
			t.Errorf("reached %q (%v), want %s", where, err, listener.Addr())
		}
		b.Close()
	}
}
