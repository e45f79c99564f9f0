package broker

import (
	"bytes"
	"errors"
	"io"

	"example.com/tribus/internal/cluster"
	"example.com/tribus/internal/cluster/peer"
	"example.com/tribus/internal/store/index"
	"example.com/tribus/internal/store/segment"
	"example.com/tribus/internal/store/varint"
)

// A snapshot is one shard's part of a checkpoint. The sender writes frames of rows, each a key and a
// value, and then an empty one. The receiver then asks for each segment file that it lacks, by log,
// number and length, and gets it as one frame.
const (
	rowsFrameBytes = 256 << 10
	maxFrameBytes  = 1 << 30
)

// SendSnapshot implements cluster.Machine.
func (r *replication) SendSnapshot(number cluster.Shard, approve func() error, conn io.ReadWriter) error {
	b, s := r.broker, r.broker.shards[number]
	var rows *index.Range
	// The files of a checkpoint stay until the next has finished, so these pins are in time.
	unpin, err := b.pinCheckpoint(s, func() (err error) {
		if err = approve(); err == nil {
			rows, err = b.index.Range(s.rowsPrefix(), index.PrefixEnd(s.rowsPrefix()))
		}
		return err
	})
	if err != nil {
		return err
	}
	defer unpin()
	if err = sendRows(rows, conn); err == nil {
		err = b.sendFiles(conn)
	}
	if isCorruption(err) {
		r.damaged(err)
	}
	return err
}

// pinCheckpoint pins a shard's logs, takes a checkpoint, and calls then before any other can begin.
func (b *Broker) pinCheckpoint(s *shard, then func() error) (unpin func(), err error) {
	b.checkpoints.turn.Lock()
	defer b.checkpoints.turn.Unlock()
	// Pins before the checkpoint stop compactions, and those after it cover the topics made meanwhile.
	unpinEarly := b.segments.Pin(s.logIDs())
	defer unpinEarly()
	if err := b.checkpoints.takeInTurn(); err != nil {
		b.fail(err)
		return nil, err
	}
	var logs []segment.LogID
	if err := b.index.Scan(shardKey(s.number, rowState), func(key, _ []byte) error {
		if id, part, _ := splitStateKey(key); part == partConfig {
			logs = append(logs, id.log(), id.heldLog())
		}
		return nil
	}); err != nil {
		return nil, err
	}
	unpin = b.segments.Pin(logs)
	if err := errors.Join(b.Err(), then()); err != nil {
		unpin()
		return nil, err
	}
	return unpin, nil
}

func (s *shard) logIDs() (logs []segment.LogID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range s.topics {
		logs = append(logs, id.log(), id.heldLog())
	}
	return logs
}

func sendRows(rows *index.Range, to io.Writer) error {
	var frame []byte
	var sendErr error
	own := shardKey(metaShard, rowJournal)
	if err := rows.Each(func(key, value []byte) bool {
		if len(frame) >= rowsFrameBytes {
			sendErr, frame = peer.WriteFrame(to, frame), frame[:0]
		}
		if !bytes.Equal(key, own) {
			frame = varint.AppendBytes(varint.AppendBytes(frame, key), value)
		}
		return sendErr == nil
	}); err != nil || sendErr != nil {
		return errors.Join(err, sendErr)
	}
	if len(frame) > 0 {
		if err := peer.WriteFrame(to, frame); err != nil {
			return err
		}
	}
	return peer.WriteFrame(to, nil)
}

func (b *Broker) sendFiles(conn io.ReadWriter) error {
	for {
		request, err := peer.ReadFrame(conn, 64)
		if err != nil || len(request) == 0 {
			return err
		}
		in := varint.NewReader(request)
		file := segment.File{Log: segment.LogID(in.Uint()), Number: in.Uint(), Length: in.Uint()}
		if in.Err() != nil || file.Length > maxFrameBytes {
			return errors.New("a request for a file cannot be read")
		}
		data, err := b.segments.ReadFile(file)
		if err != nil {
			return err
		}
		if err := peer.WriteFrame(conn, data); err != nil {
			return err
		}
	}
}
