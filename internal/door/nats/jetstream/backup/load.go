package backup

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/follow"
	"example.com/tribus/internal/door/nats/jetstream/ingest"
	"example.com/tribus/internal/door/nats/jetstream/settings"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/subject"
)

const (
	// batchBytes is about how much is restored with one sync.
	batchBytes = 512 << 10
	// maxConsumerBytes bounds the consumers, which wait in memory for the messages.
	maxConsumerBytes = 64 << 20
)

// load reads an archive into an empty topic. A client sent it, so nothing in it is trusted.
func (s *Service) load(from io.Reader, t *broker.Topic) error {
	a, err := newArchiveReader(from)
	if err != nil {
		return err
	}
	var state api.StreamState
	if _, err := readJSON(a, stateName, &state); err != nil {
		return err
	}
	if state.LastSeq > settings.MaxSeq {
		return errors.New("the backup's last sequence is out of range")
	}
	consumers, consumerBytes := []exported{}, 0
	for range state.Consumers {
		var c archived
		size, err := readJSON(a, consumerPrefix, &c)
		if err != nil {
			return err
		}
		if consumerBytes += size; consumerBytes > maxConsumerBytes || len(consumers) == broker.MaxGroupsPerTopic {
			return errors.New("the backup's consumers are too large")
		}
		consumers = append(consumers, c.exported())
	}
	if err := s.loadMessages(a, ingest.NewStream(t, s.Mux.Domain), state.LastSeq); err != nil {
		return err
	}
	return s.Consumers.Import(t, api.Encode(consumers))
}

func readJSON(a *archiveReader, namePrefix string, into any) (size int, err error) {
	e, err := a.read()
	if err != nil {
		return 0, err
	}
	if !bytes.HasPrefix(e.name, []byte(namePrefix)) || json.Unmarshal(e.body, into) != nil {
		return 0, fmt.Errorf("the backup lacks a valid %q entry", namePrefix)
	}
	return len(e.body), nil
}

func (s *Service) loadMessages(a *archiveReader, stream *ingest.Stream, last broker.Seq) error {
	batch, positions := s.Broker.NewBatch(), map[string]broker.Seq{}
	for previous := broker.Seq(0); ; {
		e, err := a.read()
		if err != nil {
			return err
		}
		if e.seq == 0 && len(e.name) == 0 {
			break
		}
		if e.seq <= previous || e.seq > last || !wellFormed(e) {
			return fmt.Errorf("the backup's message %d is out of order or malformed", e.seq)
		}
		previous = e.seq

		m := message.Message{Subject: e.name, Header: e.header, Body: e.body}
		if key, seq := follow.Provenance(stream.Config, &m); key != "" {
			positions[key] = seq
		}
		o := restoreOptions(stream, &m, e)
		if batch.AppendWith(stream.Topic, broker.AnyQueue, &m, &o); batch.Bytes() >= batchBytes {
			if err := batch.Commit(); err != nil {
				return err
			}
			batch.Reset()
		}
	}
	batch.Skip(stream.Topic, last)
	for key, seq := range positions {
		batch.SetSourcePosition(stream.Topic, key, seq)
	}
	return batch.Commit()
}

// wellFormed reports whether a message is safe to put on the wire.
func wellFormed(e entry) bool {
	return !subject.HasEmptyToken(e.name) && !bytes.ContainsAny(e.name, " \t\r\n")
}

func restoreOptions(stream *ingest.Stream, m *message.Message, e entry) broker.AppendOptions {
	o, now := stream.Copied(m), time.Now().UnixNano()
	// Times never fall within a topic, so one in the future would be that of every later message too.
	o.Seq, o.Time, o.Rollup = e.seq, min(max(e.time, 1), now), broker.NoRollup
	if time.Duration(now-o.Time) >= stream.Config.DuplicateWindow {
		o.ID = nil
	}
	return o
}
