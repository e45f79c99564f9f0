package rocketmq

import "sync"

// watchers wakes parked pulls for what their queue cannot tell them: that its topic has come to exist,
// or that their group's offsets were reset.
type watchers struct {
	mu      sync.Mutex
	byTopic map[string]map[*pull]*puller
}

func (ws *watchers) add(p *pull, ps *puller) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	topic := p.queueName.topic
	if ws.byTopic[topic] == nil {
		ws.byTopic[topic] = map[*pull]*puller{}
	}
	ws.byTopic[topic][p] = ps
}

func (ws *watchers) remove(p *pull) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	topic := p.queueName.topic
	if delete(ws.byTopic[topic], p); len(ws.byTopic[topic]) == 0 {
		delete(ws.byTopic, topic)
	}
}

func (ws *watchers) wake(topic string) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for p, ps := range ws.byTopic[topic] {
		ps.wake(p)
	}
}
