package backup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/settings"
	"example.com/tribus/internal/router"
)

// A stream is restored into an internal topic with no subjects or limits, which gets its own settings
// in one last step. So nobody sees, or publishes to, half a stream, even after a crash.

var (
	errNameInUse     = api.NewError(400, 10130, "stream name already in use, cannot restore")
	errRestoreFailed = api.NewError(500, 10062, "restore failed: %v")
)

// Restore answers STREAM.RESTORE with the subject to which the client is to send its backup.
func (s *Service) Restore(r *api.Request) (any, error) {
	var response struct {
		DeliverSubject string `json:"deliver_subject"`
	}
	config, err := s.restoredConfig(r)
	if err != nil {
		return response, err
	}
	end, err := s.admit()
	if err != nil {
		return response, errRestoreFailed.With(err)
	}
	final := settings.Topic(config)
	release := s.claim(final.Name)
	t, err := s.Broker.CreateTopic(broker.TopicConfig{
		Name: final.Name, Origin: broker.Internal, Queues: 1, Volatile: final.Volatile, DuplicateWindow: final.DuplicateWindow, Door: final.Door,
	})
	if err != nil {
		release()
		end()
		if errors.Is(err, broker.ErrTopicExists) {
			return response, errNameInUse
		}
		return response, errRestoreFailed.Or(err)
	}

	ctx, cancel := context.WithCancel(s.closing)
	u := &upload{ctx: ctx, replies: s.Replies, out: s.Router.NewPublisher(), chunks: make(chan router.Message)}
	response.DeliverSubject = privateSubject("RESTORE", config.Name)
	// A stream's name is a valid token.
	stop, _ := s.Router.Handle(response.DeliverSubject, u.receive)
	go func() {
		defer end()
		defer release()
		defer stop()
		defer cancel()
		s.receive(u, t, config.Name, final)
	}()
	return response, nil
}

func (s *Service) restoredConfig(r *api.Request) (*api.StreamConfig, error) {
	if r.Empty() {
		return nil, api.ErrBadRequest
	}
	var request struct {
		Config api.StreamConfig `json:"config"`
		State  api.StreamState  `json:"state"`
	}
	if err := r.Decode(&request); err != nil {
		return nil, err
	}
	c := &request.Config
	if c.Name = cmp.Or(c.Name, r.Args[0]); c.Name != r.Args[0] {
		return nil, api.ErrStreamMismatch
	}
	if err := s.Complete(c); err != nil {
		return nil, err
	}
	if api.FindStream(s.Broker, c.Name) != nil {
		return nil, errNameInUse
	}
	// The last step would find this too, but only after the whole upload.
	for _, other := range s.Broker.Topics() {
		if slices.ContainsFunc(c.Subjects, func(pattern string) bool { return settings.OverlapsAny(other.Config().Subjects, pattern) }) {
			return nil, broker.ErrSubjectOverlap
		}
	}
	settings.Seal(c)
	return c, nil
}

func (s *Service) receive(u *upload, t *broker.Topic, name string, final broker.TopicConfig) {
	start := time.Now().UTC()
	s.advise("RESTORE_CREATE", "restore_create", advisory{Stream: name})
	// A client listens for an error only at the end, so the upload is read in any case.
	err := cmp.Or(s.load(u, t), u.finish())
	if err == nil {
		err = s.finish(t, final)
	}
	var info any
	if err == nil {
		info = s.Restored(t)
	} else {
		s.Logger.Warn("a restore failed", "stream", name, "error", err)
		s.discard(t)
		err = errRestoreFailed.Or(err)
	}
	s.advise("RESTORE_COMPLETE", "restore_complete", advisory{Stream: name, Start: start, End: time.Now().UTC(), Bytes: u.bytes})
	u.answer(api.Response("stream_create", info, err))
}
