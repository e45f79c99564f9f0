package rocketmq

import (
	"sync"
	"time"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// A consumer parks one pull for each queue that it owns.
const (
	maxPullsPerConn = 1 << 13
	maxPulls        = 1 << 16
	// assuredPulls is what a connection may park however many the others have.
	assuredPulls = 1 << 8
	// maxFilterBytesPerConn bounds the expressions that come with pulls.
	maxFilterBytesPerConn = 8 << 20
)

// puller holds one connection's unanswered pulls. Each is ready, being
// attempted or parked. One worker attempts the ready ones in turn, so disk
// reads hold up neither the connection's reader nor the broker, and it runs
// only while there are some.
type puller struct {
	conn    *conn
	closed  chan struct{} // closed under mu
	working sync.WaitGroup

	mu          sync.Mutex
	open        map[*pull]struct{}
	filterBytes int
	ready       []*pull
	hasWorker   bool

	// Owned by the worker. A parked pull keeps only the text of its filter, which is smaller.
	lastText   subscriptionData
	lastParsed model.Subscription
}

func newPuller(c *conn) *puller {
	return &puller{conn: c, closed: make(chan struct{}), open: make(map[*pull]struct{})}
}

func (ps *puller) add(p *pull) error {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.filterBytes+p.filterBytes() > maxFilterBytesPerConn {
		return model.Refuse(remoting.SystemError, "the filters of a connection's waiting pulls may take %d MiB", maxFilterBytesPerConn>>20)
	}
	if total := &ps.conn.server.openPulls; total.Add(1) > maxPulls && len(ps.open) >= assuredPulls || len(ps.open) >= maxPullsPerConn {
		total.Add(-1)
		return model.Refuse(remoting.SystemError, "too many pulls are waiting: at most %d on a connection and %d in all", maxPullsPerConn, maxPulls)
	}
	ps.open[p] = struct{}{}
	ps.filterBytes += p.filterBytes()
	ps.enqueue(p)
	return nil
}

// wake never blocks, and may be called for a pull in any state.
func (ps *puller) wake(p *pull) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p.parked && !ps.isClosed() {
		p.parked = false
		ps.enqueue(p)
	}
}

func (ps *puller) enqueue(p *pull) {
	ps.ready = append(ps.ready, p)
	if !ps.hasWorker {
		ps.hasWorker = true
		ps.working.Go(ps.work)
	}
}

func (ps *puller) work() {
	for ready := ps.takeReady(); len(ready) > 0; ready = ps.takeReady() {
		for _, p := range ready {
			if !ps.conn.awaitRoom(ps.closed) || ps.isClosed() {
				return
			}
			ps.serve(p)
		}
	}
}

func (ps *puller) takeReady() (ready []*pull) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ready, ps.ready = ps.ready, nil
	ps.hasWorker = len(ready) > 0
	return ready
}

func (ps *puller) serve(p *pull) {
	p.stopWatching()
	buffers := pullBufferPool.Get().(*pullBuffers)
	defer pullBufferPool.Put(buffers)
	q, answer, err := ps.conn.attempt(p, buffers)
	if answer == nil && err == nil {
		ps.park(p, q)
		return
	}
	// A client that has its answer may use the place again at once.
	ps.remove(p)
	if err != nil {
		ps.conn.answerError(p.header, err)
	} else {
		ps.conn.write(answer)
	}
}

func (ps *puller) parse(text *subscriptionData) *model.Subscription {
	if *text != ps.lastText {
		ps.lastText, ps.lastParsed = *text, text.parse()
	}
	return &ps.lastParsed
}

func (ps *puller) park(p *pull, q queue) {
	ps.mu.Lock()
	p.parked = true
	ps.mu.Unlock()

	wake := func() { ps.wake(p) }
	timer := time.AfterFunc(time.Until(p.deadline), wake)
	stop := q.notify(p.offset, wake)
	s := ps.conn.server
	s.watchers.add(p, ps)
	p.unwatch = sync.OnceFunc(func() {
		timer.Stop()
		stop()
		s.watchers.remove(p)
	})
	// Either may have happened since the attempt.
	if now, _ := s.model.Topic(q.Name); now.Stored != q.Stored || s.model.HasReset(&q.Topic, p.group, q.id) {
		wake()
	}
}

func (p *pull) filterBytes() int {
	if p.subscription == nil {
		return 0
	}
	return len(p.subscription.Expression) + len(p.subscription.ExpressionType)
}

func (p *pull) stopWatching() {
	if p.unwatch != nil {
		p.unwatch()
	}
}

func (ps *puller) remove(p *pull) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	delete(ps.open, p)
	ps.filterBytes -= p.filterBytes()
	ps.conn.server.openPulls.Add(-1)
}

// close answers the remaining pulls with an error.
func (ps *puller) close() {
	ps.mu.Lock()
	close(ps.closed)
	ps.mu.Unlock()
	ps.working.Wait()

	var answers []byte
	for p := range ps.open {
		p.stopWatching()
		answers = appendError(answers, p.header, errClosing)
		ps.remove(p)
	}
	ps.conn.write(answers)
}

func (ps *puller) isClosed() bool {
	select {
	case <-ps.closed:
		return true
	default:
		return false
	}
}
