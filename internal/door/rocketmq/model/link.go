package model

import (
	"context"
	"encoding/gob"
	"net"
	"sync"
	"time"
)

const (
	minRedial, maxRedial = 50 * time.Millisecond, 2 * time.Second
	// hearPatience is how long a request waits for another node's latest news.
	hearPatience = time.Second
)

// A link follows one other node's feed.
type link struct {
	model       *Model
	node        string
	redial, ask signal
	close       func()

	mu sync.Mutex
	// beat is the latest, and zero while the node is not heard.
	beat  beat
	asked uint64
	// heard is closed and replaced whenever beat is set. It is nil while there is no connection.
	heard chan struct{}
}

func (ns *nodes) startLink(ctx context.Context, node string) *link {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	l := &link{model: ns.model, node: node, redial: newSignal(), ask: newSignal(), close: func() { cancel(); <-stopped }}
	go func() {
		defer close(stopped)
		for wait := minRedial; ctx.Err() == nil; wait = min(2*wait, maxRedial) {
			dialling, stop := context.WithTimeout(ctx, maxSilence)
			conn, err := ns.network.Dial(dialling, node, feedService)
			if stop(); err == nil && l.follow(ctx, conn) {
				wait = minRedial
			}
			select {
			case <-time.After(wait):
			case <-l.redial:
			case <-ctx.Done():
			}
		}
	}()
	return l
}

// follow returns when the feed ends, and reports whether it had any beat.
func (l *link) follow(ctx context.Context, conn net.Conn) (wasHeard bool) {
	m := l.model
	ctx, cancel := context.WithCancel(ctx)
	var asking sync.WaitGroup
	asking.Go(func() { l.sendAsks(ctx, conn) })
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	l.hear(beat{}, true)
	defer func() {
		cancel()
		asking.Wait()
		l.hear(beat{}, false)
		m.Consumers.forgetNode(l.node)
		m.Producers.forgetNode(l.node)
	}()
	for decoder := gob.NewDecoder(conn); ; {
		var n news
		_ = conn.SetReadDeadline(time.Now().Add(maxSilence))
		if decoder.Decode(&n) != nil {
			return wasHeard
		}
		if n.Member != nil {
			m.membersOf(n.Member.Key).mirror(l.node, n.Member.Key, m.remoteMember(l.node, n.Member))
		}
		if b := n.Beat; b != nil {
			if !wasHeard && (b.Cluster != m.Cluster || b.BrokerName != m.BrokerName) {
				m.Logger.Error("give every node the same --rocketmq-cluster and --rocketmq-broker-name, or clients will consume queues twice",
					"node", l.node, "its_cluster", b.Cluster, "its_broker_name", b.BrokerName)
			}
			wasHeard = true
			l.hear(*b, true)
		}
	}
}

func (l *link) sendAsks(ctx context.Context, conn net.Conn) {
	for encoder := gob.NewEncoder(conn); ; {
		select {
		case <-l.ask:
		case <-ctx.Done():
			return
		}
		l.mu.Lock()
		number := l.asked
		l.mu.Unlock()
		if encoder.Encode(number) != nil {
			return
		}
	}
}

func (l *link) hear(b beat, connected bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.heard != nil {
		close(l.heard)
	}
	if l.beat, l.heard = b, nil; connected {
		l.heard = make(chan struct{})
	}
}

// lastBeat may be called on nil.
func (l *link) lastBeat() beat {
	if l == nil {
		return beat{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.beat
}

// catchUp returns once all that the node knew at the call has been heard, or the node is not heard at all.
func (l *link) catchUp(ctx context.Context) {
	l.mu.Lock()
	l.asked++
	number := l.asked
	l.mu.Unlock()
	for l.ask.raise(); ctx.Err() == nil; {
		l.mu.Lock()
		answered, heard := l.beat.Answers, l.heard
		l.mu.Unlock()
		if answered >= number || heard == nil {
			return
		}
		select {
		case <-heard:
		case <-ctx.Done():
		}
	}
}

// RefreshMembers returns once Consumers and Producers have all who had joined or left at any node that
// answers in time.
func (m *Model) RefreshMembers() {
	if !m.Clustered() {
		return
	}
	ctx, cancel := context.WithTimeout(m.running, hearPatience)
	defer cancel()
	var waiting sync.WaitGroup
	for _, l := range m.nodes.allLinks() {
		waiting.Go(func() { l.catchUp(ctx) })
	}
	waiting.Wait()
}
