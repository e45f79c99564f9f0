package cluster

import "sync/atomic"

// stuckTicks is how long the writer or the applier may be at one task before the node gives up leading.
const stuckTicks = 30

// A pulse tells whether a worker is stuck, as on a disk that is full or has stalled. Such a node would
// go on sending heartbeats, and so hold up the shards that it leads.
type pulse struct {
	// ticks is zero while the worker is idle.
	ticks atomic.Int32
}

func (p *pulse) begin() { p.ticks.Store(1) }
func (p *pulse) end()   { p.ticks.Store(0) }

func (p *pulse) tick() {
	if ticks := p.ticks.Load(); ticks > 0 && ticks <= stuckTicks {
		p.ticks.CompareAndSwap(ticks, ticks+1)
	}
}

func (p *pulse) stuck() bool { return p.ticks.Load() > stuckTicks }

// unwilling reports whether this node should lead nothing for now.
func (n *Node) unwilling() bool {
	return n.handingOver.Load() || n.writer.pulse.stuck() || n.applier.pulse.stuck()
}
