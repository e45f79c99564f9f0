package segment

// pin is what waits for a log's files to be free again. The janitor's mutex guards it.
type pin struct {
	holders  int
	deferred []func()
}

// Pin keeps the logs' files as they are: none is unlinked or compacted until release is called.
func (s *Store) Pin(logs []LogID) (release func()) {
	j := s.janitor
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, id := range logs {
		if j.pins[id] == nil {
			j.pins[id] = new(pin)
		}
		j.pins[id].holders++
	}
	return func() {
		var deferred []func()
		j.mu.Lock()
		for _, id := range logs {
			p := j.pins[id]
			if p.holders--; p.holders == 0 {
				deferred = append(deferred, p.deferred...)
				delete(j.pins, id)
			}
		}
		j.mu.Unlock()
		for _, again := range deferred {
			again()
		}
	}
}

// putOff reports whether a log is pinned, and if so calls again once it is not.
func (j *janitor) putOff(id LogID, again func()) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	p := j.pins[id]
	if p != nil {
		p.deferred = append(p.deferred, again)
	}
	return p != nil
}
