package workload

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/bench/internal/server"
)

func natsDatasets() []*Dataset {
	return slices.DeleteFunc(slices.Clone(Datasets), func(d *Dataset) bool { return d.Tribus != server.Tribus })
}

// inTurn makes one workload of several steps, with only the last of them measured.
func inTurn(steps ...*Step) *Workload {
	return &Workload{drive: func(ctx context.Context, t *Trial) error {
		for _, step := range steps[:len(steps)-1] {
			trial := &Trial{Endpoints: t.Endpoints, Messages: t.Messages, Seed: t.Seed, Measure: func(part func() error) error { return part() }}
			if err := step.Run(ctx, trial); err != nil {
				return err
			}
		}
		return steps[len(steps)-1].drive(ctx, t)
	}}
}

func TestEveryDatasetPassesOnThePeer(t *testing.T) {
	for _, d := range natsDatasets() {
		for _, messages := range []int{1, 2*commonSubjects + 123} {
			if _, err := runOnPeer(t, inTurn(slices.Concat(d.Fill, d.Verify, d.Verify, d.Finish)...), messages, nil); err != nil {
				t.Errorf("%s of %d: %v", d.Name, messages, err)
			}
		}
	}
}

func TestALostMessageFailsEveryReadOfItsDataset(t *testing.T) {
	for _, d := range natsDatasets() {
		lose := step("lose", nil, func(ctx context.Context, t *Trial) error {
			js, err := connectJetStream(ctx, t)
			if err != nil {
				return err
			}
			stream, err := js.Stream(ctx, <-js.StreamNames(ctx).Name())
			if err != nil {
				return err
			}
			// Of 100 messages, this reaches the first on the rare subject.
			return stream.Purge(ctx, jetstream.WithPurgeSequence(12))
		})
		for _, read := range slices.Concat(d.Verify, d.Finish) {
			_, err := runOnPeer(t, inTurn(slices.Concat(d.Fill, []*Step{lose, read})...), 100, nil)
			if err == nil || !strings.Contains(err.Error(), ", want ") {
				t.Errorf("%s, %s: got %v, want a mismatch", d.Name, read.Name, err)
			}
		}
	}
}

func TestRareMessagesSpanTheStream(t *testing.T) {
	s := newLargeStream(&Trial{Messages: 2995})
	if got := s.on(rareSubject); len(got) != rareMessages || got[0] != 299 || got[rareMessages-1] != 2999 {
		t.Errorf("rare messages are %v", got)
	}
	if got := s.on(s.subjects[0]); len(got) != onFirstSubject(s.common) {
		t.Errorf("the first subject has %v, want %d messages", got, onFirstSubject(s.common))
	}
}
