package router_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/router"
)

// peer is a client whose sink records "sid:subject:body" for each delivery.
type peer struct {
	*router.Client
	congested atomic.Bool
	onPush    func()
	onRoom    func()
	waited    time.Duration

	mu     sync.Mutex
	output []byte
}

func newPeer(r *router.Router) *peer {
	p := &peer{onPush: func() {}}
	p.Client = r.NewClient(sink{p}, 0)
	return p
}

type sink struct{ p *peer }

func (sink) AppendHead(dst []byte, sid string, m *router.Message) []byte {
	return fmt.Appendf(dst, "%s:%s:", sid, m.Subject)
}

func (s sink) Stage(parts ...[]byte) bool {
	s.p.mu.Lock()
	defer s.p.mu.Unlock()
	s.p.output = append(s.p.output, slices.Concat(parts...)...)
	return true
}

func (s sink) Push()                         { s.p.onPush() }
func (s sink) Congested() bool               { return s.p.congested.Load() }
func (s sink) AwaitRoom(limit time.Duration) { s.p.waited += limit }

func (s sink) NotifyRoom(fn func()) func() {
	s.p.onRoom = fn
	return func() { s.p.onRoom = nil }
}

func (p *peer) subscribe(t interface{ Errorf(string, ...any) }, pattern, queue, sid string) *peer {
	if err := p.Subscribe([]byte(pattern), []byte(queue), []byte(sid)); err != nil {
		t.Errorf("subscribe to %q: %v", pattern, err)
	}
	return p
}

// take returns the deliveries since the last call.
func (p *peer) take() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	lines := strings.Fields(string(p.output))
	p.output = nil
	return lines
}

func (p *peer) expect(t *testing.T, want ...string) {
	t.Helper()
	if got := p.take(); !slices.Equal(got, want) {
		t.Errorf("got %.50q, want %.50q", got, want)
	}
}

func message(subject, body string) *router.Message {
	return &router.Message{Subject: []byte(subject), Body: []byte(body)}
}

func handle(t *testing.T, r *router.Router, pattern string, h router.Handler) (stop func()) {
	t.Helper()
	stop, err := r.Handle(pattern, h)
	if err != nil {
		t.Fatal(err)
	}
	return stop
}

func TestHandlersTakeOrDecline(t *testing.T) {
	r := router.New()
	p := r.NewPublisher()
	defer p.Flush()
	calls := 0
	stop := handle(t, r, "a.*", func(_ *router.Publisher, m *router.Message) bool { calls++; return len(m.Body) > 0 })
	handle(t, r, ">", func(*router.Publisher, *router.Message) bool { calls++; return false })

	if !p.Publish(message("a.b", "x")) || p.Publish(message("a.b", "")) || calls != 4 {
		t.Errorf("a handler's answer was ignored, or %d calls are not 4", calls)
	}
	if p.Send(message("a.b", "x")) || r.HasInterest([]byte("a.b")) || calls != 4 {
		t.Error("a handler counted as a client")
	}
	stop()
	stop()
	if p.Publish(message("a.b", "x")) {
		t.Error("a stopped handler took a message")
	}
	if _, err := r.Handle("a..b", nil); !errors.Is(err, router.ErrInvalidPattern) {
		t.Errorf("an invalid pattern gave %v", err)
	}
}

func TestDeliverRoutesByOneSubjectAndShowsAnother(t *testing.T) {
	r := router.New()
	c := newPeer(r).subscribe(t, "inbox", "", "1").subscribe(t, "orders", "", "2")
	p := r.NewPublisher()
	if !p.Deliver([]byte("inbox"), message("orders", "x")) || p.Deliver([]byte("nobody"), message("orders", "y")) {
		t.Error("Deliver misreported who got the message")
	}
	p.Flush()
	c.expect(t, "1:orders:x")
}

func TestHookFollowsOutputOncePerFlush(t *testing.T) {
	r := router.New()
	c := newPeer(r).subscribe(t, "*", "", "1")
	batch := router.NewLocal(func(p *router.Publisher, bodies *string) {
		c.expect(t, "1:a:1", "1:reply:", "1:a:2", "1:reply:")
		p.Send(message("batch", *bodies))
	})
	handle(t, r, "a", func(p *router.Publisher, _ *router.Message) bool { return p.Send(message("reply", "")) })
	handle(t, r, ">", func(p *router.Publisher, m *router.Message) bool { *batch.Of(p) += string(m.Body); return true })

	for range 2 {
		p := r.NewPublisher()
		p.Publish(message("a", "1"))
		p.Publish(message("a", "2"))
		p.Flush()
		p.Flush()
		c.expect(t, "1:batch:12")
	}
}

func TestLargeBodyIsNotUsedAfterTheCall(t *testing.T) {
	r := router.New()
	twice := newPeer(r).subscribe(t, "a", "", "1").subscribe(t, "a", "", "2")
	body := strings.Repeat("x", 40<<10)
	p, m := r.NewPublisher(), message("a", body)
	p.Send(m)
	clear(m.Body)
	p.Flush()
	twice.expect(t, "1:a:"+body, "2:a:"+body)
}

func TestReactionDoesNotOvertakeItsCause(t *testing.T) {
	r := router.New()
	reactor, observer := newPeer(r).subscribe(t, "cause", "", "1"), newPeer(r).subscribe(t, "*", "", "1")
	reactor.onPush = func() {
		reactor.Publish(message("effect", ""))
		reactor.Flush()
	}
	p := r.NewPublisher()
	p.Publish(message("cause", ""))
	p.Flush()
	observer.expect(t, "1:cause:", "1:effect:")
}

func TestSettleWaitsForGatheredOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := router.New()
		c := newPeer(r).subscribe(t, "a", "", "1").subscribe(t, "b", "", "2")
		early, late := r.NewPublisher(), r.NewPublisher()
		early.Publish(message("a", ""))
		c.Unsubscribe([]byte("1"), 0)
		go func() {
			synctest.Wait()
			late.Publish(message("b", "")) // is not waited for
			early.Flush()
		}()
		c.Settle()
		c.expect(t, "1:a:")
		late.Flush()
	})
}

func TestLimitIsExactUnderConcurrentPublishers(t *testing.T) {
	const publishers, each, limit = 4, 500, 700
	r := router.New()
	limited, spare := newPeer(r).subscribe(t, "a", "q", "1"), newPeer(r).subscribe(t, "a", "q", "1")
	limited.Unsubscribe([]byte("1"), limit)
	spare.congested.Store(true) // so that it gets only what the other cannot take

	var running sync.WaitGroup
	for range publishers {
		running.Go(func() {
			p := r.NewPublisher()
			defer p.Flush()
			for range each {
				p.Publish(message("a", ""))
			}
		})
	}
	running.Wait()
	if a, b := len(limited.take()), len(spare.take()); a != limit || b != publishers*each-limit {
		t.Errorf("the members got %d and %d", a, b)
	}
}

func TestChurnDoesNotDisturbOtherSubscriptions(t *testing.T) {
	r := router.New()
	steady := newPeer(r).subscribe(t, "a.0", "", "1").subscribe(t, "a.0", "q", "2").subscribe(t, "*.0", "", "3")
	var churning sync.WaitGroup
	var done atomic.Bool
	churning.Go(func() {
		defer done.Store(true)
		for range 30 {
			c := newPeer(r)
			for i := range 300 {
				c.subscribe(t, fmt.Sprint("a.", i%100), []string{"", "other"}[i%2], fmt.Sprint("l", i))
				c.subscribe(t, fmt.Sprint("*.", i%100), "", fmt.Sprint("w", i))
			}
			c.Close()
		}
	})
	for p := r.NewPublisher(); !done.Load() && !t.Failed(); {
		p.Publish(message("a.0", ""))
		p.Flush()
		steady.expect(t, "1:a.0:", "3:a.0:", "2:a.0:")
	}
	churning.Wait()
}

func TestWatchSeesInterestComeAndGo(t *testing.T) {
	r := router.New()
	var seen []bool
	stop := r.WatchInterest("a.b", func() { seen = append(seen, r.HasInterest([]byte("a.b"))) })
	c := newPeer(r)
	for _, step := range []func(){
		func() { c.subscribe(t, "a.c", "", "0") },
		func() { c.subscribe(t, "a.*", "q", "1") }, // comes
		func() { c.subscribe(t, "a.b", "", "2") },
		func() { c.Unsubscribe([]byte("1"), 0) },
		func() { c.Unsubscribe([]byte("2"), 1) },
		func() { c.Publish(message("a.b", "")) }, // goes
		func() { newPeer(r).subscribe(t, "x", "", "1").Close() },
		func() { c.subscribe(t, ">", "", "3") }, // comes
		c.UnsubscribeAll,                        // goes
		stop,
		func() { c.subscribe(t, "a.b", "", "4") },
	} {
		step()
		c.Flush()
	}
	if want := []bool{true, false, true, false}; !slices.Equal(seen, want) {
		t.Errorf("saw %v, want %v", seen, want)
	}
}

func TestRouteIsCongestedWhenAllItsSubscribersAre(t *testing.T) {
	r, route := router.New(), []byte("inbox")
	p := r.NewPublisher()
	defer p.Flush()
	calls := 0
	r.NotifyRoom(route, func() { calls++ })()
	if p.Congested(route) || calls != 1 {
		t.Error("a route with no subscribers is congested")
	}
	puller, onlooker := newPeer(r).subscribe(t, "inbox", "", "1"), newPeer(r).subscribe(t, ">", "", "1")
	if onlooker.congested.Store(true); p.Congested(route) {
		t.Error("an onlooker congests the route")
	}
	if puller.congested.Store(true); !p.Congested(route) {
		t.Error("the route is not congested")
	}
	stop := r.NotifyRoom(route, func() { calls++ })
	puller.onRoom()
	onlooker.onRoom()
	if stop(); calls != 2 || puller.onRoom != nil {
		t.Errorf("%d calls, or stop left a waiter", calls)
	}
}

func TestOnlyBusyClientsWaitForACongestedOne(t *testing.T) {
	r := router.New()
	slow := newPeer(r).subscribe(t, "a", "", "1")
	slow.congested.Store(true)
	send := func(p *router.Publisher, size int) time.Duration {
		p.Publish(message("a", strings.Repeat("x", size)))
		p.Flush()
		return slow.waited
	}
	client := &newPeer(r).Publisher
	if send(r.NewPublisher(), 1<<20) != 0 || send(client, 100) != 0 {
		t.Error("the server or a light publisher waited")
	}
	if send(client, 8<<20) == 0 {
		t.Error("a busy publisher did not wait")
	}
}

func TestBindingNeedsTheExactSubjectAndQueue(t *testing.T) {
	r := router.New()
	var seen []bool
	defer r.WatchBinding("a.b", "q", func() { seen = append(seen, r.IsBound([]byte("a.b"), "q")) })()
	c := newPeer(r)
	c.subscribe(t, "a.*", "q", "1").subscribe(t, "a.b", "other", "2").Flush()
	if r.IsBound([]byte("a.b"), "") {
		t.Error("a queue member counts as a plain subscriber")
	}
	c.subscribe(t, "a.b", "", "3").Flush()
	if !r.IsBound([]byte("a.b"), "") || len(seen) > 0 {
		t.Errorf("the plain subscriber does not count, or counts for the queue: %v", seen)
	}
	c.subscribe(t, "a.b", "q", "4").Flush()
	c.Unsubscribe([]byte("4"), 0)
	c.Flush()
	if want := []bool{true, false}; !slices.Equal(seen, want) {
		t.Errorf("saw %v, want %v", seen, want)
	}
}

// Otherwise one read of SUBs and UNSUBs on ">" queues a notice for each of them, times every watch.
func TestWatchIsToldOncePerFlush(t *testing.T) {
	r := router.New()
	calls := 0
	defer r.WatchInterest("a", func() { calls++ })()
	p := newPeer(r)
	for range 100 {
		p.subscribe(t, ">", "", "1").Unsubscribe([]byte("1"), 0)
	}
	if p.Flush(); calls != 1 {
		t.Errorf("the watch was told %d times", calls)
	}
}

func TestLargeClientLeavesWithoutLockingOthersOut(t *testing.T) {
	const members = 4000
	// The scheduler need not run this goroutine while the client leaves, so it has many tries.
	for range 100 {
		r := router.New()
		p := newPeer(r)
		for i := range members {
			p.subscribe(t, "a", "q", fmt.Sprint(i))
		}
		var leaving sync.WaitGroup
		leaving.Go(p.Close)
		var ended uint64
		for ended == 0 {
			ended = r.Stats().Unsubscribed
		}
		if leaving.Wait(); ended < members {
			return
		}
	}
	t.Error("the router was locked until the last subscription had ended")
}
