//go:build interop

package binders

import (
	"encoding/json"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/binarytest"
	"example.com/tribus/internal/bridge"
)

func serveTribusForBridge(t *testing.T) *binarytest.Server {
	return binarytest.Serve(t, binarytest.Command(t, binarytest.ServeArgs("--data", t.TempDir())...))
}

// runBridge returns the last report of a "tribus bridge" that must succeed.
func runBridge(t *testing.T, from, to string, args ...string) (report bridge.Report) {
	t.Helper()
	outcome := binarytest.Spawn(t, binarytest.Command(t, append([]string{"bridge", "--json", "--from", from, "--to", to}, args...)...)).Wait()
	for line := range strings.Lines(outcome.Stdout) {
		report = bridge.Report{}
		must(t, json.Unmarshal([]byte(line), &report))
	}
	if outcome.Status != 0 || !report.Done {
		t.Fatalf("the bridge ended with %+v", outcome)
	}
	return report
}

// killBridge starts one, and kills it once it has begun.
func killBridge(t *testing.T, from, to, topic string, begun func() bool) {
	t.Helper()
	p := binarytest.Spawn(t, binarytest.Command(t, "bridge", "--follow", "--from", from, "--to", to, topic))
	binarytest.Eventually(t, "the bridge has begun", func() bool { p.ExpectRunning(); return begun() })
	p.Kill()
}

func connectJetStream(t *testing.T, url string) js.JetStream {
	conn, err := nats.Connect(url, nats.Timeout(binarytest.Patience))
	must(t, err)
	t.Cleanup(conn.Close)
	api, err := js.New(conn, js.WithDefaultTimeout(binarytest.Patience))
	must(t, err)
	return api
}

func order(n int) *nats.Msg {
	return &nats.Msg{Subject: "orders.new", Header: nats.Header{"Customer": {strconv.Itoa(n % 7)}}, Data: []byte(strconv.Itoa(n))}
}

// billing declares its consumer as a program would at each start, and handles the numbers
// from first up to end. It leaves the last few of them unacknowledged.
func billing(t *testing.T, api js.JetStream, first, end, unacknowledged int) {
	t.Helper()
	consumer, err := api.CreateOrUpdateConsumer(t.Context(), "ORDERS", js.ConsumerConfig{Durable: "billing", FilterSubject: "orders.new", MaxDeliver: 5})
	must(t, err)
	for n := first; n < end; {
		batch, err := consumer.Fetch(min(end-n, 500))
		must(t, err)
		before := n
		for m := range batch.Messages() {
			if string(m.Data()) != strconv.Itoa(n) || m.Headers().Get("Customer") != strconv.Itoa(n%7) {
				t.Fatalf("got %q with %v, want %d", m.Data(), m.Headers(), n)
			}
			if n++; n == end-unacknowledged {
				must(t, m.DoubleAck(t.Context()))
			} else if n < end-unacknowledged {
				must(t, m.Ack())
			}
		}
		if must(t, batch.Error()); n == before {
			t.Fatalf("message %d never came", n)
		}
	}
}

func TestBridgeFromNATSServerAndBack(t *testing.T) {
	t.Parallel()
	const count, finished, finishedLater = 5000, 1990, 4000
	oldURL, tribusURL := "nats://"+startJetStream(t, "").Metadata["natsURL"], "nats://"+serveTribusForBridge(t).Addresses["nats"]
	old, tribus := connectJetStream(t, oldURL), connectJetStream(t, tribusURL)
	config := js.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.>"}}
	_, err := old.CreateStream(t.Context(), config)
	must(t, err)
	for n := range count {
		_, err := old.PublishMsg(t.Context(), order(n))
		must(t, err)
	}
	billing(t, old, 0, finished+10, 10)
	settings, err := old.CreateKeyValue(t.Context(), js.KeyValueConfig{Bucket: "settings"})
	must(t, err)
	for _, value := range []string{"old", "new"} {
		_, err := settings.PutString(t.Context(), "colour", value)
		must(t, err)
	}
	_, err = old.CreateStream(t.Context(), js.StreamConfig{Name: "REMINDERS", Subjects: []string{"reminders.>"}, AllowMsgSchedules: true})
	must(t, err)
	_, err = old.PublishMsg(t.Context(), &nats.Msg{Subject: "reminders.set", Header: nats.Header{
		"Nats-Schedule": {"@at 2099-01-01T00:00:00Z"}, "Nats-Schedule-Target": {"reminders.due"},
	}})
	must(t, err)

	killBridge(t, oldURL, tribusURL, "ORDERS", func() bool {
		stream, err := tribus.Stream(t.Context(), "ORDERS")
		return err == nil && stream.CachedInfo().State.Msgs > 0
	})
	report := runBridge(t, oldURL, tribusURL, "--all")
	t.Logf("after the kill, %d messages were left to copy", report.Copied-1)
	if len(report.Pending) != 1 || report.Pending[0] != (bridge.Pending{Kind: bridge.PendingTimers, Where: "REMINDERS", Count: 1}) {
		t.Errorf("%+v are pending", report.Pending)
	}
	_, err = tribus.CreateStream(t.Context(), config)
	must(t, err)
	billing(t, tribus, finished, finishedLater, 0)
	settings, err = tribus.KeyValue(t.Context(), "settings")
	must(t, err)
	if entry, err := settings.Get(t.Context(), "colour"); err != nil || string(entry.Value()) != "new" {
		t.Errorf("the bucket has %v, %v", entry, err)
	}

	next := startJetStream(t, "")
	nextURL := "nats://" + next.Metadata["natsURL"]
	if report := runBridge(t, tribusURL, nextURL, "ORDERS"); report.Copied != count {
		t.Errorf("got %+v", report)
	}
	billing(t, connectJetStream(t, nextURL), finishedLater, count, 0)

	// A bridge that follows outlasts its destination.
	following := binarytest.Spawn(t, binarytest.Command(t, "bridge", "--follow", "--from", tribusURL, "--to", nextURL, "ORDERS"))
	following.Await(&following.Stderr, "Copied 0")
	next.Server.stop(syscall.SIGTERM)
	_, err = tribus.PublishMsg(t.Context(), order(count))
	must(t, err)
	next.Server.start()
	following.Await(&following.Stderr, "Copied 1,")
	must(t, following.Cmd.Process.Signal(syscall.SIGTERM))
	if outcome := following.Wait(); outcome.Status != 0 {
		t.Errorf("it ended with %+v", outcome)
	}
	billing(t, connectJetStream(t, nextURL), count, count+1, 0)
}
