package dapr_test

import (
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/valyala/fasthttp"

	"example.com/tribus/internal/door/dapr"
)

// BenchmarkPublishToDelivery is for profiles and allocation counts. Its disk is
// simulated, and its time includes the publishers and the app.
func BenchmarkPublishToDelivery(b *testing.B) {
	var delivered atomic.Int64
	all := make(chan struct{})
	app := &fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) {
		if ctx.IsGet() {
			ctx.SetBodyString(ordersList)
		} else if delivered.Add(1) == int64(b.N) {
			close(all)
		}
	}}
	appListener, doorListener := listen(b, "127.0.0.1:0"), listen(b, "127.0.0.1:0")
	door := dapr.New(dapr.Options{
		Logger: slog.New(slog.DiscardHandler), Binder: newBinder(b),
		AppID: "shop", AppPort: appListener.Addr().(*net.TCPAddr).Port,
	})
	go func() { _ = app.Serve(appListener) }()
	go func() { _ = door.Serve(doorListener) }()
	defer func() { _, _ = door.Shutdown(b.Context()), app.Shutdown() }()

	client := &fasthttp.HostClient{Addr: doorListener.Addr().String()}
	b.ReportAllocs()
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		var req fasthttp.Request
		var resp fasthttp.Response
		req.SetRequestURI("http://localhost/v1.0/publish/pubsub/orders")
		req.Header.SetMethod("POST")
		req.Header.SetContentType("application/json")
		req.SetBodyString(`{"note":"` + strings.Repeat("x", 117) + `"}`)
		for pb.Next() {
			if err := client.Do(&req, &resp); err != nil || resp.StatusCode() != 204 {
				b.Errorf("publish: %v %s", err, resp.Body())
			}
		}
	})
	receive(b, all)
	b.StopTimer()
}
