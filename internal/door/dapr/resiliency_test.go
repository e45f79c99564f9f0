package dapr_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/resource"
)

func retries(n int) resource.Policy {
	return resource.Policy{Retry: &resource.Retry{Interval: time.Millisecond, MaxRetries: n}}
}

func startWithPolicy(t *testing.T, a *app, inbound resource.Policy) *sidecar {
	c := a.setup()
	c.policies.Inbound = inbound
	return startSidecar(t, c)
}

func wantAttempts(t *testing.T, a *app, data string, n int) {
	t.Helper()
	for attempt := 1; attempt <= n; attempt++ {
		if d := receive(t, a.got); d.event["data"] != data || d.header.Get("Tribus-Attempt") != strconv.Itoa(attempt) {
			t.Fatalf("attempt %d at %s is %s with %v", attempt, data, d.body, d.header)
		}
	}
}

func TestOnlyMatchingCodesAreRetried(t *testing.T) {
	a := startApp(t, deadList, func(w http.ResponseWriter, _ *http.Request, d delivery) {
		status, _ := strconv.Atoi(d.event["data"].(string))
		w.WriteHeader(status)
		_, _ = w.Write([]byte(`{"status":"RETRY"}`))
	})
	policy := retries(2)
	policy.Retry.HTTPCodes = resource.Codes{{First: 500, Last: 599}}
	s := startWithPolicy(t, a, policy)
	dead := s.watch("dead", "test")
	for status, attempts := range map[string]int{"503": 3, "200": 3, "400": 1, "404": 1} {
		s.publish("orders", status)
		wantAttempts(t, a, status, attempts)
		wantFields(t, decode(t, receive(t, dead).Body), map[string]any{"data": status})
	}
	wantAllSettled(t, s)
}

func TestTopicIsNotItsOwnDeadLetterTopic(t *testing.T) {
	a := startApp(t, strings.Replace(deadList, `"dead"`, `"orders"`, 1), answerWith(500))
	startSidecar(t, a.setup()).publish("orders", "hi")
	wantAttempts(t, a, "hi", 3)
}

func TestTimeoutEndsAnAttempt(t *testing.T) {
	s := startWithPolicy(t, startApp(t, deadList, holdUntil(nil)), resource.Policy{Timeout: 20 * time.Millisecond})
	s.publish("orders", "slow")
	wantFields(t, decode(t, receive(t, s.watch("dead", "test")).Body), map[string]any{"data": "slow"})
}

func TestAttemptsAreCountedAcrossRestarts(t *testing.T) {
	a := startApp(t, ordersList, holdUntil(nil))
	c := a.setup()
	c.binder = newBinder(t)
	s := startSidecar(t, c)
	s.publish("orders", "hi")
	wantAttempts(t, a, "hi", 1)
	s.do("POST", "/v1.0/shutdown", nil, "dapr-force-shutdown", "true")
	receive(t, s.ShutdownRequested())
	s.stop()

	startSidecar(t, c)
	if got := receive(t, a.got).header.Get("Tribus-Attempt"); got != "2" {
		t.Fatalf("attempt %s", got)
	}
}

func TestMessageExpiresBetweenRetries(t *testing.T) {
	s := startWithPolicy(t, startApp(t, deadList, answerWith(500)), retries(-1))
	s.publish("orders?metadata.ttl=50ms", "stale")
	wantFields(t, decode(t, receive(t, s.watch("dead", "test")).Body), map[string]any{"data": "stale"})
}

func TestParkingAndReplay(t *testing.T) {
	var mended atomic.Bool
	a := startApp(t, ordersList, func(w http.ResponseWriter, _ *http.Request, d delivery) {
		if !mended.Load() || d.event["data"] == "hopeless" {
			w.WriteHeader(500)
		}
	})
	s := startWithPolicy(t, a, retries(1))
	parked := s.watch("orders-parked-shop", "test")
	var ids []any
	for _, data := range []string{"hopeless", "curable"} {
		s.store(binder.Message{Body: []byte(data)})
		ids = append(ids, receive(t, a.got).event["id"])
		receive(t, a.got)
		if m := receive(t, parked); string(m.Body) != data || !strings.Contains(m.Headers[len(m.Headers)-1].Value, "status 500") {
			t.Fatalf("parked %+v", m)
		}
	}

	mended.Store(true)
	if _, answer := s.do("POST", "/v1.0/tribus/replay/pubsub/orders", nil); answer != `{"delivered":1,"dropped":0,"parked":1}` {
		t.Fatal(answer)
	}
	for _, id := range ids {
		d := receive(t, a.got)
		if wantFields(t, d.event, map[string]any{"id": id, "topic": "orders"}); d.header.Get("Tribus-Parked-At") != "" {
			t.Errorf("replayed with %v", d.header)
		}
	}
	if m := receive(t, s.watch("orders-parked-shop", "shop")); string(m.Body) != "hopeless" {
		t.Fatalf("%s is still parked", m.Body)
	}
	wantAllSettled(t, s)
}

func breaker() resource.Policy {
	return resource.Policy{Breaker: &resource.Breaker{Name: "b", Trip: "consecutiveFailures > 0", Timeout: time.Hour, MaxRequests: 1}}
}

func TestOpenBreakerDeadLettersUnseen(t *testing.T) {
	a := startApp(t, deadList, answerWith(500))
	s := startWithPolicy(t, a, breaker())
	dead := s.watch("dead", "test")
	for _, data := range []string{"trips", "unseen"} {
		s.publish("orders", data)
		wantFields(t, decode(t, receive(t, dead).Body), map[string]any{"data": data})
	}
	if len(a.got) != 1 {
		t.Fatalf("the app had %d calls", len(a.got))
	}
}

func TestOpenBreakerUsesUpNoAttempts(t *testing.T) {
	a := startApp(t, ordersList, answerWith(500))
	c := a.setup()
	c.binder, c.policies.Inbound = newBinder(t), breaker()
	c.policies.Inbound.Retry = &resource.Retry{}
	s := startSidecar(t, c)
	s.publish("orders", "trips")
	receive(t, s.watch("orders-parked-shop", "test"))
	s.publish("orders", "waits")
	s.stop()

	c.policies = resource.Policies{}
	startSidecar(t, c)
	wantAttempts(t, a, "trips", 1)
	wantAttempts(t, a, "waits", 1)
}

func TestOrderPerKeyOutlastsFailures(t *testing.T) {
	a := startApp(t, `[{"pubsubname":"pubsub","topic":"orders","route":"/","metadata":{"ordered":"true"}}]`, func(w http.ResponseWriter, r *http.Request, _ delivery) {
		if r.Header.Get("Tribus-Attempt") == "1" {
			w.WriteHeader(500)
		}
	})
	s := startSidecar(t, a.setup())
	for n := range 5 {
		s.publish("orders?metadata.partitionKey=k", strconv.Itoa(n))
	}
	for n := range 5 {
		wantAttempts(t, a, strconv.Itoa(n), 2)
	}
}

func TestDelayedMessages(t *testing.T) {
	a := startApp(t, ordersList, nil)
	s := startSidecar(t, a.setup())
	s.publish("orders?metadata.deliverAfter=1h", "later")
	s.publish("orders?metadata.deliverAt=2200-01-01T00:00:00Z", "later")
	earliest := time.Now().Add(50 * time.Millisecond)
	s.publish("orders?metadata.deliverAfter=50ms", "soon")
	if d := receive(t, a.got); d.event["data"] != "soon" || time.Now().Before(earliest) {
		t.Fatalf("got %s", d.body)
	}
}

func TestOutboundRetriesStopWhenTheCallerLeaves(t *testing.T) {
	var failures atomic.Int32
	s := startSidecar(t, setup{policies: resource.Policies{Outbound: retries(-1)}, binder: &interceptor{newBinder(t), func(topic string) error {
		// Each retry takes a millisecond or more, so the caller is being watched by the last.
		if topic == "never" || failures.Add(1) < 200 {
			return errors.New("disk full")
		}
		return nil
	}}})
	conn, err := net.Dial("tcp", s.address)
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	send := func(topic string) {
		_, err := io.WriteString(conn, "POST /v1.0/publish/pubsub/"+topic+" HTTP/1.1\r\nHost: localhost\r\n\r\n")
		must(t, err)
	}
	send("slow")
	s.awaitMetadata("") // a round trip, so that the next request comes in a later read
	send("never")
	must(t, conn.(*net.TCPConn).CloseWrite())
	answers, err := io.ReadAll(conn)
	must(t, err)
	wantText(t, string(answers), "204 No Content", "topic never in pubsub pubsub: disk full")
}
