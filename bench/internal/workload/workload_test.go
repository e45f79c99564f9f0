package workload

import (
	"errors"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"example.com/tribus/bench/internal/rawnats"
	"example.com/tribus/bench/internal/server"
)

func runOnPeer(t *testing.T, w *Workload, messages int, mappings map[string]string) (*Trial, error) {
	t.Helper()
	peer, err := natsserver.NewServer(&natsserver.Options{
		Host: "127.0.0.1", Port: natsserver.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true,
	})
	if err != nil {
		t.Fatal(err)
	}
	peer.Start()
	defer peer.WaitForShutdown()
	defer peer.Shutdown()
	if !peer.ReadyForConnections(time.Minute) {
		t.Fatal("nats-server did not start")
	}
	for from, to := range mappings {
		if err := peer.GlobalAccount().AddMapping(from, to); err != nil {
			t.Fatal(err)
		}
	}
	return runAt(t, w, messages, server.Endpoints{NATS: peer.Addr().String()})
}

// runOnStreamingPeer uses the real program, which cannot be linked beside this nats-server.
func runOnStreamingPeer(t *testing.T, lab *server.Lab, w *Workload, messages int) (*Trial, error) {
	t.Helper()
	peer, err := lab.Start(t.Context(), server.NATSStreaming)
	if err != nil {
		t.Fatal(err)
	}
	trial, err := runAt(t, w, messages, peer.Endpoints)
	return trial, errors.Join(err, peer.Stop())
}

func runAt(t *testing.T, w *Workload, messages int, peer server.Endpoints) (_ *Trial, err error) {
	t.Helper()
	measured := 0
	trial := &Trial{
		Endpoints: peer,
		Messages:  messages,
		Measure:   func(part func() error) error { measured++; return part() },
	}
	if err = w.Run(t.Context(), trial); err == nil && measured != 1 {
		t.Errorf("measured %d parts, want 1", measured)
	}
	return trial, err
}

func TestEveryWorkloadPassesOnThePeer(t *testing.T) {
	t.Chdir("../..")
	lab := &server.Lab{Dir: t.TempDir()}
	if _, err := lab.Build(t.Context(), server.NATSStreaming); err != nil {
		t.Fatal(err)
	}
	for _, w := range natsWorkloads {
		run := func(t *testing.T, messages int) (*Trial, error) {
			if w.Peers[0].Server == server.NATSStreaming {
				return runOnStreamingPeer(t, lab, w, messages)
			}
			return runOnPeer(t, w, messages, nil)
		}
		t.Run(w.Name, func(t *testing.T) {
			// The larger count laps the ring of frames and ends inside a window and a pull.
			for _, messages := range []int{1, 2*publishWindow + 123} {
				trial, err := run(t, messages)
				if err != nil {
					t.Fatalf("%d messages: %v", messages, err)
				}
				if w.Latency != (len(trial.Latencies) == messages) {
					t.Errorf("%d latencies for %d messages", len(trial.Latencies), messages)
				}
			}
		})
	}
}

// Their peers need more than Go, or than one process.
func TestOtherWorkloadsPassOnTribus(t *testing.T) {
	t.Chdir("../..")
	lab := &server.Lab{Dir: t.TempDir()}
	for _, w := range All {
		if w.Tribus == nil || w.Tribus == server.TribusForJava || w.Tribus.NeedsDaprd() {
			continue
		}
		if _, err := lab.Build(t.Context(), w.Tribus); err != nil {
			t.Fatal(err)
		}
		tribus, err := lab.Start(t.Context(), w.Tribus)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := runAt(t, w, publishWindow+123, tribus.Endpoints); err != nil {
			t.Errorf("%s: %v", w.Name, tribus.WithLog(err))
		}
		if err := tribus.Stop(); err != nil {
			t.Error(err)
		}
	}
}

func TestALostMessageFailsTheRun(t *testing.T) {
	w := &Workload{drive: rawCore{bodyBytes: smallBytes, subscribers: 2, subjects: 10}.drive}
	_, err := runOnPeer(t, w, 100, map[string]string{subject + ".00003": "elsewhere"})
	if err == nil || !strings.Contains(err.Error(), `want "orders.00003"`) {
		t.Errorf("got %v, want the lost message named", err)
	}
}

func TestAnUnstoredPublishFailsTheRun(t *testing.T) {
	w := &Workload{drive: rawPublishPipelined(smallBytes)}
	_, err := runOnPeer(t, w, 100, map[string]string{subject: "elsewhere"})
	if err == nil || !strings.Contains(err.Error(), "503") {
		t.Errorf("got %v, want no responders", err)
	}
}

func TestBodiesCatchWrongMessages(t *testing.T) {
	bodies := newBodies(smallBytes, 1)
	body := bodies.write(nil, 7)
	if err := bodies.check(body, 7); err != nil {
		t.Fatal(err)
	}
	if bodies.check(body, 7+fillers) == nil || bodies.check(body[:3], 7) == nil || newBodies(smallBytes, 2).check(body, 7) == nil {
		t.Error("a body passed under another number, length or seed")
	}
	for i := range body {
		body[i] ^= 1
		if bodies.check(body, 7) == nil {
			t.Errorf("damage to byte %d passed", i)
		}
		body[i] ^= 1
	}
}

func TestCheckPubAck(t *testing.T) {
	for ack, good := range map[string]bool{
		`{"stream":"ORDERS","seq":42}`:                     true,
		`{"seq": 42, "stream": "ORDERS", "domain": "d"}`:   true,
		`{"stream":"ORDERS","seq":43}`:                     false,
		`{"stream":"OTHERS","seq":42}`:                     false,
		`{"stream":"ORDERS","seq":42,"duplicate":true}`:    false,
		`{"error":{"code":503},"stream":"ORDERS","seq":0}`: false,
		`{"stream":"ORDERS","seq":}`:                       false,
		``:                                                 false,
	} {
		if err := checkPubAck([]byte(ack), streamName, 42); (err == nil) != good {
			t.Errorf("%s: %v", ack, err)
		}
	}
}

func TestEachRequestHasItsOwnReplySubject(t *testing.T) {
	in := inbox("in.")
	if got := string(in.subject(0x7edc3210)); got != "in.abcdmnoh" {
		t.Errorf("subject is %q", got)
	}
	reply := &rawnats.Msg{Subject: in.subject(5)}
	if in.checkReply(reply, 5) != nil || in.checkReply(reply, 6) == nil {
		t.Error("the reply to request 5 must match it and no other")
	}
}
