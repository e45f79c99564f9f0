// Package admin is the HTTP API that operators, probes and the command line
// use: its server, its client, and the JSON they exchange.
package admin

import (
	"time"
	"unicode/utf8"
)

// MaxBodyBytes bounds the body of a published message. It is NATS's default
// limit, the lowest of any door.
const MaxBodyBytes = 1 << 20

const (
	messagesPath = "/api/messages"

	// topicExistsHeader tells a follower whether the topic is there yet.
	topicExistsHeader = "Tribus-Topic-Exists"
)

// Status is the answer to GET /api/status.
type Status struct {
	Version     string `json:"version"`
	Topics      int    `json:"topics"`
	Checkpoints uint64 `json:"checkpoints"`
	Syncs       uint64 `json:"syncs"`
	// HeapBytes counts heap objects, including garbage not yet collected.
	HeapBytes uint64 `json:"heap_bytes"`
}

// A Position says where a message is stored. It is the answer to a publish.
type Position struct {
	Topic    string `json:"topic"`
	Sequence uint64 `json:"sequence"`
	Queue    int    `json:"queue"`
	Offset   uint64 `json:"offset"`
}

// A Message is one line of the answer to GET /api/messages.
type Message struct {
	Position
	Subject string              `json:"subject"`
	Time    time.Time           `json:"time"`
	Headers map[string][]string `json:"headers,omitempty"`
	// Exactly one of these is set: Text for a body that is valid UTF-8.
	Text   *string `json:"body,omitempty"`
	Binary []byte  `json:"body_base64,omitempty"`
}

// Body returns the body, whichever field carries it.
func (m *Message) Body() string {
	if m.Text != nil {
		return *m.Text
	}
	return string(m.Binary)
}

// setBody copies body.
func (m *Message) setBody(body []byte) {
	if utf8.Valid(body) {
		m.Text = new(string(body))
	} else {
		m.Binary = append(m.Binary, body...)
	}
}

// A failure is the body of an error answer, or the last line of a feed.
type failure struct {
	Error string `json:"error"`
}
