package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/wire"
	"example.com/tribus/internal/router"
)

var (
	errDeliverSubject = api.NewError(400, 10015, "deliver subject not valid")
	errSnapshotFailed = api.NewError(500, 10064, "snapshot failed: %v")
	errNoInterest     = errors.New("no interest")
	errNoFlow         = errors.New("no flow response")
)

type snapshotRequest struct {
	DeliverSubject string `json:"deliver_subject"`
	NoConsumers    bool   `json:"no_consumers"`
	ChunkBytes     int    `json:"chunk_size"`
	WindowBytes    int    `json:"window_size"`
	// Check asks for what is always done: every message is verified as it is read.
	Check bool `json:"jsck"`
}

// Snapshot answers STREAM.SNAPSHOT, and then sends the stream as it was at that moment, less the
// messages that are removed before their turn.
func (s *Service) Snapshot(r *api.Request) (any, error) {
	if r.Empty() {
		return nil, api.ErrBadRequest
	}
	t := api.FindStream(s.Broker, r.Args[0])
	if t == nil {
		return nil, api.ErrStreamNotFound
	}
	var request snapshotRequest
	if err := r.Decode(&request); err != nil {
		return nil, err
	}
	if !api.MaySendTo(request.DeliverSubject) {
		return nil, errDeliverSubject
	}

	// Consumers come before the state, so that none is ahead of the messages.
	var consumers []entry
	var err error
	start := time.Now().UTC()
	if !request.NoConsumers {
		if consumers, err = s.exportConsumers(t, start.UnixNano()); err != nil {
			return nil, errSnapshotFailed.Or(err)
		}
	}
	config, state := api.ConfigOf(t), api.StateOf(t)
	state.Consumers = len(consumers)
	end, err := s.admit()
	if err != nil {
		return nil, errSnapshotFailed.With(err)
	}
	if held := t.State().Held; held > 0 {
		s.Logger.Warn("a backup leaves out messages that are delayed or uncommitted", "stream", config.Name, "messages", held)
	}
	r.AfterResponse = func() {
		go func() {
			defer end()
			s.advise("SNAPSHOT_CREATE", "snapshot_create", advisory{Stream: config.Name, State: &state})
			outcome := advisory{Stream: config.Name, Start: start}
			if err := s.send(&request, config.Name, func(a *archiveWriter) error { return writeStream(a, t, &state, consumers) }); err != nil {
				s.Logger.Warn("a backup failed", "stream", config.Name, "error", err)
				outcome.Error = err.Error()
			}
			outcome.End = time.Now().UTC()
			s.advise("SNAPSHOT_COMPLETE", "snapshot_complete", outcome)
		}()
	}
	return struct {
		Config *api.StreamConfig `json:"config"`
		State  *api.StreamState  `json:"state"`
	}{config, &state}, nil
}

func writeStream(a *archiveWriter, t *broker.Topic, state *api.StreamState, consumers []entry) error {
	a.write(entry{name: []byte(stateName), time: time.Now().UnixNano(), body: api.Encode(state)})
	for _, c := range consumers {
		a.write(c)
	}
	var e entry
	if err := t.Read(state.FirstSeq, func(r *broker.Record) bool {
		body, _ := r.PlainBody()
		e = entry{api.AppendSubject(e.name[:0], &r.Message), r.AppendNATSHeader(e.header[:0]), body, r.Time, r.Seq}
		return r.Seq <= state.LastSeq && a.write(e)
	}); err != nil {
		return err
	}
	if t.Deleted() {
		return broker.ErrTopicNotFound
	}
	return a.close()
}

// send ends the chunks with an empty message, whose status says whether they were all there.
func (s *Service) send(request *snapshotRequest, stream string, write func(*archiveWriter) error) error {
	const kib, mib = 1 << 10, 1 << 20
	chunkBytes := min(max(cmp.Or(request.ChunkBytes, 128*kib), kib), mib)
	windowBytes := min(max(cmp.Or(request.WindowBytes, 8*mib), chunkBytes), 32*mib)
	c := &chunker{
		closing: s.closing, out: s.Router.NewPublisher(), to: []byte(request.DeliverSubject), ackPrefix: privateSubject("ACK", stream),
		chunk: make([]byte, 0, chunkBytes), unacked: make(chan struct{}, windowBytes/chunkBytes),
	}
	stop, err := s.Router.Handle(c.ackPrefix+".>", c.acknowledged)
	if err == nil {
		defer stop()
		s.awaitSubscriber(request.DeliverSubject)
		err = write(newArchiveWriter(c))
	}
	if err == nil {
		err = c.flush()
	}
	status := wire.AppendStatus(nil, 204, "")
	switch {
	case errors.Is(err, errNoInterest):
		status = wire.AppendStatus(nil, 408, "No Interest")
	case errors.Is(err, errNoFlow):
		status = wire.AppendStatus(nil, 408, "No Flow Response")
	case err != nil:
		status = wire.AppendStatus(nil, 500, err.Error())
	}
	c.out.Send(&router.Message{Subject: c.to, Header: status})
	c.out.Flush()
	return err
}

// awaitSubscriber allows for a client that subscribes only once it has the response. A wildcard does
// not count, since the one that the client's requests use often matches too.
func (s *Service) awaitSubscriber(subject string) {
	const longestWait = 2 * time.Second
	ctx, found := context.WithTimeout(s.closing, longestWait)
	defer found()
	defer s.Router.WatchBinding(subject, "", found)()
	if !s.Router.IsBound([]byte(subject), "") {
		<-ctx.Done()
	}
}

// chunker is a writer that sends chunks, of which a window's worth may be unacknowledged.
type chunker struct {
	closing   context.Context
	out       *router.Publisher
	to        []byte
	ackPrefix string
	chunk     []byte
	sent      int
	unacked   chan struct{}
}

func (c *chunker) acknowledged(*router.Publisher, *router.Message) bool {
	select {
	case <-c.unacked:
	default:
	}
	return true
}

func (c *chunker) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		n := min(len(data)-written, cap(c.chunk)-len(c.chunk))
		c.chunk = append(c.chunk, data[written:written+n]...)
		if written += n; len(c.chunk) == cap(c.chunk) {
			err = c.flush()
		}
	}
	return written, err
}

func (c *chunker) flush() error {
	if len(c.chunk) == 0 {
		return nil
	}
	select {
	case c.unacked <- struct{}{}:
	case <-time.After(patience):
		return errNoFlow
	case <-c.closing.Done():
		return errShuttingDown
	}
	c.sent++
	delivered := c.out.Send(&router.Message{Subject: c.to, Reply: fmt.Appendf(nil, "%s.%d.%d", c.ackPrefix, len(c.chunk), c.sent), Body: c.chunk})
	c.out.Flush()
	if c.chunk = c.chunk[:0]; !delivered {
		return errNoInterest
	}
	return nil
}
