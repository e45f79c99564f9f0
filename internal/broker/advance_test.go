package broker_test

import (
	"errors"
	"testing"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/disk/simdisk"
)

func TestCopiesKeepTheirPlaceAcrossARestart(t *testing.T) {
	d := simdisk.New()
	b := brokertest.Open(t, d)
	topic, err := b.CreateTopic(broker.TopicConfig{Name: "copy", Queues: 1, FirstSeq: 100, DuplicateWindow: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	batch, id := b.NewBatch(), []byte("id")
	for _, o := range []broker.AppendOptions{
		{ID: id, Source: broker.Source{Name: "origin", Seq: 5}},
		{ID: id, Source: broker.Source{Name: "origin", Previous: 5, Seq: 6}},
		{ID: id, Seq: 110},
		{ID: id, ExpectLast: broker.Expected{Seq: 100, Set: true}},
	} {
		batch.AppendWith(topic, 0, &message.Message{Subject: []byte("s")}, &o)
	}
	batch.Skip(topic, 120)
	batch.Skip(topic, 7)
	batch.SetSourcePosition(topic, "other", 9)
	if _, wrong := errors.AsType[*broker.WrongLastSeqError](batch.Commit()); !wrong {
		t.Errorf("a duplicate with a stale expectation was not refused: %+v", batch.Results()[3])
	}
	if r := batch.Results(); r[0].Seq != 100 || !r[1].Duplicate || r[2].Seq != 110 || r[2].Duplicate {
		t.Errorf("results = %+v", r[:3])
	}
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}

	topic = brokertest.Open(t, d).Topic("copy")
	if s := topic.State(); s.First != 100 || s.Last != 120 || s.Messages != 2 {
		t.Errorf("state = %+v", s)
	}
	if origin, other := topic.SourcePosition("origin"), topic.SourcePosition("other"); origin != 6 || other != 9 {
		t.Errorf("positions = %d and %d, want 6 and 9", origin, other)
	}
}
