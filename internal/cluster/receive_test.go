package cluster

import (
	"bytes"
	"io"
	"net"
	"reflect"
	"testing"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

var sampleGreeting = greeting{id: 3, boot: 1 << 60, hearsYou: true, applied: map[Shard]uint64{0: 7, 1: 1 << 40}}

func FuzzGreeting(f *testing.F) {
	f.Add(sampleGreeting.append(nil))
	f.Add([]byte{1, 2, 0x80})
	f.Fuzz(func(t *testing.T, body []byte) {
		g, err := readGreeting(body)
		if err != nil {
			return
		}
		if again, err := readGreeting(g.append(nil)); err != nil || !reflect.DeepEqual(g, again) {
			t.Errorf("%+v came back as %+v, %v", g, again, err)
		}
	})
}

type recordedConn struct {
	net.Conn
	from io.Reader
}

func (c *recordedConn) Read(p []byte) (int, error)      { return c.from.Read(p) }
func (c *recordedConn) SetReadDeadline(time.Time) error { return nil }

// FuzzFrame checks that a link hands Raft only what another node may say to this one.
func FuzzFrame(f *testing.F) {
	const own = 1
	f.Add(byte(frameGreeting), uint16(0), sampleGreeting.append(nil))
	f.Add(byte(frameForward), uint16(0), []byte{2, 1, 0})
	f.Add(byte(frameForward), uint16(9), []byte{})
	for _, kind := range []raftpb.MessageType{raftpb.MsgApp, raftpb.MsgStorageApplyResp} {
		for _, to := range []uint64{own, own + 1} {
			m := &raftpb.Message{Type: &kind, To: &to, Entries: []*raftpb.Entry{{Data: []byte("entry")}}}
			f.Add(byte(frameRaft), uint16(0), appendMessage(nil, m))
		}
	}
	f.Fuzz(func(t *testing.T, kind byte, shard uint16, body []byte) {
		n := newNode(Options{}, identityFile{}, nil, nil, nil)
		defer n.Abort()
		n.id.Store(own)
		n.addReplica(0, new(shardLog))
		n.links.byName = map[string]*link{"b": newLink(n, "b")}
		frame := appendFrame(nil, kind, Shard(shard), func(dst []byte) []byte { return append(dst, body...) })
		n.links.receive("b", &recordedConn{from: bytes.NewReader(frame)})
		for _, e := range n.loop.inbox {
			if m := e.message; e.call == nil && (e.replica == nil || m.GetTo() != own || raft.IsLocalMsg(m.GetType())) {
				t.Errorf("Raft would get %v", m)
			}
		}
		n.loop.takeEvents()
	})
}
