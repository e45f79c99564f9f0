package stan

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// tenure is the clients and subscriptions, for as long as this node leads without a break. A single
// node has one from start to stop. Each begins with what the broker has stored.
type tenure struct {
	*Server
	term  uint64
	fence fence

	mu       sync.RWMutex // guards the maps, and orders closing with additions to tasks
	clients  map[string]*client
	byConnID map[string]*client
	// connecting holds the client ids whose connect request is under way.
	connecting map[string]bool
	channels   map[string]*channel
	byAckInbox map[string]*subscription
	// probes holds, by reply subject, those who wait for a heartbeat's answer.
	probes map[string]chan struct{}

	closed chan struct{}
	tasks  sync.WaitGroup
}

// followLeadership begins and ends tenures until the server stops.
func (s *Server) followLeadership() {
	for b, logger := s.options.Broker, s.options.Logger; ; {
		news := s.news.next()
		if b.Leads() || s.options.Router.Link(b.Leader()) != 0 {
			s.strandedSince.Store(nil)
		}
		if t := s.latest.Load(); t != nil && !t.leads() {
			logger.Info("this node no longer leads NATS Streaming")
			s.resign()
		}
		var retry <-chan time.Time
		if s.latest.Load() == nil && b.Leads() {
			if err := s.takeOver(); err == nil {
				logger.Info("this node leads NATS Streaming")
			} else if retry = time.After(retryDelay); b.Leads() {
				logger.Warn("cannot yet take over NATS Streaming", "error", err)
			}
		}
		select {
		case <-news:
		case <-retry:
		case <-s.stopped:
			return
		}
	}
}

func (s *Server) takeOver() error {
	t := &tenure{
		Server: s, term: s.options.Broker.Term(), closed: make(chan struct{}),
		clients: map[string]*client{}, byConnID: map[string]*client{}, connecting: map[string]bool{},
		channels: map[string]*channel{}, byAckInbox: map[string]*subscription{}, probes: map[string]chan struct{}{},
	}
	if err := t.restore(); err != nil {
		t.end()
		return err
	}
	subscriptions := slices.Collect(maps.Values(t.byAckInbox))
	s.latest.Store(t)
	s.news.ring()
	for _, sub := range subscriptions {
		sub.feed.poke()
	}
	return nil
}

func (s *Server) resign() {
	if t := s.latest.Swap(nil); t != nil {
		t.end()
	}
}

// end changes nothing that is stored, and tells no client.
func (t *tenure) end() {
	t.mu.Lock()
	close(t.closed)
	t.mu.Unlock()
	t.tasks.Wait()

	// With no task left, nothing changes the clients or their subscriptions.
	for _, c := range t.clients {
		c.gone.Store(true)
		c.heartbeat.Stop()
		for _, sub := range c.subscriptions {
			sub.feed.remove(sub)
		}
	}
}

// serving returns the present tenure, or nil.
func (s *Server) serving() *tenure {
	if t := s.latest.Load(); t != nil && t.leads() {
		return t
	}
	return nil
}

// leads reports whether, as far as this node knows, no other has led since the tenure began.
func (t *tenure) leads() bool {
	return t.options.Broker.Leads() && t.options.Broker.Term() == t.term && !t.fence.broken.Load()
}

// current is leads for a tenure that has been restored and has not ended.
func (t *tenure) current() bool { return t.serving() == t }

// confirm is current by the word of a majority. A node that is cut off does not know it at once, and
// would take every client of the other nodes for dead.
func (t *tenure) confirm() bool { return t.registry.refresh() == nil && t.current() }

func (t *tenure) isClosed() bool {
	select {
	case <-t.closed:
		return true
	default:
		return false
	}
}

// runTask calls task, and has end wait for it, unless the tenure has ended.
func (t *tenure) runTask(task func()) (ran bool) {
	if !t.beginTask() {
		return false
	}
	defer t.tasks.Done()
	task()
	return true
}

func (t *tenure) beginTask() bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.isClosed() {
		return false
	}
	t.tasks.Add(1)
	return true
}

// bell wakes any number of waiters. Its zero value is ready.
type bell struct {
	mu   sync.Mutex
	rung chan struct{}
}

// next returns a channel that the next ring closes.
func (b *bell) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.rung == nil {
		b.rung = make(chan struct{})
	}
	return b.rung
}

func (b *bell) ring() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.rung != nil {
		close(b.rung)
		b.rung = nil
	}
}
