package rocketmq

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// maxCommitsInFlight bounds the reads of one connection that await a sync.
// Past it the connection is not read, so a slow disk slows senders instead of
// refusing them.
const maxCommitsInFlight = 4

// maxLazyCommits bounds those that hold only the offsets of pulls. No answer waits for them, so they share
// a later sync.
const maxLazyCommits = 1024

// commit is the requests of one read that change stored state: their commands,
// and what is needed to answer them once those are durable.
type commit struct {
	batch    *broker.Batch
	offsets  int64 // how many of the commands store an offset
	requests []awaitedRequest

	// Scratch.
	prepared              []model.Prepared
	headers, ids, answers []byte
}

// awaitedRequest is a request whose answer depends on the commands
// [first, end) of its commit.
type awaitedRequest struct {
	header     remoting.Header
	first, end int
	send       sendReceipt // zero for any other request
	refused    error       // answered in its turn, after any commands that it added
}

// await has r answered from the commands added since r.first.
func (cm *commit) await(r awaitedRequest) {
	r.end = cm.batch.Len()
	cm.requests = append(cm.requests, r)
}

func (cm *commit) reset() {
	cm.batch.Reset()
	clear(cm.requests)
	cm.offsets, cm.requests = 0, cm.requests[:0]
}

// committer pipelines one connection's commits. Its methods belong to the
// reading goroutine, except finish.
type committer struct {
	conn             *conn
	filling          *commit
	slots, lazySlots chan struct{}
	inFlight         sync.WaitGroup
	// unsettledOffsets counts offsets that are added but not yet applied.
	unsettledOffsets atomic.Int64
}

func newCommitter(c *conn) *committer {
	return &committer{conn: c, slots: make(chan struct{}, maxCommitsInFlight), lazySlots: make(chan struct{}, maxLazyCommits)}
}

// current returns the commit of the read in hand.
func (cs *committer) current() *commit {
	if cs.filling == nil {
		cs.filling = cs.conn.server.commits.Get().(*commit)
	}
	return cs.filling
}

// add answers a request once the commands that build adds are durable. An error of build's is the
// answer instead, and those commands still take effect.
func (cs *committer) add(request remoting.Header, build func(*broker.Batch) error) error {
	cm := cs.current()
	first := cm.batch.Len()
	err := build(cm.batch)
	if err != nil && cm.batch.Len() == first {
		return err
	} else if err != nil {
		cs.conn.warn(request.Code, err)
	}
	cm.await(awaitedRequest{header: request, first: first, refused: err})
	return nil
}

func (cs *committer) slotsFor(cm *commit) chan struct{} {
	if len(cm.requests) == 0 {
		return cs.lazySlots
	}
	return cs.slots
}

func (cs *committer) submit() {
	cm := cs.filling
	if cm == nil {
		return
	}
	cs.filling = nil
	cs.slotsFor(cm) <- struct{}{}
	cs.inFlight.Add(1)
	if len(cm.requests) == 0 {
		cm.batch.SubmitLazily(func() { cs.finish(cm) })
		return
	}
	cm.batch.Submit(func() {
		// This runs on the broker's goroutine, and the answer to a repeat may need the disk.
		if slices.ContainsFunc(cm.batch.Results(), func(r broker.Result) bool { return r.Duplicate }) {
			go cs.finish(cm)
		} else {
			cs.finish(cm)
		}
	})
}

// settle returns once everything received so far is applied and answered.
func (cs *committer) settle() {
	cs.submit()
	if len(cs.lazySlots) > 0 {
		cs.conn.server.model.Broker.Sync()
	}
	cs.inFlight.Wait()
}

func (cs *committer) finish(cm *commit) {
	cs.unsettledOffsets.Add(-cm.offsets)
	cm.answers = cm.answers[:0]
	results := cm.batch.Results()
	for i := range cm.requests {
		r := &cm.requests[i]
		cm.appendAnswer(r, results[r.first:r.end], cs.conn.storeHost)
	}
	cs.conn.write(cm.answers)
	<-cs.slotsFor(cm)
	cm.reset()
	cs.conn.server.commits.Put(cm)
	cs.inFlight.Done()
}

func (cm *commit) appendAnswer(r *awaitedRequest, results []broker.Result, storeHost netip.AddrPort) {
	switch err := cmp.Or(r.refused, r.failure(results)); {
	case r.header.IsOneWay():
	case err != nil:
		cm.answers = appendError(cm.answers, r.header, err)
	case r.send.topic != nil:
		cm.appendSendAnswer(r, results, storeHost)
	default:
		cm.answers = remoting.AppendResponse(cm.answers, r.header, remoting.Success, "", nil)
	}
}

// failure returns the first error among one request's results. A topic's own
// limits can refuse a part of a batch, and the sender must learn of the rest.
func (r *awaitedRequest) failure(results []broker.Result) (err error) {
	stored := 0
	for i := range results {
		if results[i].Err == nil {
			stored++
		}
		err = cmp.Or(err, results[i].Err)
	}
	if err != nil && stored > 0 && r.send.topic != nil {
		return model.Refuse(remoting.MessageIllegal, "only %d of the batch's %d messages were stored: %v", stored, len(results), err)
	}
	return err
}
