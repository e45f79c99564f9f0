package workload

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/valyala/fasthttp"

	"example.com/tribus/bench/internal/rawnats"
)

type daprHTTP struct{}

func (daprHTTP) serve(ctx context.Context, listener net.Listener, bulk bool, delivered func([]byte)) error {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	app := fasthttp.Server{NoDefaultServerHeader: true, NoDefaultDate: true, Handler: func(c *fasthttp.RequestCtx) {
		switch string(c.RequestURI()) {
		case "/" + daprTopic:
			delivered(c.PostBody())
			if bulk {
				c.SetContentType("application/json")
				c.SetBody(bulkSuccess(c.PostBody()))
			}
		case "/dapr/subscribe":
			c.SetContentType("application/json")
			c.SetBody(fmt.Appendf(nil, `[{"pubsubname":%q,"topic":%q,"route":"/%[2]s","bulkSubscribe":{"enabled":%t,"maxMessagesCount":%d,"maxAwaitDurationMs":%d}}]`,
				daprComponent, daprTopic, bulk, daprBulk, bulkAwaitMillis))
		default:
			c.NotFound()
		}
	}}
	return app.Serve(listener)
}

// bulkAwaitMillis is short, because daprd's Redis component passes on only ten messages at a time, and so
// waits this long for each bulk.
const bulkAwaitMillis = 1

func bulkSuccess(request []byte) []byte {
	answer := []byte(`{"statuses":[ `)
	for id := range valuesAfter(request, `"entryId":"`, `"`) {
		answer = append(append(append(answer, `{"entryId":"`...), id...), `","status":"SUCCESS"},`...)
	}
	return append(answer[:len(answer)-1], "]}"...)
}

func (daprHTTP) dial(ctx context.Context, t *Trial, bulk bool) (func(from, to int) error, error) {
	client := &fasthttp.HostClient{Addr: t.DaprHTTP, MaxConns: 1, ReadTimeout: rawnats.Patience, NoDefaultUserAgentHeader: true}
	context.AfterFunc(ctx, client.CloseIdleConnections)
	api := "publish"
	if bulk {
		api = "publish/bulk"
	}
	request, response := new(fasthttp.Request), new(fasthttp.Response)
	request.SetRequestURI(fmt.Sprintf("http://%s/v1.0/%s/%s/%s", t.DaprHTTP, api, daprComponent, daprTopic))
	request.Header.SetMethod(fasthttp.MethodPost)
	request.Header.SetContentType("application/json")
	var body []byte
	return func(from, to int) error {
		if bulk {
			body = appendBulk(body[:0], from, to)
		} else {
			body = appendOrder(body[:0], from)
		}
		request.SetBodyRaw(body)
		if err := client.Do(request, response); err != nil || response.StatusCode() == fasthttp.StatusNoContent {
			return err
		}
		return fmt.Errorf("publish answered %d: %.200s", response.StatusCode(), response.Body())
	}, nil
}

func appendBulk(dst []byte, from, to int) []byte {
	dst = append(dst, '[')
	for i := from; i < to; i++ {
		dst = strconv.AppendInt(append(dst, `{"entryId":"`...), int64(i), 10)
		dst = append(appendOrder(append(dst, `","contentType":"application/json","event":`...), i), "},"...)
	}
	return append(dst[:len(dst)-1], ']')
}
