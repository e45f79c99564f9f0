package jetstream_test

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	js "github.com/nats-io/nats.go/jetstream"
)

// backup is the response to a snapshot request, and the chunks that followed it.
type backup struct {
	Config json.RawMessage `json:"config"`
	State  json.RawMessage `json:"state"`
	chunks [][]byte
}

func (f *fixture) request(subject string, body []byte, into any) {
	check(f.t, json.Unmarshal(must(f.nc.RequestWithContext(f.ctx, subject, body)).Data, into))
}

func (f *fixture) snapshot(stream string) (b backup) {
	// Like the nats CLI, this subscribes late, to a subject that its inbox for responses matches.
	inbox := f.nc.NewRespInbox()
	f.request("$JS.API.STREAM.SNAPSHOT."+stream, fmt.Appendf(nil, `{"deliver_subject":%q,"chunk_size":1024,"window_size":2048}`, inbox), &b)
	chunks := f.subscribe(inbox)
	for {
		m := must(chunks.NextMsgWithContext(f.ctx))
		if len(m.Data) == 0 {
			equal(f.t, m.Header.Get("Status"), "204")
			return b
		}
		b.chunks = append(b.chunks, m.Data)
		check(f.t, m.Respond(nil))
	}
}

type restoreResponse struct {
	Error          *js.APIError
	DeliverSubject string `json:"deliver_subject"`
}

// upload sends a backup's chunks, but not the empty one that ends them.
func (f *fixture) upload(stream string, b backup) (r restoreResponse) {
	if f.request("$JS.API.STREAM.RESTORE."+stream, must(json.Marshal(b)), &r); r.Error == nil {
		for _, chunk := range b.chunks {
			must(f.nc.RequestWithContext(f.ctx, r.DeliverSubject, chunk))
		}
	}
	return r
}

func (f *fixture) restore(stream string, b backup) error {
	r := f.upload(stream, b)
	if r.Error == nil {
		f.request(r.DeliverSubject, nil, &r)
	}
	if r.Error != nil {
		return r.Error
	}
	return nil
}

func TestRestoreBringsBackMessagesAndConsumers(t *testing.T) {
	f := start(t)
	stream := f.create(js.StreamConfig{Name: "s", Retention: js.InterestPolicy, FirstSeq: 11})
	consumer := must(stream.CreateConsumer(f.ctx, js.ConsumerConfig{Durable: "c", AckWait: time.Hour}))
	for i := range 300 {
		must(f.send("s", rand.Text(), "Nats-Msg-Id", fmt.Sprint(i)))
	}
	must(consumer.Next())
	check(t, must(consumer.Next()).DoubleAck(f.ctx))
	check(t, stream.DeleteMsg(f.ctx, 310))
	b := f.snapshot("s")
	expectCode(t, f.restore("s", b), 10130, "in use")

	g := start(t)
	check(t, g.restore("s", b))
	g = g.afterPowerLoss()
	before, after := f.state("s"), g.state("s")
	before.LastTime = after.LastTime // The last message is gone, and its time with it.
	equal(t, fmt.Sprint(after), fmt.Sprint(before))
	equal(t, fmt.Sprint(g.get("s", 100)), fmt.Sprint(f.get("s", 100)))
	consumer = must(g.Consumer(g.ctx, "s", "c"))
	for _, want := range []uint64{11, 13} {
		equal(t, must(must(consumer.Next()).Metadata()).Sequence.Stream, want)
	}
	equal(t, must(g.send("s", "", "Nats-Msg-Id", "5")).Duplicate, true)
	equal(t, must(g.send("s", "")).Sequence, 311)
}

func TestRestoredStreamGoesOnWithItsSources(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "origin", Subjects: []string{"a", "b"}})
	f.create(js.StreamConfig{Name: "copy", Sources: []*js.StreamSource{{Name: "origin", SubjectTransforms: []js.SubjectTransformConfig{{Source: "a"}, {Source: "b"}}}}})
	f.fill("a", 1, 3)
	f.awaitSeq("copy", 3)
	b := f.snapshot("copy")
	check(t, f.DeleteStream(f.ctx, "copy"))
	f.fill("b", 4, 5)
	check(t, f.restore("copy", b))
	f.expectCounting("copy", 5)
}

func TestUnfinishedRestoreLeavesNothing(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "s"})
	for range 200 {
		must(f.send("s", rand.Text()))
	}
	whole := f.snapshot("s")
	f = start(t)
	short, damaged, foreign := whole, whole, whole
	short.chunks = whole.chunks[:2]
	damaged.chunks = slices.Insert(slices.Clone(whole.chunks), 1, []byte("noise"))
	foreign.chunks = [][]byte{[]byte("not an archive")}
	for _, b := range []backup{short, damaged, foreign} {
		expectCode(t, f.restore("s", b), 10062, "backup")
	}

	f.upload("s", whole)
	if _, err := f.Stream(f.ctx, "s"); !errors.Is(err, js.ErrStreamNotFound) {
		t.Errorf("half a stream can be seen: %v", err)
	}
	f = f.afterPowerLoss()
	equal(t, len(f.broker.Topics()), 0)
	check(t, f.restore("s", whole))
}
