// Package rawnats is a NATS client that costs as little as a client can, so that
// on a shared machine the server sets the rate. It parses in the read buffer and
// allocates nothing per message.
package rawnats

import (
	"bytes"
	"fmt"
)

const (
	maxLineBytes    = 64 << 10
	maxPayloadBytes = 128 << 10
)

type verb uint8

const (
	verbMsg verb = iota
	verbPing
	verbPong
	verbInfo
)

// Msg is one delivery. Its slices point into the read buffer.
type Msg struct {
	Subject, Reply, Header, Body []byte
}

// parse reads the frame at the start of buf, filling m if it is a delivery. It
// returns the frame's length, or 0 if buf holds only a part of it. It expects
// what servers send, not all that the protocol allows: capitals and single spaces.
func parse(buf []byte, m *Msg) (verb, int, error) {
	lineEnd := bytes.IndexByte(buf, '\n')
	if lineEnd < 0 && len(buf) <= maxLineBytes {
		return 0, 0, nil
	}
	if lineEnd < 1 || lineEnd > maxLineBytes || buf[lineEnd-1] != '\r' {
		return 0, 0, malformed(buf)
	}
	line, start := buf[:lineEnd-1], lineEnd+1

	var args []byte
	var headerBytes, totalBytes int
	switch {
	case hasPrefix(line, "MSG "):
		args, totalBytes = cutSize(line[len("MSG "):])
	case hasPrefix(line, "HMSG "):
		args, totalBytes = cutSize(line[len("HMSG "):])
		args, headerBytes = cutSize(args)
	case string(line) == "PING":
		return verbPing, start, nil
	case string(line) == "PONG":
		return verbPong, start, nil
	case hasPrefix(line, "INFO "):
		return verbInfo, start, nil
	case hasPrefix(line, "-ERR"):
		return 0, 0, fmt.Errorf("server sent %q", line)
	}

	subjectEnd := bytes.IndexByte(args, ' ')
	if subjectEnd < 1 || headerBytes > totalBytes {
		return 0, 0, malformed(line)
	}
	end := start + totalBytes
	if len(buf) < end+2 {
		return 0, 0, nil
	}
	if string(buf[end:end+2]) != "\r\n" {
		return 0, 0, malformed(line)
	}
	m.Subject, m.Reply = args[:subjectEnd], nil
	for i := subjectEnd + 1; i < len(args); i++ { // a sid is too short to repay IndexByte
		if args[i] == ' ' {
			m.Reply = args[i+1:]
			break
		}
	}
	m.Header, m.Body = buf[start:start+headerBytes], buf[start+headerBytes:end]
	return verbMsg, end + 2, nil
}

// cutSize splits a final " 123" from args. The rest is nil if there is no such
// size, or if it is too large.
func cutSize(args []byte) (rest []byte, size int) {
	for i, unit := len(args)-1, 1; i >= 0 && unit <= 10*maxPayloadBytes; i, unit = i-1, unit*10 {
		digit := args[i] - '0'
		if digit > 9 {
			if args[i] == ' ' && unit > 1 && size <= maxPayloadBytes {
				return args[:i], size
			}
			break
		}
		size += int(digit) * unit
	}
	return nil, 0
}

// hasPrefix inlines to a single comparison, which bytes.HasPrefix does not.
func hasPrefix(line []byte, prefix string) bool {
	return len(line) >= len(prefix) && string(line[:len(prefix)]) == prefix
}

func malformed(frame []byte) error {
	return fmt.Errorf("malformed frame from server: %.120q", frame)
}
