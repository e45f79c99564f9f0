package remote

import (
	"bufio"
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"example.com/tribus/binder"
)

// decode reads a frame's fields by its kind, and returns what writes them again.
func decode(f *frame) (fields any, encode func([]byte) []byte, err error) {
	switch f.kind {
	case kindPublish:
		r, err := f.publishRequest()
		return r, r.append, err
	case kindPrepare:
		r, err := f.prepareRequest()
		return r, r.append, err
	case kindDecide:
		d, err := f.decision()
		return d, d.append, err
	case kindSubscribe, kindAnswer:
		c, err := f.subscription()
		encode = func(dst []byte) []byte { return appendSubscription(dst, c) }
		return [...]any{c.Destination, c.Group, c.Needs, c.Ordered}, encode, err
	case kindVerdict:
		v, err := f.verdict()
		return v, v.append, err
	case kindResult:
		errs, err := f.result()
		return errs, func(dst []byte) []byte { return appendResult(dst, errs) }, err
	case kindDelivery:
		consumer, d, err := f.delivery()
		return [...]any{consumer, d}, func(dst []byte) []byte { return appendDelivery(dst, consumer, &d) }, err
	default:
		return nil, nil, f.end()
	}
}

func read(data []byte) (frame, error) { return readFrame(bufio.NewReader(bytes.NewReader(data))) }

// FuzzFrame checks that whatever is accepted means the same once it is written again.
func FuzzFrame(f *testing.F) {
	m := binder.Message{
		Key: "k", ContentType: "text/plain", Expires: time.Unix(-5, 7), NotBefore: time.Unix(1<<40, 0),
		Headers: []binder.Header{{Name: "a", Value: "\r\n"}, {}}, Body: []byte("body"),
	}
	f.Add(appendFrame(nil, kindHeartbeat, 0, nil))
	f.Add(appendFrame(nil, kindPublish, 1, publishRequest{binder.ProducerConfig{Destination: "d", Needs: binder.TTL}, []binder.Message{m, {}}}.append))
	f.Add(appendFrame(nil, kindSubscribe, 2, func(dst []byte) []byte {
		return appendSubscription(dst, binder.ConsumerConfig{Destination: "d", Group: "g", Concurrency: 300, Ordered: true})
	}))
	f.Add(appendFrame(nil, kindPrepare, 5, prepareRequest{binder.TransactionConfig{Destination: "d", Group: "g"}, m}.append))
	f.Add(appendFrame(nil, kindDecide, 6, decision{5, binder.Rollback}.append))
	f.Add(appendFrame(nil, kindVerdict, 1<<60, verdict{failed, time.Hour}.append))
	f.Add(appendFrame(nil, kindResult, 3, func(dst []byte) []byte { return appendResult(dst, []error{nil, errors.ErrUnsupported}) }))
	f.Add(appendFrame(nil, kindDelivery, 4, func(dst []byte) []byte {
		return appendDelivery(dst, 2, &binder.Delivery{Message: m, Destination: "d", ID: "id", Time: time.Unix(9, 9), Attempt: 3})
	}))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := read(data)
		if err != nil {
			return
		}
		want, encode, err := decode(&first)
		if err != nil {
			return
		}
		second, err := read(appendFrame(nil, first.kind, first.id, encode))
		check(t, err)
		got, _, err := decode(&second)
		if err != nil || second.id != first.id || !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v came back as %+v, %v", want, got, err)
		}
	})
}

func TestHeadersOfAFrameAreBounded(t *testing.T) {
	full := []binder.Message{{Headers: make([]binder.Header, maxHeaders)}}
	messages := slices.Repeat(full, maxFrameHeaders/maxHeaders+1)
	for count, want := range map[int]error{fitRequest(messages): nil, len(messages): errProtocol} {
		f, err := read(appendFrame(nil, kindPublish, 1, publishRequest{messages: messages[:count]}.append))
		check(t, err)
		if _, err := f.publishRequest(); !errors.Is(err, want) {
			t.Errorf("%d messages gave %v", count, err)
		}
	}
}
