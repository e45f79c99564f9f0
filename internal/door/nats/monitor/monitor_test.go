package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"

	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/router"
)

const patience = 30 * time.Second

type fixture struct {
	*Monitor
	t *testing.T
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, door nats.Options, options Options) fixture {
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	ws, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	options.Server = nats.New(door)
	options.Clients, options.WebSocket = tcp.Addr().(*net.TCPAddr).AddrPort(), ws.Addr().(*net.TCPAddr).AddrPort()
	go func() { _ = options.Server.Serve(tcp) }()
	go func() { _ = options.Server.ServeWebSocket(ws) }()
	t.Cleanup(func() { check(t, options.Server.Shutdown(context.Background())) })
	return fixture{New(options), t}
}

func (f fixture) connect(url, name string) *natsgo.Conn {
	nc, err := natsgo.Connect(url, natsgo.Name(name), natsgo.Timeout(patience), natsgo.NoReconnect())
	check(f.t, err)
	f.t.Cleanup(nc.Close)
	return nc
}

// startBusy has three clients. The first sent 3 messages of 10 bytes and is gone.
// The second got them all, and the third got them twice over WebSocket.
func startBusy(t *testing.T) fixture {
	f := start(t, nats.Options{Router: router.New(), ServerName: "east", MaxPayloadBytes: 1000}, Options{})
	publisher := f.connect(f.options.Clients.String(), "publisher")
	worker := f.connect(f.options.Clients.String(), "worker")
	browser := f.connect("ws://"+f.options.WebSocket.String(), "browser")

	work, err := worker.QueueSubscribeSync("orders.*", "q")
	check(t, errors.Join(err, work.AutoUnsubscribe(10), worker.Flush()))
	for _, pattern := range []string{"orders.new", ">", "refunds"} {
		_, err := browser.SubscribeSync(pattern)
		check(t, errors.Join(err, browser.Flush()))
	}
	for range 3 {
		check(t, publisher.Publish("orders.new", []byte("0123456789")))
	}
	check(t, errors.Join(publisher.Flush(), worker.Flush(), browser.Flush()))
	publisher.Close()
	for deadline := time.Now().Add(patience); len(f.server.Stats().Closed) == 0; runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatal("the publisher's connection stays open")
		}
	}
	return f
}

func (f fixture) get(target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	f.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	return w
}

// pick follows a dotted path through JSON. "*" stands for each item of a list.
func pick(value any, path string) any {
	if path == "" {
		return value
	}
	step, rest, _ := strings.Cut(path, ".")
	switch value := value.(type) {
	case map[string]any:
		return pick(value[step], rest)
	case []any:
		if i, err := strconv.Atoi(step); err == nil && i < len(value) {
			return pick(value[i], rest)
		}
		picked := []any{}
		for _, item := range value {
			picked = append(picked, pick(item, rest))
		}
		return picked
	}
	return nil
}

// expect checks an answer against blank-separated pairs of path=JSON.
func (f fixture) expect(target, pairs string) {
	f.t.Helper()
	var body any
	if w := f.get(target); json.Unmarshal(w.Body.Bytes(), &body) != nil {
		f.t.Fatalf("%s: %d %s", target, w.Code, w.Body)
	}
	for pair := range strings.FieldsSeq(pairs) {
		path, want, _ := strings.Cut(pair, "=")
		var got strings.Builder
		encoder := json.NewEncoder(&got)
		encoder.SetEscapeHTML(false)
		check(f.t, encoder.Encode(pick(body, path)))
		if strings.Join(strings.Fields(got.String()), "") != want {
			f.t.Errorf("%s: %s is %s, want %s", target, path, strings.TrimSpace(got.String()), want)
		}
	}
}

func TestEndpoints(t *testing.T) {
	f := startBusy(t)
	for target, pairs := range map[string]string{
		"/varz": fmt.Sprintf(`server_id=%q port=%d websocket.port=%d`, f.server.ID(), f.options.Clients.Port(), f.options.WebSocket.Port()) +
			` server_name="east" max_payload=1000 ping_interval=120000000000 connections=2 total_connections=3 subscriptions=4
			in_msgs=3 in_bytes=30 out_msgs=9 out_bytes=90 slow_consumers=0 http_req_stats./varz=1`,

		"/connz": `num_connections=2 total=2 offset=0 limit=1024 connections.*.name=["worker","browser"]
			connections.*.type=["nats","websocket"] connections.*.out_msgs=[3,6] connections.*.out_bytes=[30,60]
			connections.*.subscriptions=[1,3] connections.0.ip="127.0.0.1" connections.0.lang="go"
			connections.0.pending_bytes=0 connections.0.subscriptions_list=null connections.0.stop=null`,
		"/connz?offset=1&limit=1":                      `num_connections=1 total=2 connections.*.cid=[3]`,
		"/connz?offset=9223372036854775807&limit=-1":   `total=2 limit=1024 connections=[]`,
		"/connz?offset=1&limit=9223372036854775807":    `connections.*.cid=[3]`,
		"/connz?sort=subs":                             `connections.*.cid=[3,2]`,
		"/connz?sort=bytes_to&state=any":               `connections.*.cid=[3,2,1]`,
		"/connz?sort=msgs_from&state=all":              `connections.*.in_msgs=[3,0,0]`,
		"/connz?state=closed&sort=reason&subs=1":       `connections.*.reason=["ClientClosed"] connections.0.in_bytes=30`,
		"/connz?cid=3&subs=true":                       `connections.*.subscriptions_list=[["orders.new",">","refunds"]]`,
		"/connz?cid=2&subs=detail&acc=$G":              `connections.0.subscriptions_list_detail=[{"cid":2,"max":10,"msgs":3,"qgroup":"q","sid":"1","subject":"orders.*"}]`,
		"/connz?cid=1":                                 `total=0 connections=[]`,
		"/connz?acc=other":                             `connections=[]`,
		"/connz?user=joe":                              `connections=[]`,
		"/subsz":                                       `num_subscriptions=4 num_inserts=4 num_removes=0 subscriptions_list=null`,
		"/subsz?subs=1&offset=1&limit=2":               `total=4 subscriptions_list.*.subject=["orders.new",">"]`,
		"/subscriptionsz?subs=1&test=refunds":          `total=2 subscriptions_list.*.msgs=[3,0] subscriptions_list.0.account="$G"`,
		"/subsz?subs=1&acc=other":                      `num_subscriptions=0 total=0`,
		"/routez":                                      `server_name="east" num_routes=0 routes=[]`,
		"/leafz":                                       `leafnodes=0 leafs=[]`,
		"/gatewayz":                                    `outbound_gateways={} inbound_gateways={}`,
		"/accountz":                                    `accounts=["$G"]`,
		"/accountz?acc=$G":                             `account_detail.client_connections=2 account_detail.sublist_stats.num_subscriptions=4`,
		"/accstatz":                                    `account_statz.*.conns=[2] account_statz.0.sent={"bytes":90,"msgs":9} account_statz.0.received.msgs=3`,
		"/healthz?js-enabled-only=true":                `={"status":"ok"}`,
		"/healthz?account=other&details=true":          `status="error" errors.*.type=["ACCOUNT"]`,
		"/healthz?account=other&js-server-only=1&a=no": `status="ok"`,
	} {
		f.expect(target, pairs)
	}
}

func TestUnusedAccountIsShownOnRequest(t *testing.T) {
	f := start(t, nats.Options{Router: router.New()}, Options{})
	f.expect("/accstatz", `account_statz=[]`)
	f.expect("/accstatz?unused=1", `account_statz.*.acc=["$G"]`)
}

func TestBadQueries(t *testing.T) {
	f := start(t, nats.Options{Router: router.New()}, Options{})
	for _, target := range []string{
		"/connz?sort=size", "/connz?sort=stop", "/connz?state=ajar", "/connz?limit=x", "/connz?cid=-1", "/connz?subs=maybe",
		"/subsz?test=a.*", "/accountz?acc=other", "/accstatz?unused=x", "/healthz?details=x", "/healthz?stream=a",
	} {
		if w := f.get(target); w.Code != http.StatusBadRequest {
			t.Errorf("%s: %d %s", target, w.Code, w.Body)
		}
	}
}

func TestProcessFigures(t *testing.T) {
	var gauge cpuGauge
	gauge.start()
	gauge.at, gauge.used = gauge.at.Add(-time.Hour), gauge.used-30*time.Minute
	if percent := gauge.percent(); percent < 49 || percent > 51 {
		t.Errorf("half an hour in an hour is %v%%", percent)
	}
	if resident := residentBytes(); resident < 1<<20 {
		t.Errorf("%d bytes are resident", resident)
	}
}

func TestSpell(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0s", 59999 * time.Millisecond: "59s", time.Hour + time.Second: "1h0m1s", 367 * 24 * time.Hour: "1y2d0h0m0s",
	} {
		if got := spell(d); got != want {
			t.Errorf("spell(%v) = %q, want %q", d, got, want)
		}
	}
}
