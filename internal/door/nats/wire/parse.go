// Package wire reads and writes the NATS client protocol. It does no I/O.
package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
)

// Verb is a kind of frame that a client sends.
type Verb uint8

// The verbs. An HPUB is a Pub with a header.
const (
	Pub Verb = iota + 1
	Sub
	Unsub
	Ping
	Pong
	Connect
	Ignored   // +OK or INFO
	ClientErr // -ERR
	hpub
)

var spellings = [...]struct {
	text string
	verb Verb
}{
	{"PUB ", Pub}, {"HPUB ", hpub}, {"SUB ", Sub}, {"UNSUB ", Unsub}, {"PING", Ping}, {"PONG", Pong},
	{"CONNECT", Connect}, {"+OK", Ignored}, {"INFO", Ignored}, {"-ERR ", ClientErr},
}

// Faults that end a connection with no -ERR, as they do upstream.
var (
	ErrMalformed        = errors.New("malformed control line")
	ErrHeadersNotAgreed = errors.New("HPUB from a client that did not ask for headers")
)

// Op is one frame from a client. Its slices point into the parsed buffer, and
// only the fields of its verb are meaningful.
type Op struct {
	Verb    Verb
	Subject []byte // Pub, Sub
	Reply   []byte // Pub
	Header  []byte // Pub
	Body    []byte // Pub
	Queue   []byte // Sub
	SID     []byte // Sub, Unsub
	Limit   int    // Unsub; 0 means now
	Text    []byte // Connect, ClientErr
}

// Parser holds what one connection may send. It keeps nothing between calls.
type Parser struct {
	MaxControlLineBytes int // not counting the verb
	MaxPayloadBytes     int // header and body together
	Headers             bool
}

// Parse reads the first frame of buf into op and returns its length. That is 0
// if the frame is incomplete: call again with the same bytes and more. Any
// error ends the connection, and one of type [Error] is sent to the client
// first. The outcome does not depend on how the input was split.
func (p *Parser) Parse(buf []byte, op *Op) (n int, err error) {
	verb, start := Pub, len("PUB ")
	if len(buf) < start || string(buf[:len("PUB ")]) != "PUB " {
		if verb, start, err = parseVerb(buf); verb == 0 {
			return 0, err
		}
	}

	line := buf[start:min(len(buf), start+p.MaxControlLineBytes+len(crlf))]
	end := bytes.IndexByte(line, '\n')
	if end < 0 {
		if len(line) == p.MaxControlLineBytes+len(crlf) {
			return 0, ErrMaxControlLine
		}
		return 0, nil
	}
	n = start + end + 1
	if end > 0 && line[end-1] == '\r' {
		end--
	}
	if end > p.MaxControlLineBytes {
		return 0, ErrMaxControlLine
	}
	line = line[:end]

	op.Verb = verb
	switch verb {
	case Pub, hpub:
		return p.parsePub(line, buf, n, op)
	case Sub:
		err = parseSub(line, op)
	case Unsub:
		err = parseUnsub(line, op)
	default:
		op.Text = line
	}
	if err != nil {
		return 0, err
	}
	return n, nil
}

// parseVerb returns no verb and no error if buf could still become one.
func parseVerb(buf []byte) (verb Verb, n int, err error) {
	for _, s := range &spellings {
		n := 0
		for n < len(s.text) && n < len(buf) && fold(buf[n]) == s.text[n] {
			n++
		}
		if n == len(s.text) {
			return s.verb, n, nil
		}
		if n == len(buf) {
			return 0, 0, nil
		}
	}
	return 0, 0, ErrUnknownOperation
}

func fold(c byte) byte {
	switch {
	case 'a' <= c && c <= 'z':
		return c - 'a' + 'A'
	case c == '\t':
		return ' '
	}
	return c
}

// parsePub reads "subject [reply] [header size] size", and the payload at
// buf[start:].
func (p *Parser) parsePub(line, buf []byte, start int, op *Op) (n int, err error) {
	var args arguments
	count := args.split(line)
	sizes, headerSize := 1, 0
	if op.Verb == hpub {
		if !p.Headers {
			return 0, ErrHeadersNotAgreed
		}
		sizes = 2
	}
	if count != sizes+1 && count != sizes+2 {
		return 0, ErrMalformed
	}
	size := parseCount(args.get(line, count-1))
	if sizes == 2 {
		headerSize = parseCount(args.get(line, count-2))
	}
	if headerSize < 0 || size < headerSize {
		return 0, ErrMalformed
	}
	if size > p.MaxPayloadBytes {
		return 0, ErrMaxPayload
	}

	end := start + size
	if len(buf) > end && buf[end] != '\r' || len(buf) > end+1 && buf[end+1] != '\n' {
		return 0, ErrUnknownOperation
	}
	if len(buf) < end+len(crlf) {
		return 0, nil
	}
	op.Verb, op.Subject, op.Reply = Pub, args.get(line, 0), nil
	if count == sizes+2 {
		op.Reply = args.get(line, 1)
	}
	op.Header, op.Body = buf[start:start+headerSize:start+headerSize], buf[start+headerSize:end:end]
	return end + len(crlf), nil
}

// parseSub reads "subject [queue] sid".
func parseSub(line []byte, op *Op) error {
	var args arguments
	count := args.split(line)
	if count != 2 && count != 3 {
		return ErrMalformed
	}
	op.Subject, op.Queue, op.SID = args.get(line, 0), nil, args.get(line, count-1)
	if count == 3 {
		op.Queue = args.get(line, 1)
	}
	return nil
}

// parseUnsub reads "sid [limit]". A limit that is no number means now.
func parseUnsub(line []byte, op *Op) error {
	var args arguments
	count := args.split(line)
	if count != 1 && count != 2 {
		return ErrMalformed
	}
	op.SID, op.Limit = args.get(line, 0), 0
	if count == 2 {
		op.Limit = max(parseCount(args.get(line, 1)), 0)
	}
	return nil
}

// arguments are the places of a control line's words.
type arguments [4]struct{ start, end int }

// get caps the word, so that appending to it cannot overwrite the next frame.
func (a *arguments) get(line []byte, i int) []byte { return line[a[i].start:a[i].end:a[i].end] }

// split returns the number of words. That is -1 if there are too many, or if
// one holds a carriage return, which would break the line it is relayed in.
func (a *arguments) split(line []byte) (count int) {
	start := 0
	for i := 0; i <= len(line); i++ {
		if i = nextControl(line, i); i < len(line) {
			if c := line[i]; c == '\r' {
				return -1
			} else if c != ' ' && c != '\t' {
				continue
			}
		}
		if i > start {
			if count == len(a) {
				return -1
			}
			a[count].start, a[count].end = start, i
			count++
		}
		start = i + 1
	}
	return count
}

// nextControl returns the index of the first space or control character at or
// after i, or len(line). It tests eight bytes at a time: subtracting 0x21 from
// each sets the top bit of those below it, and the first such bit is exact.
func nextControl(line []byte, i int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(line); i += 8 {
		word := binary.LittleEndian.Uint64(line[i:])
		if low := (word - ones*(' '+1)) &^ word & tops; low != 0 {
			return i + bits.TrailingZeros64(low)/8
		}
	}
	for i < len(line) && line[i] > ' ' {
		i++
	}
	return i
}

// parseCount reads up to nine digits, and returns -1 for anything else.
func parseCount(digits []byte) (n int) {
	if len(digits) > 9 {
		return -1
	}
	for _, c := range digits {
		if c < '0' || c > '9' {
			return -1
		}
		n = n*10 + int(c-'0')
	}
	return n
}
