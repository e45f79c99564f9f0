// Package announce shows core NATS subscribers the messages that other doors have committed.
package announce

import (
	"log/slog"
	"slices"
	"sync"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/router"
)

const (
	// maxBacklogBytes is how much may wait to be inflated. Past it, subscribers miss messages, as
	// they may with any core message.
	maxBacklogBytes      = 64 << 20
	messageOverheadBytes = 128
)

// Announcer sends a message before its publisher is answered, unless it must be inflated first. That
// can take long, and every publisher would wait, so it goes to a backlog, as do those behind it.
type Announcer struct {
	router *router.Router
	logger *slog.Logger
	stop   func()
	// inline is for the broker's calls, which come one at a time.
	inline sender

	mu           sync.Mutex
	backlog      []message.Message
	backlogBytes int
	working      bool
	closed       bool
	worker       sync.WaitGroup
}

// New starts announcing.
func New(b *broker.Broker, r *router.Router, logger *slog.Logger) *Announcer {
	a := &Announcer{router: r, logger: logger, inline: sender{out: r.NewPublisher()}}
	a.stop = b.Listen(broker.Listener{Stored: a.stored})
	return a
}

// Close sends the backlog, and announces no more.
func (a *Announcer) Close() {
	a.stop()
	a.mu.Lock()
	a.closed = true
	a.mu.Unlock()
	a.worker.Wait()
}

func (a *Announcer) stored(messages []broker.Stored) {
	s := &a.inline
	defer s.out.Flush()
	for i := range messages {
		m := &messages[i].Message
		if origin := messages[i].Topic.Config().Origin; m.Dialect == message.NATS || origin == broker.Channel || origin == broker.Internal {
			continue
		}
		if s.subject = api.AppendSubject(s.subject[:0], m); !a.router.HasInterest(s.subject) {
			continue
		}
		if !m.Compressed() && !a.behind() {
			s.send(m)
			continue
		}
		s.out.Flush()
		a.putOff(m)
	}
}

func (a *Announcer) behind() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.working
}

func (a *Announcer) putOff(m *message.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return
	}
	if a.backlogBytes >= maxBacklogBytes {
		a.logger.Warn("core subscribers miss another door's messages, which cannot be inflated fast enough")
		return
	}
	a.backlog = append(a.backlog, message.Message{
		Subject: slices.Clone(m.Subject), Header: slices.Clone(m.Header), Body: slices.Clone(m.Body), Dialect: m.Dialect,
	})
	a.backlogBytes += messageOverheadBytes + int(m.Size())
	if !a.working {
		a.working = true
		a.worker.Go(a.work)
	}
}

func (a *Announcer) work() {
	s := sender{out: a.router.NewPublisher()}
	for messages := a.take(); len(messages) > 0; messages = a.take() {
		for i := range messages {
			s.send(&messages[i])
			s.out.Flush()
		}
	}
}

func (a *Announcer) take() []message.Message {
	a.mu.Lock()
	defer a.mu.Unlock()
	messages := a.backlog
	a.backlog, a.backlogBytes, a.working = nil, 0, len(messages) > 0
	return messages
}

type sender struct {
	out             *router.Publisher
	subject, header []byte
}

// send reaches subscribers only. A stream that captures the subject has the message already.
func (s *sender) send(m *message.Message) {
	s.subject, s.header = api.AppendSubject(s.subject[:0], m), m.AppendNATSHeader(s.header[:0])
	body, _ := m.PlainBody()
	s.out.Send(&router.Message{Subject: s.subject, Header: s.header, Body: body})
}
