package stream_test

import (
	"context"
	"encoding/xml"
	"net/netip"
	"reflect"
	"testing"

	"go.opentelemetry.io/otel/trace"

	"example.com/tribus/binder"
	"example.com/tribus/stream"
)

var withXML = stream.WithCodec("application/xml", xml.Marshal, xml.Unmarshal)

func expectRoundTrip[T any](t *testing.T, value T, configured, contentType, body string) {
	t.Helper()
	withRig(t, func(r *rig) {
		orders, in := stream.NewProducer[T]("orders"), newInbox[T]()
		r.start(`
producers: {orders: {destination: orders, contentType: "`+configured+`"}}
consumers: {billing: {destination: orders, group: billing}}`, orders, stream.Consumer("billing", in.accept), withXML)
		r.must(orders.Send(r.Context(), value))
		if c := in.next(r); !reflect.DeepEqual(c.value, value) || c.message.ContentType != contentType || string(c.message.Body) != body {
			r.Errorf("%v came as %v, in %s %q", value, c.value, c.message.ContentType, c.message.Body)
		}
	})
}

func TestValuesMakeTheRoundTrip(t *testing.T) {
	const json, orderJSON = "application/json", `{"id":"o1","cents":5}`
	order, address := Order{"o1", 5}, netip.MustParseAddr("192.0.2.1")
	expectRoundTrip(t, order, "", json, orderJSON)
	expectRoundTrip(t, &order, "", json, orderJSON)
	expectRoundTrip[any](t, "quoted", "", json, `"quoted"`)
	expectRoundTrip(t, order, "application/vnd.shop+json", "application/vnd.shop+json", orderJSON)
	expectRoundTrip(t, &order, "Application/XML; charset=utf-8", "Application/XML; charset=utf-8", "<Order><ID>o1</ID><Cents>5</Cents></Order>")
	expectRoundTrip(t, "héllo", "", "text/plain", "héllo")
	expectRoundTrip(t, orderJSON, json, json, orderJSON)
	expectRoundTrip(t, []byte{0, 0xff}, "", "application/octet-stream", "\x00\xff")
	expectRoundTrip(t, address, "text/plain", "text/plain", "192.0.2.1")
	expectRoundTrip(t, &address, "application/octet-stream", "application/octet-stream", "\xc0\x00\x02\x01")
}

func TestMessagesOfOtherProgramsAreUnderstood(t *testing.T) {
	const event = "application/cloudevents+json"
	withRig(t, func(r *rig) {
		in, dead := newInbox[Order](), newInbox[string]()
		r.start(bindings("deadLetter: dead"), stream.Consumer("billing", in.accept), stream.Consumer("dead", dead.accept), withXML)
		for _, m := range []binder.Message{
			{Body: []byte(`{"id":"o1"}`)},
			{Headers: []binder.Header{{Name: "contentType", Value: "application/xml"}}, Body: []byte("<o><ID>o1</ID></o>")},
			{ContentType: event, Body: []byte(`{"id":"e1","data":{"id":"o1"}}`)},
			{ContentType: event, Body: []byte(`{"datacontenttype":"application/xml","data":"<o><ID>o1</ID></o>"}`)},
			{ContentType: event + "; charset=utf-8", Body: []byte(`{"data_base64":"eyJpZCI6Im8xIn0="}`)},
		} {
			r.publish(m)
			expectEqual(r, in.next(r).value.ID, "o1")
		}

		r.publish(binder.Message{ContentType: "image/png", Body: []byte("{}")})
		expectEqual(r, dead.next(r).message.Header(stream.DeadLetterReason),
			`cannot convert the body: there is no codec for the content type "image/png": add one with stream.WithCodec`)
		in.expectNone(r)
	})
}

func TestCloudEventBringsItsTrace(t *testing.T) {
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	withRig(t, func(r *rig) {
		seen := make(chan string, 1)
		r.start(bindings(""), stream.Consumer("billing", func(ctx context.Context, text string) error {
			seen <- text + " " + trace.SpanContextFromContext(ctx).TraceID().String()
			return nil
		}))
		r.publish(binder.Message{
			ContentType: "application/cloudevents+json",
			Body:        []byte(`{"datacontenttype":"text/plain","data":"hi","traceparent":"00-` + traceID + `-00f067aa0ba902b7-01"}`),
		})
		expectEqual(r, <-seen, "hi "+traceID)
	})
}
