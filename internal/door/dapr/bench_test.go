package dapr_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/valyala/fasthttp"
	"google.golang.org/grpc"

	"example.com/tribus/internal/door/dapr"
	"example.com/tribus/internal/door/dapr/resource"
	pb "example.com/tribus/internal/door/dapr/runtimepb"
)

// These benchmarks go from publish to delivery, and are for profiles and
// allocation counts. The disk is simulated, and the time includes the publishers
// and the app.

var benchData = `{"note":"` + strings.Repeat("x", 117) + `"}`

// A race ends when the app has had enough messages.
type race struct {
	left     atomic.Int64
	finished chan struct{}
	app      net.Listener
	door     net.Listener
}

func newRace(b *testing.B, messages int) *race {
	r := &race{finished: make(chan struct{}), app: listen(b, "127.0.0.1:0"), door: listen(b, "127.0.0.1:0")}
	r.left.Store(int64(messages))
	return r
}

func (r *race) delivered(messages int) {
	if r.left.Add(-int64(messages)) == 0 {
		close(r.finished)
	}
}

func (r *race) run(b *testing.B, protocol string, bulk resource.Bulk, publish func(*testing.PB)) {
	c := setupFor(r.app, protocol)
	c.NoProgrammaticSubscriptions, c.binder = true, newBinder(b)
	c.subscriptions = []resource.Subscription{{PubSub: "pubsub", Topic: "orders", Rules: []resource.Rule{{Path: "/"}}, Bulk: bulk}}
	door, err := dapr.New(c.Options)
	must(b, err)
	must(b, door.Load(b.Context(), c.resources()))
	serve := door.ServeAPI
	if protocol == "grpc" {
		serve = door.ServeGRPC
	}
	go func() { _ = serve(r.door) }()
	defer func() { _ = door.Shutdown(b.Context()) }()

	b.ReportAllocs()
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(publish)
	receive(b, r.finished)
	b.StopTimer()
}

func (r *race) runHTTP(b *testing.B, app fasthttp.RequestHandler, bulk resource.Bulk, path, body string) {
	server := &fasthttp.Server{Handler: app}
	go func() { _ = server.Serve(r.app) }()
	defer func() { _ = server.Shutdown() }()

	client := &fasthttp.HostClient{Addr: r.door.Addr().String()}
	r.run(b, "http", bulk, func(loop *testing.PB) {
		var req fasthttp.Request
		var resp fasthttp.Response
		req.SetRequestURI("http://localhost/v1.0/publish/" + path)
		req.Header.SetMethod("POST")
		req.Header.SetContentType("application/json")
		req.SetBodyString(body)
		for loop.Next() {
			if err := client.Do(&req, &resp); err != nil || resp.StatusCode() != 204 {
				b.Errorf("publish: %v %s", err, resp.Body())
			}
		}
	})
}

func BenchmarkHTTP(b *testing.B) {
	r := newRace(b, b.N)
	r.runHTTP(b, func(*fasthttp.RequestCtx) { r.delivered(1) }, resource.Bulk{}, "pubsub/orders", benchData)
}

// An operation is 100 messages.
func BenchmarkBulkHTTP(b *testing.B) {
	entries := make([]string, 100)
	for i := range entries {
		entries[i] = fmt.Sprintf(`{"entryId":"%d","contentType":"application/json","event":%s}`, i, benchData)
	}
	r := newRace(b, b.N*len(entries))
	r.runHTTP(b, func(ctx *fasthttp.RequestCtx) {
		var bulk struct {
			Entries []struct{ EntryID, Status string }
		}
		_ = json.Unmarshal(ctx.PostBody(), &bulk)
		for i := range bulk.Entries {
			bulk.Entries[i].Status = "SUCCESS"
		}
		_ = json.NewEncoder(ctx).Encode(map[string]any{"statuses": bulk.Entries})
		r.delivered(len(bulk.Entries))
	}, resource.Bulk{Enabled: true, MaxAwaitDurationMs: 10}, "bulk/pubsub/orders", "["+strings.Join(entries, ",")+"]")
}

func BenchmarkGRPC(b *testing.B) {
	r := newRace(b, b.N)
	app := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		defer r.delivered(1)
		if err := stream.RecvMsg(new(pb.TopicEventRequest)); err != nil {
			return err
		}
		return stream.SendMsg(new(pb.TopicEventResponse))
	}))
	go func() { _ = app.Serve(r.app) }()
	defer app.Stop()

	conn := dialGRPC(b, r.door)
	r.run(b, "grpc", resource.Bulk{}, func(loop *testing.PB) {
		request := &pb.PublishEventRequest{PubsubName: "pubsub", Topic: "orders", DataContentType: "application/json", Data: []byte(benchData)}
		for loop.Next() {
			if err := conn.Invoke(context.Background(), "/"+pb.Service+"/PublishEvent", request, new(pb.Empty)); err != nil {
				b.Error(err)
			}
		}
	})
}
