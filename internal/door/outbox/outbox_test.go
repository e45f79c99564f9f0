package outbox_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/door/outbox"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var roomy = outbox.Limits{MaxPendingBytes: 1 << 30, WriteDeadline: time.Minute}

func tcpPair(t *testing.T) (server, client net.Conn) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer ln.Close()
	client, err = net.Dial("tcp", ln.Addr().String())
	check(t, err)
	server, err = ln.Accept()
	check(t, err)
	t.Cleanup(func() { client.Close(); server.Close() })
	check(t, client.SetDeadline(time.Now().Add(time.Minute)))
	return server, client
}

// overPipe returns an Outbox whose client takes only what the test reads.
func overPipe() (*outbox.Outbox, net.Conn) {
	server, client := net.Pipe()
	return outbox.New(server, outbox.Limits{MaxPendingBytes: 100, WriteDeadline: 10 * time.Second}), client
}

func TestConcurrentSendsStayWholeAndInOrder(t *testing.T) {
	const senders, frames = 4, 500
	server, client := tcpPair(t)
	o := outbox.New(server, roomy)
	body := func(sender, i int) []byte { return bytes.Repeat([]byte{byte(sender + i)}, i*i%30011) }
	var running sync.WaitGroup
	for sender := range senders {
		running.Go(func() {
			for i := range frames {
				b := body(sender, i)
				o.Send(binary.BigEndian.AppendUint16([]byte{byte(sender)}, uint16(i)), nil, b)
				clear(b)
			}
		})
	}
	var next [senders]int
	for range senders * frames {
		var head [3]byte
		_, err := io.ReadFull(client, head[:])
		check(t, err)
		sender, i := int(head[0]), int(binary.BigEndian.Uint16(head[1:]))
		want := body(sender, next[sender])
		got := make([]byte, len(want))
		_, err = io.ReadFull(client, got)
		check(t, err)
		if i != next[sender] || !bytes.Equal(got, want) {
			t.Fatalf("frame %d of sender %d is damaged or out of place", next[sender], sender)
		}
		next[sender]++
	}
	running.Wait()
	check(t, o.Close())
}

func TestStagedOutputKeepsItsPlaceOnAFullSocket(t *testing.T) {
	server, client := tcpPair(t)
	o := outbox.New(server, roomy)
	first := bytes.Repeat([]byte("0123456"), 2<<20)
	if !o.Stage(first) {
		t.Fatal("an idle outbox did not give the turn")
	}
	o.Send([]byte("second"))
	o.Push()
	want := append(first, "second"...)
	got := make([]byte, len(want))
	_, err := io.ReadFull(client, got)
	check(t, err)
	if !bytes.Equal(got, want) {
		t.Error("the output differs from what was sent")
	}
	check(t, o.Close())
}

func TestSlowClientsAreClosed(t *testing.T) {
	for want, lastBytes := range map[error]int{outbox.ErrWriteDeadline: 40, outbox.ErrOverflow: 41} {
		synctest.Test(t, func(t *testing.T) {
			o, client := overPipe()
			o.Send(make([]byte, 60))
			woken := false
			o.NotifyRoom(func() { woken = true })
			o.Send(make([]byte, lastBytes))
			err := o.Close()
			synctest.Wait()
			if !errors.Is(err, want) || !woken || o.Congested() {
				t.Errorf("Close returned %v, want %v; woken %v, congested %v", err, want, woken, o.Congested())
			}
			if _, err := client.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
				t.Errorf("the client's read returned %v", err)
			}
		})
	}
}

func TestCongestionEndsWhenTheClientCatchesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, client := overPipe()
		calls := 0
		o.NotifyRoom(func() { calls++ })
		o.Send(make([]byte, 50))
		o.NotifyRoom(func() { calls += 10 })
		o.NotifyRoom(func() { calls += 100 })()
		if !o.Congested() || calls != 1 {
			t.Fatalf("before the client reads: congested %v, calls %d", o.Congested(), calls)
		}

		began := time.Now()
		time.AfterFunc(time.Millisecond, func() { _, _ = client.Read(make([]byte, 50)) })
		o.AwaitRoom(time.Hour)
		synctest.Wait()
		if waited := time.Since(began); o.Congested() || calls != 11 || waited != time.Millisecond {
			t.Errorf("after %v: congested %v, calls %d", waited, o.Congested(), calls)
		}
		check(t, o.Close())
	})
}

func TestStoppedClientIsWaitedForOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, client := overPipe()
		defer client.Close()
		o.Send(make([]byte, 50))
		began := time.Now()
		for range 3 {
			o.AwaitRoom(time.Hour)
		}
		if waited := time.Since(began); waited != time.Second {
			t.Errorf("waited %v", waited)
		}
	})
}

func TestInputOutlivesAClientThatHungUp(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems may drop unread input on a reset")
	}
	server, client := tcpPair(t)
	_, err := io.WriteString(client, "last words")
	check(t, err)
	client.Close()

	o := outbox.New(server, roomy)
	o.Send(make([]byte, 16<<20)) // more than a socket takes before the reset
	if o.Close() == nil {
		t.Error("the write did not fail")
	}
	if got, err := io.ReadAll(server); string(got) != "last words" {
		t.Errorf("read %q, %v", got, err)
	}
}
