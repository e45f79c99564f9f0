package mesh

import "slices"

// Profile is what a node tells the others about itself.
type Profile struct {
	ServerID string
	URLs     URLs
}

// URLs say, as host:port, where clients can connect.
type URLs struct{ TCP, WebSocket []string }

// URLs returns those of this node and of the nodes that it has a link with.
func (m *Mesh) URLs() URLs {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := URLs{addNew(nil, m.self.URLs.TCP), addNew(nil, m.self.URLs.WebSocket)}
	for _, l := range m.links {
		if p := l.profile.Load(); p != nil {
			all = URLs{addNew(all.TCP, p.URLs.TCP), addNew(all.WebSocket, p.URLs.WebSocket)}
		}
	}
	return all
}

// addNew leaves out repeats, since nodes behind a load balancer share an address.
func addNew(list, more []string) []string {
	for _, url := range more {
		if !slices.Contains(list, url) {
			list = append(list, url)
		}
	}
	return list
}

// Withdraw takes this node's URLs out of every node's list. Messages flow as before.
func (m *Mesh) Withdraw() {
	m.introducing.Lock()
	defer m.introducing.Unlock()
	m.mu.Lock()
	m.self.URLs = URLs{}
	self, links := m.self, slices.Clone(m.links)
	m.mu.Unlock()
	for _, l := range links {
		l.introduce(self)
	}
	m.noteChange()
}

// WatchURLs calls changed when what URLs returns may have changed, until Close. Calls
// come one at a time, and hold up no link.
func (m *Mesh) WatchURLs(changed func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watchers = append(m.watchers, changed)
}

func (m *Mesh) noteChange() {
	select {
	case m.changes <- struct{}{}:
	default:
	}
}

func (m *Mesh) tellWatchers() {
	for {
		select {
		case <-m.changes:
		case <-m.ctx.Done():
			return
		}
		m.mu.Lock()
		watchers := m.watchers
		m.mu.Unlock()
		for _, changed := range watchers {
			changed()
		}
	}
}
