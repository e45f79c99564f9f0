package e2e

import (
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/binarytest"
	"example.com/tribus/internal/broker"
)

// An origin is one way for the topic to come about.
type origin struct {
	// streamFirst makes the stream before any other door has used the name, and
	// streamLater after one has.
	streamFirst, streamLater bool
	queues                   int
}

func TestEveryDoorReachesEveryDoorAcrossACrash(t *testing.T) {
	t.Parallel()
	for name, o := range map[string]origin{
		"stream created first":      {streamFirst: true, queues: 1},
		"topic made on first use":   {queues: 4},
		"topic adopted by a stream": {streamLater: true, queues: 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			crossDoors(t, o)
		})
	}
}

func crossDoors(t *testing.T, o origin) {
	dir := t.TempDir()
	if o.streamFirst {
		// With no app yet, whose subscription would be a first use.
		s := serve(t, "--data", dir)
		s.createStream()
		s.kill()
	}

	// The first round reaches every subscriber, and each group confirms it.
	s, app := serveWithApp(t, dir)
	core := s.subscribeCore()
	if o.streamLater {
		s.awaitFirstUse()
		s.createStream()
	}
	consumed := s.publishThroughEveryDoor("consumed", o)
	durable, err := s.jetStream().CreateConsumer(t.Context(), topic, jetstream.ConsumerConfig{Durable: group, AckPolicy: jetstream.AckExplicitPolicy})
	must(t, err)
	push := s.consumeRocketMQ()
	fetchAll(t, durable, consumed...)
	for _, in := range []inbox{core, push.inbox, app} {
		in.expect(t, consumed...)
	}
	s.confirmOffsets(push, o.queues, len(consumed))
	must(t, push.client.Shutdown())
	confirmDaprAcks(t, dir)
	s.kill()

	// The second is acknowledged to its publishers while every group is away.
	s = serve(t, "--data", dir)
	unconsumed := s.publishThroughEveryDoor("unconsumed", o)
	s.kill()

	// The groups get the second round and a third, and none of the first again.
	s, app = serveWithApp(t, dir)
	core = s.subscribeCore()
	durable, err = s.jetStream().Consumer(t.Context(), topic, group)
	must(t, err)
	push = s.consumeRocketMQ()
	fetchAll(t, durable, unconsumed...)
	for _, in := range []inbox{push.inbox, app} {
		in.expect(t, unconsumed...)
	}
	fresh := s.publishThroughEveryDoor("fresh", o)
	fetchAll(t, durable, fresh...)
	for _, in := range []inbox{core, push.inbox, app} {
		in.expect(t, fresh...)
	}

	// All are still there, once each, for a newcomer.
	all := slices.Concat(consumed, unconsumed, fresh)
	audit, err := s.jetStream().CreateConsumer(t.Context(), topic, jetstream.ConsumerConfig{Durable: "audit", AckPolicy: jetstream.AckExplicitPolicy})
	must(t, err)
	fetchAll(t, audit, all...)
	printed := s.cli("", "sub", topic, "--count", strconv.Itoa(len(all))).Stdout
	for _, text := range all {
		if !strings.Contains(printed, text) {
			t.Errorf("tribus sub did not print %q:\n%s", text, printed)
		}
	}
}

// serveWithApp starts a server with a Dapr app that takes every message.
func serveWithApp(t *testing.T, dir string) (*server, inbox) {
	t.Helper()
	app := newInbox("Dapr app")
	return serve(t, append(startDaprApp(t, app.add), "--data", dir)...), app
}

func (s *server) createStream() {
	s.t.Helper()
	_, err := s.jetStream().CreateStream(s.t.Context(), jetstream.StreamConfig{Name: topic, Subjects: []string{topic}})
	must(s.t, err)
}

// awaitFirstUse returns once the app's subscription has made the topic.
func (s *server) awaitFirstUse() {
	s.t.Helper()
	js := s.jetStream()
	binarytest.Eventually(s.t, "the topic exists", func() bool {
		_, err := js.Stream(s.t.Context(), topic)
		return err == nil
	})
}

// publishThroughEveryDoor returns the three messages once they are stored.
func (s *server) publishThroughEveryDoor(round string, o origin) []string {
	s.t.Helper()
	fromDapr, fromNATS, fromRocketMQ := "Dapr's "+round, "NATS's "+round, "RocketMQ's "+round
	s.publishDapr(fromDapr)

	js := s.jetStream()
	if o.streamFirst || o.streamLater {
		_, err := js.Publish(s.t.Context(), topic, []byte(fromNATS))
		must(s.t, err)
	} else {
		// Only a stream takes requests. The next acknowledged message covers this one.
		must(s.t, js.Conn().Publish(topic, []byte(fromNATS)))
		must(s.t, js.Conn().FlushTimeout(patience))
	}

	s.publishRocketMQ(fromRocketMQ)
	return []string{fromDapr, fromNATS, fromRocketMQ}
}

// confirmDaprAcks returns once the data folder shows that the app has consumed
// everything. Dapr tells an app nothing of what became of its answer, so this
// recovers a copy of the folder and looks.
func confirmDaprAcks(t *testing.T, dir string) {
	t.Helper()
	binarytest.Eventually(t, "the Dapr app's acks are stored", func() bool {
		scratch := t.TempDir()
		defer func() { must(t, os.RemoveAll(scratch)) }()
		// A copy that raced with a write may be of no use. The next one will be.
		if os.CopyFS(scratch, os.DirFS(dir)) != nil {
			return false
		}
		b, err := broker.Open(broker.Options{Dir: scratch, Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			return false
		}
		defer func() { must(t, b.Close()) }()
		state, err := b.Topic(topic).Group(broker.GroupName{Door: "binder", Name: group}).State()
		must(t, err)
		return state.InFlight == 0 && state.Remaining == 0
	})
}
