package model

import (
	"bufio"
	"context"
	"encoding/gob"
	"net"
	"sync/atomic"
	"time"
)

const (
	feedService  = "rocketmq-feed"
	beatInterval = 500 * time.Millisecond
	// maxSilence is how long a feed may stall before both ends give it up.
	maxSilence = 3 * time.Second
)

// news is one item of a feed, which is a stream of gobs. The other direction is a stream of numbers,
// each of which asks for a beat.
type news struct {
	Beat   *beat
	Member *memberNews
}

// A beat ends each batch of news.
type beat struct {
	// Address is empty unless the node takes clients.
	Address             string
	HasMajority         bool
	Cluster, BrokerName string
	// Answers is the last number that was asked for. All changes from before that have been sent.
	Answers uint64
}

// feed is what one other node has yet to be told.
type feed struct {
	wake  signal
	asked atomic.Uint64
	// changed is guarded by nodes.mu. A stall ends the feed, which bounds it.
	changed map[memberKey]struct{}
}

// publish notes that a client has joined a group here, renewed its place or left.
func (ns *nodes) publish(key memberKey) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	for f := range ns.feeds {
		f.changed[key] = struct{}{}
		f.wake.raise()
	}
}

func (ns *nodes) serveFeed(from string, conn net.Conn) {
	ctx, cancel := context.WithCancel(ns.model.running)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if l := ns.link(from); l != nil {
		l.redial.raise() // It has probably just started.
	}

	f := &feed{wake: newSignal(), changed: map[memberKey]struct{}{}}
	ns.mu.Lock()
	ns.feeds[f] = struct{}{}
	ns.mu.Unlock()
	defer func() {
		ns.mu.Lock()
		defer ns.mu.Unlock()
		delete(ns.feeds, f)
	}()
	ns.model.Consumers.publishAll()
	ns.model.Producers.publishAll()

	written := make(chan struct{})
	go func() {
		defer close(written)
		defer cancel()
		ns.writeFeed(ctx, f, conn)
	}()
	for asks, number := gob.NewDecoder(conn), uint64(0); asks.Decode(&number) == nil; f.wake.raise() {
		f.asked.Store(number)
	}
	cancel()
	<-written
}

func (ns *nodes) writeFeed(ctx context.Context, f *feed, conn net.Conn) {
	m, buffer := ns.model, bufio.NewWriter(conn)
	encoder := gob.NewEncoder(buffer)
	write := func(n news) bool {
		_ = conn.SetWriteDeadline(time.Now().Add(maxSilence))
		return encoder.Encode(n) == nil
	}
	ticker := time.NewTicker(beatInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		b := beat{Answers: f.asked.Load(), Address: ns.ownAddress(), HasMajority: m.HasMajority(), Cluster: m.Cluster, BrokerName: m.BrokerName}
		ns.mu.Lock()
		changed := f.changed
		f.changed = map[memberKey]struct{}{}
		ns.mu.Unlock()
		for key := range changed {
			if !write(news{Member: m.membersOf(key).describe(key)}) {
				return
			}
		}
		if !write(news{Beat: &b}) || buffer.Flush() != nil {
			return
		}
		select {
		case <-f.wake:
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}
