package consumer

import (
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/router"
)

// push is the audience of a push consumer: whoever subscribes to its deliver subject.
type push struct {
	*consumer
	subject   []byte
	queue     string
	stopWatch func()
	// bound is whether the subject has a subscriber, in the queue group if there is one.
	bound      bool
	quietSince time.Time
	window     window
	rate       rate
}

func (p *push) attended() bool { return p.bound }

func (p *push) prepare() {
	config, r := p.config.Load(), p.service.router
	if string(p.subject) != config.DeliverSubject || p.queue != config.DeliverGroup {
		p.stopWatching()
		p.subject, p.queue, p.window = []byte(config.DeliverSubject), config.DeliverGroup, window{}
		p.stopWatch = r.WatchBinding(config.DeliverSubject, p.queue, p.kick)
	}
	if bound := r.IsBound(p.subject, p.queue); bound != p.bound {
		p.bound, p.quietSince, p.lastActive = bound, p.now, p.now
	}
	if p.rate.bitsPerSecond != config.BitsPerSecond {
		// A wait that was worked out under the old limit could last for days.
		p.rate = rate{bitsPerSecond: config.BitsPerSecond}
	}
	if config.FlowControl {
		p.reviewWindow()
	}
}

func (p *push) demand(o *broker.Outlook) int {
	p.askForAcks(o, p.config.Load().MaxAckPending)
	switch {
	case p.window.full():
	case p.now.Before(p.rate.resumeAt):
		p.waits.until(p.rate.resumeAt)
	case p.out.Congested(p.subject):
		p.waits.add(p.service.router.NotifyRoom(p.subject, p.kick))
	default:
		return maxTurnMessages
	}
	return 0
}

func (p *push) offer(d *broker.Delivery, m *router.Message) bool {
	size := sizeOf(m)
	if p.window.full() || p.out.Congested(p.subject) || !p.rate.admits(size, p.now, p.group.Topic()) {
		return false
	}
	// An onlooker with a wildcard must not be the only one to get a message.
	if !p.service.router.IsBound(p.subject, p.queue) || !p.out.Deliver(p.subject, m) {
		return false
	}
	p.quietSince = p.now
	if p.window.limit > 0 {
		p.flowAckLimit.Store(uint64(d.Seq))
		p.fillWindow(len(p.subject) + size)
	}
	return true
}

func (p *push) conclude(bool) {
	interval := p.config.Load().Heartbeat
	if interval == 0 || !p.bound {
		return
	}
	if p.now.Sub(p.quietSince) >= interval {
		p.quietSince = p.now
		if p.window.request == nil {
			p.sendHeartbeat(p.subject)
		} else {
			p.sendHeartbeat(p.subject, field{"Nats-Consumer-Stalled", string(p.window.request)})
		}
		if o, err := p.outlook(); err == nil {
			p.askForAcks(&o, 1)
		}
	}
	p.waits.until(p.quietSince.Add(interval))
}

func (p *push) describe(i *info) { i.PushBound = p.bound }

func (p *push) dismiss(status) { p.stopWatching() }

func (p *push) stopWatching() {
	if p.stopWatch != nil {
		p.stopWatch()
	}
}
