package router

// Publisher sends messages for one goroutine at a time, and gathers them by
// client until Flush.
//
// Whoever sends must call Flush before waiting for anything slow, since a
// client that unsubscribes waits for that output. After Flush a Publisher holds
// no buffer, and needs no closing.
type Publisher struct {
	router  *Router
	owner   *Client    // nil inside the server
	work    *workspace // nil after Flush
	locals  []local
	notices map[*watch]struct{} // to be told at Flush
	stall   stall

	origin     string  // the node whose forwarded messages this serves, if any
	lane       uint32  // see Forwarding
	advertised bool    // has changed interest since the last Flush
	forwarded  []tally // since the last Flush
}

// NewPublisher returns a Publisher for use inside the server. It never waits
// for a client: one that falls too far behind is disconnected, unless the
// sender heeds [Publisher.Congested].
func (r *Router) NewPublisher() *Publisher { return &Publisher{router: r} }

// Publish routes m to client subscriptions and then to handlers, and reports
// whether any of them took it. Handlers are given m itself, so it lives on the
// heap: reuse one.
func (p *Publisher) Publish(m *Message) (taken bool) {
	w := p.workspace()
	w.published.update(p.router, m.Subject)
	delivered := p.fanOut(&w.published, m, p.skipped())
	return p.runHandlers(m) || delivered
}

// skipped returns the client that gets nothing p publishes, or nil.
func (p *Publisher) skipped() *Client {
	if p.owner != nil && p.owner.NoEcho {
		return p.owner
	}
	return nil
}

// runHandlers gives m to the handlers that the latest publish matched.
func (p *Publisher) runHandlers(m *Message) (taken bool) {
	for _, n := range p.work.published.nodes {
		for _, h := range n.handlers.load() {
			taken = (*h)(p, m) || taken
		}
	}
	return taken
}

// Send routes m to client subscriptions only, and reports whether any got it.
// It is for replies, statuses and announcements.
func (p *Publisher) Send(m *Message) (delivered bool) { return p.Deliver(m.Subject, m) }

// Deliver is Send to the subscribers of route, who see m under its own subject.
func (p *Publisher) Deliver(route []byte, m *Message) (delivered bool) {
	w := p.workspace()
	w.sent.update(p.router, route)
	w.message = *m // a copy, so that the caller's can stay on its stack
	return p.fanOut(&w.sent, &w.message, nil)
}

// Flush writes the gathered output without blocking, then runs the hooks of
// the [Local] values used since the last Flush and the interest watches that
// are due, and writes what those sent. A client's Publisher then gives way
// briefly to any congested client that it has been sending to, and waits for a
// node that is far behind with what it has forwarded.
func (p *Publisher) Flush() {
	p.release()
	for p.hasCallbacks() {
		p.sendAdvertisements()
		p.runHooks()
		p.tellWatches()
		p.release()
	}
	p.stall.wait()
	if len(p.forwarded) > 0 {
		p.awaitServices()
	}
}

// Dispatch writes the gathered output and does no more. It is for a [Handler]
// that is about to wait, and may not Flush.
func (p *Publisher) Dispatch() { p.workspace().dispatch() }

func (p *Publisher) workspace() *workspace {
	if p.work == nil {
		p.borrowWorkspace()
	}
	return p.work
}

func (p *Publisher) borrowWorkspace() {
	p.work = p.router.workspaces.Get().(*workspace)
	if p.owner != nil {
		p.work.stall = &p.stall
	}
}

// release writes the gathered output and gives the workspace back.
func (p *Publisher) release() {
	if w := p.work; w != nil {
		w.dispatch()
		w.message, w.stall, p.work = Message{}, nil, nil
		p.router.workspaces.Put(w)
	}
}

// fanOut gives m to each plain subscription and one member of each queue group.
func (p *Publisher) fanOut(to *match, m *Message, skip *Client) (delivered bool) {
	for _, n := range to.nodes {
		for s := n.first.Load(); s != nil; s = s.next.Load() {
			if s.client != skip && p.offer(s, m) {
				delivered = true
			}
		}
	}
	if len(to.groups) > 0 || len(to.remotes) > 0 {
		delivered = p.shareOut(to, m, skip) || delivered
	}
	p.work.returnLoans()
	return delivered
}

// offer gives m to s unless s has ended.
func (p *Publisher) offer(s *subscription, m *Message) bool {
	w := p.work
	if w.trace != nil && s.offered.Load() < s.limit.Load() {
		if w.trace.add(s, false); !w.trace.deliver {
			return true
		}
	}
	// The parcel comes first: a client that ends s after the check below then
	// knows that there is output to wait for.
	parcel := w.parcelFor(&s.client.outlet)
	count := s.offered.Add(1)
	if limit := s.limit.Load(); count > limit {
		return false
	} else if count == limit {
		p.router.mu.Lock()
		p.remove(s)
		p.router.mu.Unlock()
	}
	w.pack(parcel, s.client.sink.AppendHead(parcel.unlend(), s.sid, m), m)
	return true
}
