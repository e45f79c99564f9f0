package cluster

import (
	"bufio"
	"encoding/binary"
	"net"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"example.com/tribus/internal/cluster/peer"
	"example.com/tribus/internal/store/varint"
)

// A link's frame is its length (4 bytes), its kind (1), a shard (2) and a body. Integers are little-endian.
const (
	frameGreeting = iota
	// A message of Raft's (message.go).
	frameRaft
	// Proposals for the leader (replica.forward).
	frameForward

	frameHeaderBytes = 3
	// maxFrameBytes is above the largest batch, with all that may be queued behind it.
	maxFrameBytes = 1 << 30
)

// A greeting is what a node says of itself once a tick.
type greeting struct {
	id   memberID
	boot uint64
	// unwilling means that it wants to lead nothing for now.
	hearsYou, unwilling bool
	applied             map[Shard]uint64
}

func (g *greeting) append(dst []byte) []byte {
	dst = varint.AppendBool(varint.AppendBool(varint.AppendAll(dst, g.id, g.boot), g.hearsYou), g.unwilling)
	for shard, index := range g.applied {
		dst = varint.AppendAll(dst, uint64(shard), index)
	}
	return dst
}

func readGreeting(body []byte) (greeting, error) {
	in := varint.NewReader(body)
	g := greeting{id: in.Uint(), boot: in.Uint(), hearsYou: in.Bool(), unwilling: in.Bool(), applied: map[Shard]uint64{}}
	for in.More() {
		shard := Shard(in.Uint())
		g.applied[shard] = in.Uint()
	}
	return g, in.Err()
}

// contact is what is known of another node.
type contact struct {
	greeting
	// conn brought the greeting, and is nil if it has ended.
	conn                          net.Conn
	greetedAt, heardAt, heardUsAt time.Time
}

func (c contact) live() bool { return c.conn != nil && time.Since(c.heardAt) < silentAfter }

func (c contact) mutual() bool { return c.live() && c.hearsYou }

// clogged reports whether bytes keep arriving, and so many that the greetings are held up behind them.
func (c contact) clogged() bool {
	return c.conn != nil && time.Since(c.heardAt) < 2*tick && c.heardAt.Sub(c.greetedAt) > 2*tick
}

// listening counts any bytes as a sign of life, since a greeting can be stuck behind a long frame.
type listening struct {
	net.Conn
	link *link
}

func (l listening) Read(p []byte) (int, error) {
	now := time.Now()
	_ = l.SetReadDeadline(now.Add(deadAfter)) // If the connection is broken, the read says so.
	l.link.mu.Lock()
	if c := &l.link.contact; c.conn == l.Conn {
		if c.heardAt = now; c.hearsYou {
			c.heardUsAt = now
		}
	}
	l.link.mu.Unlock()
	return l.Conn.Read(p)
}

// receive reads another node's link.
func (ls *links) receive(from string, conn net.Conn) {
	n, l := ls.node, ls.named(from)
	if l == nil {
		return
	}
	signal(l.arrived)
	defer l.hungUp(conn)
	in := bufio.NewReaderSize(listening{conn, l}, 64<<10)
	var events []event
	for {
		frame, err := peer.ReadFrame(in, maxFrameBytes)
		if err != nil || len(frame) < frameHeaderBytes {
			return
		}
		r, body := n.byShard[Shard(binary.LittleEndian.Uint16(frame[1:]))], frame[frameHeaderBytes:]
		switch m := new(raftpb.Message); {
		case r == nil:
			return
		case frame[0] == frameGreeting:
			if !l.greeted(conn, body) {
				return
			}
		case frame[0] == frameForward:
			events = append(events, event{call: func() { r.takeForwarded(body) }})
		case frame[0] != frameRaft || readMessage(body, m) != nil || raft.IsLocalMsg(m.GetType()):
			return
		case m.GetTo() == n.id.Load(): // Otherwise it is for a disk that this node no longer has.
			events = append(events, event{task: task{r, m}})
		}
		if len(events) > 0 && !holdsFrame(in) {
			n.loop.post(events...)
			clear(events)
			events = events[:0]
		}
	}
}

func holdsFrame(in *bufio.Reader) bool {
	length, _ := in.Peek(min(4, in.Buffered()))
	return len(length) == 4 && int64(binary.LittleEndian.Uint32(length)) <= int64(in.Buffered()-4)
}

func (l *link) greeted(conn net.Conn, body []byte) bool {
	g, err := readGreeting(body)
	if err != nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	c, now := &l.contact, time.Now()
	c.greeting, c.conn, c.greetedAt, c.heardAt = g, conn, now, now
	return true
}

func (l *link) hungUp(conn net.Conn) {
	l.mu.Lock()
	current, id := l.contact.conn == conn, l.contact.id
	if current {
		l.contact.conn = nil
	}
	l.mu.Unlock()
	if current {
		l.node.loop.do(func() { l.node.lostTouch(id) })
	}
}
