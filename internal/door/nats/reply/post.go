package reply

import (
	"slices"
	"sync"

	"example.com/tribus/internal/router"
)

const (
	// maxPostedBytes is how much may wait to be published before more is dropped.
	maxPostedBytes    = 64 << 20
	postOverheadBytes = 128
	// postsPerFlush keeps a backlog from becoming one huge batch.
	postsPerFlush = 256
)

type postQueue struct {
	mu       sync.Mutex
	messages []router.Message
	bytes    int
	running  bool
}

// Post publishes a copy of m soon, in order with other posts, so that streams capture it as they
// would a client's. It never blocks, so a broker callback may call it. It reports false if it drops
// the message, because too much is waiting or the Gatherer is drained.
func (g *Gatherer) Post(m *router.Message) bool {
	q := &g.posts
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bytes >= maxPostedBytes {
		return false
	}
	if !q.running {
		if q.running = g.begin(); !q.running {
			return false
		}
		go g.publishPosts()
	}
	all := slices.Concat(m.Subject, m.Reply, m.Header, m.Body)
	q.bytes += postOverheadBytes + len(all)
	cut := func(like []byte) (part []byte) {
		part, all = all[:len(like)], all[len(like):]
		return part
	}
	q.messages = append(q.messages, router.Message{Subject: cut(m.Subject), Reply: cut(m.Reply), Header: cut(m.Header), Body: cut(m.Body)})
	return true
}

func (g *Gatherer) publishPosts() {
	defer g.work.Done()
	out := g.router.NewPublisher()
	for {
		messages := g.posts.take()
		if len(messages) == 0 {
			return
		}
		for some := range slices.Chunk(messages, postsPerFlush) {
			for i := range some {
				out.Publish(&some[i])
			}
			out.Flush()
		}
	}
}

func (q *postQueue) take() []router.Message {
	q.mu.Lock()
	defer q.mu.Unlock()
	messages := q.messages
	q.messages, q.bytes, q.running = nil, 0, len(messages) > 0
	return messages
}
