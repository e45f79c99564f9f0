//go:build interop && linux

package cluster

import "syscall"

// A fault strikes one node, and returns how to undo that.
type fault struct {
	name string
	// isDeath means that publishing must resume within maxPause.
	isDeath bool
	strike  func(ns *nodes, node int) (heal []func())
}

var faults = []fault{
	{"kill", true, func(ns *nodes, node int) []func() { return []func(){ns.kill(node)} }},
	{"silent death", true, func(ns *nodes, node int) []func() { return []func(){ns.unplug(ns.t, node), ns.kill(node)} }},
	{"isolation from peers", false, func(ns *nodes, node int) (heal []func()) {
		for _, other := range others(node) {
			heal = append(heal, ns.block(ns.t, node, other), ns.block(ns.t, other, node))
		}
		return heal
	}},
	{"one-way partition", false, func(ns *nodes, node int) (heal []func()) {
		for _, other := range others(node) {
			heal = append(heal, ns.block(ns.t, other, node))
		}
		return heal
	}},
	{"one broken path", false, func(ns *nodes, node int) []func() { return []func(){ns.block(ns.t, node, others(node)[0])} }},
	{"freeze", false, func(ns *nodes, node int) []func() {
		process := ns.processes[node].Cmd.Process
		must(ns.t, process.Signal(syscall.SIGSTOP))
		return []func(){func() { must(ns.t, process.Signal(syscall.SIGCONT)) }}
	}},
	{"kill all", false, func(ns *nodes, _ int) (heal []func()) {
		for node := range size {
			heal = append(heal, ns.kill(node))
		}
		return heal
	}},
}

func others(node int) []int { return []int{(node + 1) % size, (node + 2) % size} }

func (ns *nodes) kill(node int) (heal func()) {
	ns.processes[node].Kill()
	return func() { ns.start(node) }
}
