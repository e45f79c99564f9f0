package mesh

import (
	"net"
	"reflect"
	"slices"
	"testing"

	"example.com/tribus/internal/router"
)

func whole(head []byte, m *router.Message) []byte { return slices.Concat(head, m.Body, []byte("\r\n")) }

func FuzzDeliveryRoundTrip(f *testing.F) {
	f.Add([]byte("route"), []byte("q"), []byte("subject"), []byte("reply"), []byte("header"), []byte("body"), true)
	f.Add([]byte("same"), []byte("q"), []byte("same"), []byte{}, []byte{}, []byte{}, false)
	f.Fuzz(func(t *testing.T, route, queue, subject, reply, header, body []byte, plain bool) {
		if len(route) == 0 {
			return
		}
		to := router.Address{Route: route, Plain: plain, Queues: [][]byte{queue, queue}}
		m := router.Message{Subject: subject, Reply: reply, Header: header, Body: body}
		frame := whole(appendDeliveryHead(nil, &to, &m), &m)

		var gotTo router.Address
		var got router.Message
		k, fields := openFrame(frame)
		fields.delivery(&gotTo, &got)
		if k != deliveryFrame || fields.err != nil || frameBytes(frame) != int64(len(frame)) || !reflect.DeepEqual(gotTo, to) || !reflect.DeepEqual(got, m) {
			t.Errorf("%q was read as %+v and %+v (%v)", frame, gotTo, got, fields.err)
		}
	})
}

// Whatever a node sends, its link ends cleanly and leaves no interest behind.
func FuzzLink(f *testing.F) {
	m := &router.Message{Subject: []byte("x"), Reply: []byte("x"), Body: []byte("body")}
	frames := slices.Concat(
		appendInterest(nil, router.Interest{Pattern: "x", Queue: "q", Members: 2, Congested: true}),
		whole(appendDeliveryHead(nil, &router.Address{Route: m.Subject, Plain: true, Queues: [][]byte{{'q'}}}, m), m),
		whole(appendForwardHead(nil, router.Forwarding{Service: "s", Lane: 1, NoResponders: true}, m), m),
		numbersFrame(creditFrame, 1, 2), numbersFrame(confirmFrame, 1), numbersFrame(barrierFrame, 1), numbersFrame(passedFrame, 1), numbersFrame(pingFrame, 1),
	)
	for i := range frames {
		damaged := slices.Clone(frames)
		damaged[i] ^= 0x85
		f.Add(damaged)
	}
	f.Add(frames)
	f.Fuzz(func(t *testing.T, input []byte) {
		m := &Mesh{options: Options{Router: router.New()}.withDefaults(), neighbours: map[string]*neighbour{}}
		near, far := net.Pipe()
		go func() {
			_, _ = far.Write(input)
			_ = far.Close()
		}()
		m.neighbour("far").serve(t.Context(), near)
		m.running.Wait()
		if m.options.Router.HasInterest([]byte("x")) || m.options.Router.Link("far") != 0 {
			t.Error("the link has left something behind")
		}
	})
}
