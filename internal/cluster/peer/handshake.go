package peer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	// MaxPassBytes bounds what Gate.Pass returns.
	MaxPassBytes = 4 << 10

	handshakeTimeout = 5 * time.Second
	maxReasonBytes   = 1 << 10
	maxGreetingBytes = 16 << 10

	magic   = "TRIBUS"
	version = 1
)

// RefusedError says that another node's Gate turned this node away. A node
// that is not ready yet, or fails to authenticate, gives an ordinary error.
type RefusedError struct {
	Node   string // who refused
	Reason string
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("refused by node %s: %s", e.Node, e.Reason)
}

// greeting is each of the handshake's three messages.
type greeting struct {
	From    string `json:"from,omitempty"`
	To      string `json:"to,omitempty"`
	Service string `json:"service,omitempty"`
	Pass    []byte `json:"pass,omitempty"`
	Refusal string `json:"refusal,omitempty"` // from the Gate
	Failure string `json:"failure,omitempty"` // any other reason to stop
}

// ErrNotReady marks failures that are normal while a node starts. From a Gate it
// means "not yet": it is neither logged nor reported as a refusal.
var ErrNotReady = errors.New("one of the two nodes is still starting")

// greet is the dialer's half of the handshake.
func (n *Network) greet(c *conn, gate Gate, node, address, service string) error {
	if err := n.open(c, true); err != nil {
		return err
	}
	if err := n.security.checkName(c, node, address); err != nil {
		return err
	}
	if err := send(c, greeting{From: n.name, To: node, Service: service, Pass: gate.Pass()}); err != nil {
		return err
	}
	answer, err := receive(c)
	switch {
	case err != nil:
		return err
	case answer.Failure == ErrNotReady.Error():
		return ErrNotReady
	case answer.Failure != "":
		return errors.New(answer.Failure)
	}
	refusal := gate.Admit(node, service, answer.Pass)
	if answer.Refusal != "" {
		return &RefusedError{Node: node, Reason: answer.Refusal}
	}
	if err := send(c, verdict(nil, refusal)); refusal == nil {
		return err
	}
	return refusal
}

// answer is the listener's half. It returns the greeting even with an error,
// so that the log can say who called.
func (n *Network) answer(c *conn) (hello greeting, err error) {
	if err := n.open(c, false); err != nil {
		return hello, err
	}
	if hello, err = receive(c); err != nil {
		return hello, err
	}
	gate, err := n.identify(c, hello)
	if err != nil {
		_ = send(c, greeting{Failure: reason(err)})
		return hello, err
	}
	refusal := gate.Admit(hello.From, hello.Service, hello.Pass)
	if refusal == nil && n.handler(hello.Service) == nil {
		_ = send(c, greeting{Failure: fmt.Sprintf("it does not serve %q", hello.Service)})
		return hello, ErrNotReady
	}
	err = send(c, verdict(gate.Pass(), refusal))
	if err = errors.Join(refusal, err); err != nil {
		return hello, err
	}
	confirmation, err := receive(c)
	if confirmation.Refusal != "" {
		err = &RefusedError{Node: hello.From, Reason: confirmation.Refusal}
	} else if confirmation.Failure != "" {
		err = ErrNotReady
	}
	return hello, err
}

// verdict passes on what a Gate decided.
func verdict(pass []byte, refusal error) greeting {
	if errors.Is(refusal, ErrNotReady) {
		return greeting{Failure: ErrNotReady.Error()}
	}
	return greeting{Pass: pass, Refusal: reason(refusal)}
}

// identify files c under the caller's name. That happens before the Gate is
// asked, so a Disconnect that follows a change of the Gate's mind cannot miss c.
func (n *Network) identify(c *conn, hello greeting) (Gate, error) {
	if hello.To != n.name {
		return nil, fmt.Errorf("the address given for node %q leads to node %q", hello.To, n.name)
	}
	if err := n.security.checkName(c, hello.From, n.Address(hello.From)); err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, open := n.conns[c]; !open || n.gate == nil {
		return nil, ErrNotReady
	}
	n.conns[c] = hello.From
	return n.gate, nil
}

// open exchanges preambles, the dialer's first, and secures the connection.
func (n *Network) open(c *conn, dialing bool) error {
	if n.security.err != nil {
		return n.security.err
	}
	ours := append([]byte(magic), version, byte(n.security.kind))
	theirs := make([]byte, len(ours))
	if dialing {
		if _, err := c.Write(ours); err != nil {
			return err
		}
	}
	if _, err := io.ReadFull(c, theirs); err != nil {
		return err
	}
	if string(theirs[:len(magic)]) != magic {
		return errors.New("it does not speak the protocol between Tribus nodes")
	}
	if !dialing {
		if _, err := c.Write(ours); err != nil {
			return err
		}
	}
	if got := theirs[len(magic)]; got != version {
		return fmt.Errorf("it speaks version %d of the protocol between nodes, and this node version %d", got, version)
	}
	if kind := securityKind(theirs[len(magic)+1]); kind != n.security.kind {
		return fmt.Errorf("it uses %v, and this node %v", kind, n.security.kind)
	}
	return n.security.secure(c, dialing)
}

func send(w io.Writer, g greeting) error {
	if len(g.Pass) > MaxPassBytes {
		return fmt.Errorf("a pass of %d bytes is over the limit of %d", len(g.Pass), MaxPassBytes)
	}
	payload, err := json.Marshal(g)
	if err != nil {
		return err
	}
	return WriteFrame(w, payload)
}

func receive(r io.Reader) (g greeting, err error) {
	payload, err := ReadFrame(r, maxGreetingBytes)
	if err == nil {
		err = json.Unmarshal(payload, &g)
	}
	return g, err
}

// reason is err's text, bounded, and empty only if err is nil.
func reason(err error) string {
	if err == nil {
		return ""
	}
	if text := err.Error(); text != "" {
		return text[:min(len(text), maxReasonBytes)]
	}
	return "no reason given"
}
