package mqtt

import (
	"context"
	"log/slog"
	"net"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	paho "github.com/eclipse/paho.mqtt.golang"
	"pgregory.net/rapid"
)

func TestBadMetadataIsRefusedByName(t *testing.T) {
	for _, c := range [][2]string{
		{"url", ""}, {"url", "localhost:1883"}, {"url", "unix://socket"}, {"url", "tcp://user:secret/x@["},
		{"qos", "0"}, {"qos", "3"}, {"caCert", "secret"}, {"clientKey", "secret"}, {"consumerID", "a\x00"},
	} {
		values := map[string]string{"url": "tcp://localhost"}
		values[c[0]] = c[1]
		if _, err := parseSettings(values); err == nil || !strings.Contains(err.Error(), c[0]) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v", c, err)
		}
	}
}

func TestURLGetsItsSchemesPort(t *testing.T) {
	for given, want := range map[string]string{
		"mqtt://a": "tcp://a:1883", "tcps://u:p@[::1]": "ssl://u:p@[::1]:8883", "tls://a:1": "ssl://a:1", "wss://a/mqtt": "wss://a:443/mqtt",
	} {
		if s, err := parseSettings(map[string]string{"URL": given}); err != nil || s.broker.String() != want {
			t.Errorf("%s gave %v and %v, want %s", given, s.broker, err, want)
		}
	}
}

func TestSilentBrokerDoesNotOutlastTheContext(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		if conn, err := ln.Accept(); err == nil {
			context.AfterFunc(t.Context(), func() { conn.Close() })
		}
		cancel()
	}()
	if _, err := New(ctx, map[string]string{"url": "tcp://" + ln.Addr().String()}, nil); err == nil || !strings.Contains(err.Error(), "canceled") {
		t.Fatalf("got %v", err)
	}
}

func TestNames(t *testing.T) {
	for name, want := range map[string]struct{ topic, filter bool }{
		"a/b.c d": {true, true}, "/": {true, true}, "$aws/x": {true, true},
		"#": {false, true}, "+/a/#": {false, true}, "$share/g/a": {false, true}, "$queue/a/+": {false, true},
		"a#": {}, "#/a": {}, "a/b+": {}, "$share/g": {}, "$share/+/a": {}, "a\x00": {}, "a\n": {}, "\xff": {}, "\uffff": {},
	} {
		if topic, filter := checkTopic(name) == nil, checkFilter(name) == nil; topic != want.topic || filter != want.filter {
			t.Errorf("%q: topic %v, filter %v", name, topic, filter)
		}
	}
}

func TestMatchesAgreesWithARegexp(t *testing.T) {
	levels := func(of ...string) *rapid.Generator[[]string] { return rapid.SliceOfN(rapid.SampledFrom(of), 1, 4) }
	rapid.Check(t, func(t *rapid.T) {
		filter := strings.Join(levels("a", "b", "", "+").Draw(t, "filter"), "/") + rapid.SampledFrom([]string{"", "/#"}).Draw(t, "end")
		topic := strings.Join(levels("a", "b", "").Draw(t, "topic"), "/")
		want := regexp.MustCompile("^" + strings.NewReplacer("+", "[^/]*", "/#", "(/.*)?").Replace(filter) + "$").MatchString(topic)
		if matches(filter, topic) != want || matches("$share/g/"+filter, topic) != want {
			t.Fatalf("want %v", want)
		}
	})
	if matches("#", "$SYS/load") || !matches("$SYS/#", "$SYS/load") || !matches("#", "a") {
		t.Error("only a filter that starts with $ matches a topic that does")
	}
}

// A packet is a message at QoS 1.
type packet struct {
	paho.Message
	id    uint16
	body  []byte
	acked bool
}

func (p *packet) Duplicate() bool   { return false }
func (p *packet) Retained() bool    { return false }
func (p *packet) Qos() byte         { return 1 }
func (p *packet) Topic() string     { return "a/b" }
func (p *packet) MessageID() uint16 { return p.id }
func (p *packet) Payload() []byte   { return p.body }
func (p *packet) Ack()              { p.acked = true }

func TestMessageIsAcknowledgedOnceEveryFilterHasFinished(t *testing.T) {
	h := newHeld(t.Context(), slog.New(slog.DiscardHandler))
	inboxes, p := []*inbox{h.join("a/#"), h.join("a/b")}, new(packet)
	h.receive(p)
	for i, in := range inboxes {
		j, _ := h.take(t.Context(), in)
		if h.finish(j.parcel); p.acked != (i == 1) {
			t.Errorf("after %d filters, acknowledged is %v", i+1, p.acked)
		}
	}
}

func TestFullSessionReadsNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHeld(t.Context(), slog.New(slog.DiscardHandler))
		in, body := h.join("a/b"), make([]byte, maxHeldBytes/2)
		h.receive(&packet{id: 1, body: body})
		go h.receive(&packet{id: 2, body: body})
		first, _ := h.take(t.Context(), in)
		if synctest.Wait(); len(in.jobs) > 0 {
			t.Fatal("it took more than it has room for")
		}
		h.finish(first.parcel)
		if second, _ := h.take(t.Context(), in); second.latest.MessageID() != 2 {
			t.Fatal("the second message was lost")
		}
	})
}
