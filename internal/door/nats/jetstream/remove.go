package jetstream

import (
	"errors"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/ingest"
	"example.com/tribus/internal/door/nats/jetstream/settings"
	"example.com/tribus/internal/subject"
)

var (
	errMessageDeleteFailed = api.NewError(500, 10057, "%v")
	errSequenceNotFound    = api.NewError(400, 10043, "sequence %d not found")
	errPurgeDenied         = api.NewError(500, 10110, "stream purge not permitted")
)

// unsealed finds a stream from which messages are to be removed.
func (s *Service) unsealed(name string) (*ingest.Stream, error) {
	switch stream := s.catalog.find(name); {
	case stream == nil:
		return nil, api.ErrStreamNotFound
	case stream.Config.Sealed:
		return nil, api.ErrSealed
	default:
		return stream, nil
	}
}

type purgeRequest struct {
	Seq    broker.Seq `json:"seq"`
	Filter string     `json:"filter"`
	Keep   uint64     `json:"keep"`
}

type purgeResponse struct {
	api.Success
	Purged uint64 `json:"purged"`
}

func (s *Service) purge(r *api.Request) (any, error) {
	purged, err := s.purgeMessages(r)
	return purgeResponse{api.Success{Success: err == nil}, purged}, err
}

func (s *Service) purgeMessages(r *api.Request) (uint64, error) {
	var request purgeRequest
	if err := r.DecodeOptional(&request); err != nil {
		return 0, err
	}
	if request.Seq > 0 && request.Keep > 0 {
		return 0, api.ErrBadRequest
	}
	stream, err := s.unsealed(r.Args[0])
	if err != nil {
		return 0, err
	}
	if stream.Config.DenyPurge {
		return 0, errPurgeDenied
	}
	what := broker.Purge{Below: min(request.Seq, settings.MaxSeq), Keep: request.Keep}
	if request.Filter != "" && request.Filter != subject.AnyTail {
		if !subject.ValidPattern(request.Filter) {
			return 0, nil
		}
		what.Filter = broker.Filter{request.Filter}
	}
	batch := s.broker.NewBatch()
	batch.Purge(stream.Topic, what)
	// A purge up to a sequence in the future makes that the next one. A mirror's must be its origin's.
	if what.Filter == nil && request.Seq > 0 && request.Seq <= settings.MaxSeq && stream.Config.Mirror == nil && api.Declared(stream.Topic.Config()) {
		batch.Skip(stream.Topic, request.Seq-1)
	}
	err = batch.Commit()
	return batch.Results()[0].Count, err
}

func (s *Service) deleteMessage(r *api.Request) (any, error) {
	if r.Empty() {
		return nil, api.ErrBadRequest
	}
	var request struct {
		Seq     broker.Seq `json:"seq"`
		NoErase bool       `json:"no_erase"`
	}
	if err := r.Decode(&request); err != nil {
		return nil, err
	}
	stream, err := s.unsealed(r.Args[0])
	if err != nil {
		return nil, err
	}
	if stream.Config.DenyDelete {
		return nil, errMessageDeleteFailed.With("message delete not permitted")
	}
	batch := s.broker.NewBatch()
	batch.Remove(stream.Topic, request.Seq, !request.NoErase)
	switch err := batch.Commit(); {
	case errors.Is(err, broker.ErrNoMessage):
		return nil, missingMessage(stream, request.Seq)
	case err != nil:
		return nil, errMessageDeleteFailed.Or(err)
	}
	return api.Success{Success: true}, nil
}

// missingMessage words the refusal as upstream does, where it depends on the kind of store.
func missingMessage(stream *ingest.Stream, seq broker.Seq) error {
	switch state := stream.Topic.State(); {
	case stream.Config.Storage == api.MemoryStorage || state.First < seq && seq <= state.Last:
		return errSequenceNotFound.With(seq)
	case seq > state.Last:
		return errMessageDeleteFailed.With("stream store EOF")
	}
	return errMessageDeleteFailed.With("no message found")
}
