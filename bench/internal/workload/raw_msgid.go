package workload

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// repeats is how many ids are sent again, to prove that the server kept them.
const repeats = 100

// appendMsgID appends the id of message i. Ids are random, as UUIDs are, because
// ascending ones would flatter a sorted index.
func appendMsgID(dst []byte, seed uint64, i int) []byte {
	var random rand.PCG
	random.Seed(seed, uint64(i))
	var id [16]byte
	binary.LittleEndian.PutUint64(id[:], random.Uint64())
	binary.LittleEndian.PutUint64(id[8:], random.Uint64())
	return hex.AppendEncode(dst, id[:])
}

func rawPublishWithIDs(ctx context.Context, t *Trial) error {
	js, err := createStream(ctx, t, jetstream.StreamConfig{Subjects: []string{subject}, Duplicates: time.Hour})
	if err != nil {
		return err
	}
	bodies := newBodies(smallBytes, t.Seed)
	publisher, err := dialComposer(ctx, t, streamName, func(d *draft, i int) {
		d.subject = append(d.subject[:0], subject...)
		d.header = append(d.header[:0], "NATS/1.0\r\n"+jetstream.MsgIDHeader+": "...)
		d.header = append(appendMsgID(d.header, t.Seed, i), "\r\n\r\n"...)
		d.body = bodies.write(d.body, i)
	})
	if err != nil {
		return err
	}
	if err := t.Measure(func() error { return publisher.publish(0, t.Messages) }); err != nil {
		return err
	}
	for _, i := range sample(repeats, t.Messages, t.Seed) {
		ack, err := js.Publish(ctx, subject, nil, jetstream.WithMsgID(string(appendMsgID(nil, t.Seed, i))))
		if err != nil {
			return fmt.Errorf("repeat of message %d: %w", i, err)
		}
		if !ack.Duplicate || ack.Sequence != uint64(i+1) {
			return fmt.Errorf("repeat of message %d got %+v, want a duplicate of sequence %d", i, *ack, i+1)
		}
	}
	return checkHoldings(ctx, js, streamName, holdings{Messages: t.Messages, Subjects: 1, LastSequence: t.Messages})
}
