package workload

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"strconv"

	"example.com/tribus/bench/internal/rawhttp"
)

type daprHTTP struct{}

func (daprHTTP) serve(ctx context.Context, listener net.Listener, bulk bool, delivered func([]byte)) error {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	subscriptions := fmt.Appendf(nil, `[{"pubsubname":%q,"topic":%q,"route":"/%[2]s","bulkSubscribe":{"enabled":%t,"maxMessagesCount":%d,"maxAwaitDurationMs":%d}}]`,
		daprComponent, daprTopic, bulk, daprBulk, bulkAwaitMillis)
	answer := func(line, body []byte) (string, []byte) {
		switch string(line) {
		case "POST /" + daprTopic + " HTTP/1.1":
			if delivered(body); bulk {
				return "HTTP/1.1 200 OK", bulkSuccess(body)
			}
			return "HTTP/1.1 200 OK", nil
		case "GET /dapr/subscribe HTTP/1.1":
			return "HTTP/1.1 200 OK", subscriptions
		}
		return "HTTP/1.1 404 Not Found", nil
	}
	for {
		socket, err := listener.Accept()
		if err != nil {
			return err
		}
		// A sidecar may hang up at any time. If a message goes missing with it, the tally says so.
		go func() {
			defer func() { _ = socket.Close() }()
			for conn := rawhttp.New(socket); ; {
				line, body, err := conn.Read()
				if err != nil || conn.Write(answer(line, body)) != nil {
					return
				}
			}
		}()
	}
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
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", t.DaprHTTP)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	api := "publish"
	if bulk {
		api = "publish/bulk"
	}
	conn, head := rawhttp.New(socket), fmt.Sprintf("POST /v1.0/%s/%s/%s HTTP/1.1\r\nHost: %s", api, daprComponent, daprTopic, t.DaprHTTP)
	var body []byte
	return func(from, to int) error {
		if bulk {
			body = appendBulk(body[:0], from, to)
		} else {
			body = appendOrder(body[:0], from)
		}
		if err := conn.Write(head, body); err != nil {
			return err
		}
		status, text, err := conn.Read()
		if err == nil && !bytes.HasPrefix(status, []byte("HTTP/1.1 204 ")) {
			return fmt.Errorf("publish answered %s: %.200s", status, text)
		}
		return err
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
