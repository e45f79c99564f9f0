package jetstream

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"example.com/tribus/internal/door/nats/jetstream/api"
)

// Every node keeps every stream, so the only choice of place that there is, is that of a leader.

var (
	errNeedsCluster = api.NewError(503, 10010, "JetStream clustering support required")
	errNoPeers      = api.NewError(400, 10005, "%v")
	errFixedPeers   = api.NewError(503, 10036, "not currently supported in clustered mode: every node keeps every stream, "+
		"so a peer leaves by 'tribus cluster remove', or stops leading by 'tribus cluster drain'")
)

func (s *Service) handlePlacement() {
	x := s.mux
	x.HandleAt(x.StreamLeader, "STREAM.LEADER.STEPDOWN.*", "stream_leader_stepdown", s.inCluster(s.streamStepDown))
	x.HandleAt(x.StreamLeader, "CONSUMER.LEADER.STEPDOWN.*.*", "consumer_leader_stepdown", s.inCluster(s.streamStepDown))
	refuse := s.inCluster(func(*api.Request) (any, error) { return nil, errFixedPeers })
	x.Handle("STREAM.PEER.REMOVE.*", "stream_remove_peer", refuse)
	if s.nodes == nil {
		return
	}
	x.HandleAt(func(*api.Request) api.Shard { return s.broker }, "META.LEADER.STEPDOWN", "meta_leader_stepdown",
		func(r *api.Request) (any, error) { return s.stepDown(r, s.broker) })
	x.Handle("STREAM.PEER.EVACUATE.*", "stream_evacuate_peer", refuse)
	x.Handle("STREAM.CANCEL_MOVE.*", "stream_cancel_move", refuse)
	x.Handle("CONSUMER.PEER.REMOVE.*.*", "consumer_remove_peer", refuse)
	x.Handle("CONSUMER.PEER.EVACUATE.*.*", "consumer_evacuate_peer", refuse)
	x.Handle("SERVER.REMOVE", "meta_server_remove", refuse)
	x.Handle("SERVER.EVACUATE", "meta_server_evacuate", refuse)
	x.Handle("ACCOUNT.STREAM.MOVE.*.*", "stream_update", refuse)
	x.Handle("ACCOUNT.STREAM.CANCEL_MOVE.*.*", "stream_update", refuse)
}

func (s *Service) inCluster(h api.Handler) api.Handler {
	if s.nodes == nil {
		return func(*api.Request) (any, error) { return nil, errNeedsCluster }
	}
	return h
}

// checkPlace refuses a place that the cluster does not have. A stream may keep the one that it had as
// old, which is nil for a new one.
func (s *Service) checkPlace(old, c *api.StreamConfig) error {
	const noPeers = "no suitable peers for placement"
	switch enough := s.options.AllowReplicas || c.Replicas <= 1; {
	case s.nodes == nil && !enough:
		return api.ErrReplicas
	case s.nodes == nil:
		return nil
	case !enough && c.Replicas > s.nodes.Count() && (old == nil || c.Replicas > old.Replicas):
		return errNoPeers.With(fmt.Sprintf("%s, the cluster has %d nodes", noPeers, s.nodes.Count()))
	case c.Placement == nil || old != nil && slices.Equal(api.Encode(old.Placement), api.Encode(c.Placement)):
		return nil
	}
	return s.checkPlacement(noPeers, c.Placement)
}

func (s *Service) checkPlacement(refusal string, p *api.Placement) error {
	switch {
	case cmp.Or(p.Cluster, s.nodes.Name) != s.nodes.Name:
		return errNoPeers.With(fmt.Sprintf("%s, placement cluster %q is not this one, %q", refusal, p.Cluster, s.nodes.Name))
	case len(p.Tags) > 0:
		return errNoPeers.With(fmt.Sprintf("%s, tags not matched %q: nodes have no tags", refusal, p.Tags))
	}
	return nil
}

// streamStepDown also serves a consumer, which is led where its stream is.
func (s *Service) streamStepDown(r *api.Request) (any, error) {
	t := api.FindStream(s.broker, r.Args[0])
	switch {
	case t == nil:
		return nil, api.ErrStreamNotFound
	case len(r.Args) > 1 && !s.consumers.Has(r.Args[0], r.Args[1]):
		return nil, api.ErrConsumerNotFound
	}
	return s.stepDown(r, t)
}

type shard interface {
	StepDown(ctx context.Context, to string) error
}

func (s *Service) stepDown(r *api.Request, of shard) (any, error) {
	const refusal = "no replacement peer connected"
	var request struct {
		Placement api.Placement `json:"placement"`
	}
	if err := r.DecodeOptional(&request); err != nil {
		return nil, err
	}
	if err := s.checkPlacement(refusal, &request.Placement); err != nil {
		return nil, err
	}
	to := request.Placement.Preferred
	if to == s.nodes.Self() {
		return nil, errNoPeers.With(fmt.Sprintf("preferred server %q is already leader", to))
	} else if to != "" && s.options.Router.Link(to) == 0 {
		return nil, errNoPeers.With(fmt.Sprintf("preferred server %q not known", to))
	}
	// The next leader should know of every delivery that this one has made.
	s.broker.Sync()
	ctx, cancel := context.WithTimeout(context.Background(), api.LeaderPatience)
	defer cancel()
	if err := of.StepDown(ctx, to); err != nil {
		return nil, errNoPeers.Or(fmt.Errorf("%s: %w", refusal, err))
	}
	return api.Success{Success: true}, nil
}
