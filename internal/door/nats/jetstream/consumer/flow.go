package consumer

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"

	"example.com/tribus/internal/router"
)

const (
	flowPrefix = "$JS.FC."
	// A window doubles with each answer.
	minWindowBytes = 2 << 20
	maxWindowBytes = 32 << 20
)

// window is flow control. When half of it is used, the subscriber is sent a request, which it answers
// once it has dealt with all that came before. When all of it is used, delivery waits for that answer.
type window struct {
	// limit is zero without flow control.
	limit, usedBytes int
	// request is the reply subject of the unanswered request, which covers coveredBytes, or nil.
	request      []byte
	coveredBytes int
}

func (w *window) full() bool { return w.limit > 0 && w.usedBytes > w.limit }

// reviewWindow takes in the answer to a request, if it has come.
func (p *push) reviewWindow() {
	w := &p.window
	w.limit = max(w.limit, minWindowBytes)
	if w.request != nil && p.awaitedFlow.Load() == 0 {
		*w = window{limit: min(2*w.limit, maxWindowBytes), usedBytes: w.usedBytes - w.coveredBytes}
		p.fillWindow(0)
	}
}

func (p *push) fillWindow(size int) {
	w := &p.window
	if w.usedBytes += size; w.request == nil && w.usedBytes > w.limit/2 {
		p.requestFlow()
	}
}

func (p *push) requestFlow() {
	w := &p.window
	// The number is random, so that an answer to an earlier consumer of this name does not count.
	number := uint64(rand.Uint32()) + 1
	p.awaitedFlow.Store(number)
	w.request, w.coveredBytes = fmt.Appendf(nil, "%s%s.%d", flowPrefix, p.key, number), w.usedBytes
	request := statusFlowControl.message(p.subject)
	request.Reply = w.request
	p.out.Send(request)
}

func (s *Service) handleFlowAnswer(p *router.Publisher, m *router.Message) bool {
	dot := bytes.LastIndexByte(m.Subject, '.')
	c := s.registry.find(m.Subject[len(flowPrefix):dot])
	if c == nil {
		return false
	}
	if leader := c.otherLeader(); leader != "" {
		p.Forward(leader, flowService, m) // If it is lost, a heartbeat asks again.
		return true
	}
	number, err := strconv.ParseUint(string(m.Subject[dot+1:]), 10, 64)
	if err != nil || number == 0 || number != c.awaitedFlow.Load() {
		return true
	}
	if answer := (flowAnswer{c, number}); !s.ackByFlow(p, answer, m) {
		answer.openWindow()
	}
	return true
}

// flowAnswer is the answer to a consumer's request with this number.
type flowAnswer struct {
	to     *consumer
	number uint64
}

func (a flowAnswer) openWindow() {
	if a.to.awaitedFlow.CompareAndSwap(a.number, 0) {
		a.to.kick()
	}
}
