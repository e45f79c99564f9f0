package segment

import (
	"container/list"
	"sync"
)

// cacheKey names something derived from one segment.
type cacheKey struct {
	log    LogID
	number number
	what   string
}

type cacheEntry struct {
	key   cacheKey
	value any
	cost  int
}

// cache forgets the least recently used entries once their costs pass its capacity.
type cache struct {
	capacity int
	// forget, if set, is called with the mutex held for each value that leaves.
	forget func(value any)

	mu      sync.Mutex
	entries map[cacheKey]*list.Element
	recent  list.List
	cost    int
}

func newCache(capacity int) *cache {
	return &cache{capacity: capacity, entries: map[cacheKey]*list.Element{}}
}

// get returns nil if there is no such entry. A use that is not nil sees the value while it cannot leave.
func (c *cache) get(key cacheKey, use func(value any)) any {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.entries[key]
	if !ok {
		return nil
	}
	c.recent.MoveToFront(e)
	value := e.Value.(cacheEntry).value
	if use != nil {
		use(value)
	}
	return value
}

func (c *cache) put(key cacheKey, value any, cost int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeLocked(key)
	c.entries[key] = c.recent.PushFront(cacheEntry{key, value, cost})
	c.cost += cost
	c.shrinkTo(c.capacity)
}

func (c *cache) remove(key cacheKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeLocked(key)
}

func (c *cache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shrinkTo(0)
}

func (c *cache) shrinkTo(cost int) {
	for c.cost > cost {
		c.removeLocked(c.recent.Back().Value.(cacheEntry).key)
	}
}

func (c *cache) removeLocked(key cacheKey) {
	e, ok := c.entries[key]
	if !ok {
		return
	}
	entry := c.recent.Remove(e).(cacheEntry)
	delete(c.entries, key)
	c.cost -= entry.cost
	if c.forget != nil {
		c.forget(entry.value)
	}
}
