package rawnats

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"
)

// script is a socket that yields fixed bytes, at most step of them per read.
type script struct {
	net.Conn
	in   *strings.Reader
	step int
	out  bytes.Buffer
}

func (s *script) Read(p []byte) (int, error)       { return s.in.Read(p[:min(len(p), s.step)]) }
func (s *script) Write(p []byte) (int, error)      { return s.out.Write(p) }
func (s *script) SetReadDeadline(time.Time) error  { return nil }
func (s *script) SetWriteDeadline(time.Time) error { return nil }

func scripted(in string, step int) (*Conn, *script) {
	s := &script{in: strings.NewReader(in), step: step}
	return &Conn{socket: s, buf: make([]byte, readBufferBytes)}, s
}

func TestReadJoinsSplitFramesAndAnswersPings(t *testing.T) {
	const in = "INFO {}\r\nMSG a 1 r 3\r\none\r\nPING\r\nMSG b 2 3\r\ntwo\r\n"
	for step := 1; step <= len(in); step++ {
		conn, socket := scripted(in, step)
		var got []string
		var err error
		for err == nil {
			err = conn.Read(func(m *Msg) error { got = append(got, describe(m)); return nil })
		}
		if !errors.Is(err, io.EOF) || !slices.Equal(got, []string{"a|r||one", "b|||two"}) || socket.out.String() != "PONG\r\n" {
			t.Errorf("%d bytes a read: got %q, sent %q, error %v", step, got, &socket.out, err)
		}
	}
}

func TestAwaitDoesNotAllocate(t *testing.T) {
	const frame, runs = "MSG a 1 r 3\r\none\r\n", 100
	conn, _ := scripted(strings.Repeat(frame, runs+1), len(frame))
	allocs := testing.AllocsPerRun(runs, func() {
		if err := conn.Await(func(*Msg) error { return nil }); err != nil {
			t.Fatal(err)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations a message", allocs)
	}
}
