package dapr_test

import (
	"slices"
	"strings"
	"testing"

	"example.com/tribus/binder"
	"example.com/tribus/binder/memory"
	pb "example.com/tribus/internal/door/dapr/runtimepb"
)

func TestMessageThatWasPutBackByHandIsParkedAgain(t *testing.T) {
	s := startWithPolicy(t, startApp(t, ordersList, answerWith(500)), retries(0))
	s.publish("orders?metadata.Tribus-Parked-At=2999-01-01T00:00:00Z&metadata.tribus-parked-topic=stale", "again")
	m := receive(t, s.watch("orders-parked-shop", "test"))
	if slices.ContainsFunc(m.Headers, func(h binder.Header) bool { return h.Value == "stale" || strings.HasPrefix(h.Value, "2999") }) {
		t.Fatalf("parked with %v", m.Headers)
	}
}

// startWithWildcards returns a sidecar whose broker delivers in the order of publishing.
func startWithWildcards(t *testing.T, c setup) *sidecar {
	c.binder = memory.New(nil)
	return startSidecar(t, c)
}

func TestWildcardPassesOverParkedCopies(t *testing.T) {
	c := noApp()
	c.policies.Inbound = retries(0)
	s := startWithWildcards(t, c)
	failing, all, parked := s.subscribe("orders", ""), s.subscribe("o*", ""), s.subscribe("orders-parked-*", "")
	s.publish("orders", "once")
	all.answer(all.next(), pb.Status_SUCCESS)
	failing.answer(failing.next(), pb.Status_RETRY)
	wantText(t, string(parked.next().Data), "once")
	s.publish("offers", "next")
	wantText(t, string(all.next().Data), "next")
}

func TestDeadLetterThatAWildcardMatchesDoesNotCircle(t *testing.T) {
	s := startWithWildcards(t, noApp())
	stream := s.subscribe("orders*", "orders-dead")
	s.publish("orders1", "bad")
	stream.answer(stream.next(), pb.Status_DROP)
	stream.answer(stream.next(), pb.Status_DROP)
	for _, data := range []string{"next", "last"} {
		s.publish("orders1", data)
		e := stream.next()
		wantText(t, string(e.Data), data)
		stream.answer(e, pb.Status_SUCCESS)
	}
}

// bodiesOnly is a binder like MQTT's.
type bodiesOnly struct{ *witness }

func (b bodiesOnly) Capabilities() binder.Capabilities {
	return b.witness.Capabilities() &^ binder.Headers
}

func TestMessageStaysWithABrokerThatCannotPark(t *testing.T) {
	w, c := newWitness(t), startApp(t, ordersList, answerWith(500)).setup()
	c.binder, c.policies.Inbound = bodiesOnly{w}, retries(0)
	startSidecar(t, c).publish("orders", "hi")
	if err := receive(t, w.verdicts); err == nil || len(w.moved) != 1 {
		t.Errorf("the verdict was %v, after %d publishes", err, len(w.moved))
	}
}
