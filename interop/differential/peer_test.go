//go:build interop

package differential

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/tribus/internal/binarytest"
)

// A peer is a server and one connection to it. The connection speaks the wire
// protocol, since a client library would tidy headers and statuses.
type peer struct {
	t      *testing.T
	launch launcher
	dir    string
	// tamper stands between the server and the comparison.
	tamper func(string) string

	process *binarytest.Process
	conn    net.Conn
	in      *bufio.Reader
	// pulled is what has arrived for pulls and is yet to be compared.
	pulled []message
}

// A launcher starts a server on the data in dir.
type launcher func(t *testing.T, dir string) (_ *binarytest.Process, address string)

func launchTribus(t *testing.T, dir string) (*binarytest.Process, string) {
	s := binarytest.Serve(t, binarytest.Command(t, binarytest.ServeArgs("--data", dir)...))
	return s.Process, s.Addresses["nats"]
}

func launchUpstream(t *testing.T, dir string) (*binarytest.Process, string) {
	s := binarytest.ServeUpstream(t, *natsServer, dir)
	return s.Process, strings.TrimPrefix(s.URLs.NATS[0], "nats://")
}

// These are each both a subject and the id of its subscription.
const answerInbox, pullInbox = "answers", "pulls"

func newPeer(t *testing.T, launch launcher) *peer {
	p := &peer{t: t, launch: launch, dir: t.TempDir(), tamper: func(text string) string { return text }}
	p.start()
	return p
}

func (p *peer) start() {
	process, address := p.launch(p.t, p.dir)
	conn, err := net.Dial("tcp", address)
	p.must(err)
	p.t.Cleanup(func() { conn.Close() })
	p.process, p.conn, p.in = process, conn, bufio.NewReader(conn)
	p.write(`CONNECT {"verbose":false,"pedantic":false,"headers":true,"no_responders":true}` + "\r\n")
	p.subscribe(answerInbox)
	p.subscribe(pullInbox)
}

func (p *peer) restart() {
	p.must(p.conn.Close())
	p.must(p.process.Cmd.Process.Signal(syscall.SIGTERM))
	if outcome := p.process.Wait(); outcome.Status != 0 {
		p.t.Fatalf("%s exited with status %d", p.process.Cmd.Path, outcome.Status)
	}
	p.start()
}

func (p *peer) subscribe(inbox string)   { p.write("SUB %s %s\r\n", inbox, inbox) }
func (p *peer) unsubscribe(inbox string) { p.write("UNSUB %s\r\n", inbox) }

func (p *peer) send(q request, inbox string) {
	if len(q.headers) == 0 {
		p.write("PUB %s %s %d\r\n%s\r\n", q.subject, inbox, len(q.body), q.body)
		return
	}
	block := "NATS/1.0\r\n" + strings.Join(q.headers, "\r\n") + "\r\n\r\n"
	p.write("HPUB %s %s %d %d\r\n%s%s\r\n", q.subject, inbox, len(block), len(block)+len(q.body), block, q.body)
}

// answers reads the answer to a request, or its answers up to a status.
func (p *peer) answers(q request) (all []message) {
	for {
		inbox, m := p.read()
		if inbox == pullInbox {
			p.pulled = append(p.pulled, m)
		} else if all = append(all, m); !q.endsWithStatus || m.isStatus() {
			return all
		}
	}
}

func (p *peer) read() (inbox string, m message) {
	for {
		p.must(p.conn.SetDeadline(time.Now().Add(max(*settleTime, 5*time.Second))))
		line, err := p.in.ReadString('\n')
		p.must(err)
		switch words := strings.Fields(p.tamper(line)); words[0] {
		case "INFO":
		case "PING":
			p.write("PONG\r\n")
		case "MSG":
			return p.readMessage(words[1:len(words)-1], "0", words[len(words)-1])
		case "HMSG":
			return p.readMessage(words[1:len(words)-2], words[len(words)-2], words[len(words)-1])
		default:
			p.must(fmt.Errorf("unexpected %q", line))
		}
	}
}

// readMessage takes a control line's subject, subscription and optional reply.
func (p *peer) readMessage(route []string, headerBytes, totalBytes string) (inbox string, m message) {
	split, err := strconv.Atoi(headerBytes)
	p.must(err)
	total, err := strconv.Atoi(totalBytes)
	p.must(err)
	content := make([]byte, total+len("\r\n"))
	_, err = io.ReadFull(p.in, content)
	p.must(err)
	return route[1], message{route[0], strings.Join(route[2:], " "), p.tamper(string(content[:split])), p.tamper(string(content[split:total]))}
}

func (p *peer) write(format string, args ...any) {
	p.must(p.conn.SetDeadline(time.Now().Add(binarytest.Patience)))
	_, err := fmt.Fprintf(p.conn, format, args...)
	p.must(err)
}

func (p *peer) must(err error) {
	if err != nil {
		p.t.Helper()
		p.t.Fatalf("%s: %v", p.process.Cmd.Path, err)
	}
}
