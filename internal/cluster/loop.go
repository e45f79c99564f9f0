package cluster

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// loop owns the Raft groups. Each turn takes all that has arrived, so load makes for larger turns.
type loop struct {
	node *Node
	wake chan struct{}

	mu    sync.Mutex
	inbox []event

	ticks            int
	toWrite, toApply []task
	spare            []event
}

// An event is a message for a Raft group, or else something to call.
type event struct {
	task
	call func()
}

func (l *loop) post(events ...event) {
	l.mu.Lock()
	l.inbox = append(l.inbox, events...)
	l.mu.Unlock()
	signal(l.wake)
}

func (l *loop) do(call func()) { l.post(event{call: call}) }

// respond delivers what the writer's or the applier's tasks were holding back.
func (n *Node) respond(tasks []task) {
	var own []event
	for _, t := range tasks {
		for _, m := range t.message.Responses {
			if m.GetTo() == n.id.Load() {
				own = append(own, event{task: task{t.replica, m}})
			} else {
				n.links.sendRaft(t.replica.shard, m)
			}
		}
	}
	n.links.flush()
	if len(own) > 0 {
		n.loop.post(own...)
	}
}

func (l *loop) run() {
	ticks := l.node.options.Ticks
	if ticks == nil {
		ticks = time.Tick(tick)
	}
	for {
		select {
		case <-l.wake:
			l.takeEvents()
		case <-ticks:
			// What has arrived comes first, so that a busy node does not take its leaders for dead.
			l.takeEvents()
			l.tick()
		case <-l.node.ctx.Done():
			return
		}
		l.turn()
	}
}

func (l *loop) takeEvents() {
	l.mu.Lock()
	events := l.inbox
	l.inbox = l.spare
	l.mu.Unlock()
	for _, e := range events {
		if e.call != nil {
			e.call()
		} else if e.replica.raft != nil {
			e.replica.step(e.message)
		}
	}
	clear(events)
	l.spare = events[:0]
}

func (l *loop) tick() {
	n := l.node
	l.ticks++
	n.writer.pulse.tick()
	n.applier.pulse.tick()
	for _, r := range n.replicas {
		r.tick()
	}
	n.balance()
	n.links.greet()
	l.trimLogs()
}

func (l *loop) turn() {
	n := l.node
	n.mu.Lock()
	n.lazyArmed = false
	n.mu.Unlock()
	for _, r := range n.replicas {
		l.takeReady(r)
		r.sendRequests()
		l.takeReady(r)
	}
	n.links.flush()
	if len(l.toWrite) > 0 {
		n.writer.add(l.toWrite)
	}
	if len(l.toApply) > 0 {
		n.applier.add(l.toApply)
	}
	clear(l.toWrite)
	clear(l.toApply)
	l.toWrite, l.toApply = l.toWrite[:0], l.toApply[:0]
}

func (l *loop) takeReady(r *replica) {
	for r.raft != nil && r.raft.HasReady() {
		ready := r.raft.Ready()
		r.observe(&ready)
		for _, m := range ready.Messages {
			switch m.GetTo() {
			case raft.LocalAppendThread:
				l.toWrite = append(l.toWrite, task{r, m})
			case raft.LocalApplyThread:
				l.toApply = append(l.toApply, task{r, m})
			default:
				if !l.node.links.sendRaft(r.shard, m) && m.GetType() == raftpb.MsgApp {
					r.raft.ReportUnreachable(m.GetTo())
				}
			}
		}
	}
}

// trimLogs shares out LogBytes: a shard that needs less than its share leaves more for the rest.
func (l *loop) trimLogs() {
	type usage struct {
		replica *replica
		bytes   int64
	}
	var logs []usage
	for _, r := range l.node.replicas {
		logs = append(logs, usage{r, r.log.memoryBytes()})
	}
	slices.SortFunc(logs, func(a, b usage) int { return cmp.Compare(a.bytes, b.bytes) })
	left := l.node.options.LogBytes
	for i, u := range logs {
		keep := min(u.bytes, left/int64(len(logs)-i))
		u.replica.trimLog(keep)
		left -= keep
	}
}
