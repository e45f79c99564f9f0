package jetstream

import (
	"sync"
	"sync/atomic"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/nodes"
)

// upkeep follows, in a cluster, what other nodes and elections bring about, where that may block.
type upkeep struct {
	due          chan struct{}
	leadersMoved atomic.Bool
	stop         func()
	// led is the streams that this node led at the last look.
	led map[*broker.Topic]bool
}

func (s *Service) startUpkeep() {
	closing, stopWatching := make(chan struct{}), s.options.Router.WatchLinks(s.leaderChanged)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-s.upkeep.due:
				s.keepUp()
			case <-closing:
				return
			}
		}
	})
	s.upkeep.stop = sync.OnceFunc(func() {
		stopWatching()
		close(closing)
		running.Wait()
	})
	s.leaderChanged()
}

func (u *upkeep) request() {
	select {
	case u.due <- struct{}{}:
	default:
	}
}

func (s *Service) leaderChanged() {
	s.consumers.LeaderChanged()
	s.follower.Wake()
	s.upkeep.leadersMoved.Store(true)
	s.upkeep.request()
}

func (s *Service) keepUp() {
	s.follower.CatchUp()
	if s.upkeep.leadersMoved.Swap(false) {
		s.adviseElections()
		s.follower.RemoveUnusedKeepers()
		s.backups.RemoveUnfinished()
	}
}

func (s *Service) adviseElections() {
	led := map[*broker.Topic]bool{}
	for _, stream := range s.catalog.listed() {
		t := stream.Topic
		if led[t] = t.Leads(); led[t] && !s.upkeep.led[t] {
			s.mux.Advise(api.AdvisoryPrefix+"STREAM.LEADER_ELECTED."+stream.Config.Name, struct {
				api.Event
				Stream string `json:"stream"`
				nodes.Election
			}{api.NewEvent("stream_leader_elected"), stream.Config.Name, s.nodes.Election(t)})
		}
	}
	s.upkeep.led = led
}
