package nats

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"example.com/tribus/internal/door/nats/wire"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/router"
	"example.com/tribus/internal/subject"
)

const (
	traceDestHeader = "Nats-Trace-Dest"
	traceOnlyHeader = "Nats-Trace-Only"

	// traceDisabled replaces the destination in a stored message, so that
	// publishing it again starts no second trace. It is no valid subject.
	traceDisabled = "trace disabled"

	// routeKind is the kind of a connection with another node.
	routeKind = 1
)

// traceReport is what the destination is sent, in nats-server's shape.
type traceReport struct {
	Server struct {
		Name      string    `json:"name"`
		Host      string    `json:"host"`
		ID        string    `json:"id"`
		Version   string    `json:"ver"`
		JetStream bool      `json:"jetstream"`
		Time      time.Time `json:"time"`
	} `json:"server"`
	Request struct {
		Header map[string][]string `json:"header"`
		Size   int                 `json:"msgsize"`
	} `json:"request"`
	Events []traceEvent `json:"events"`
}

// traceEvent is a message's arrival ("in"), a stream's capture of it ("js"), or
// a delivery ("eg").
type traceEvent struct {
	Type         string    `json:"type"`
	Time         time.Time `json:"ts"`
	Kind         *int      `json:"kind,omitempty"` // of connection; 0 is a client
	ClientID     uint64    `json:"cid,omitempty"`
	Name         string    `json:"name,omitempty"`
	Account      string    `json:"acc,omitempty"`
	Subject      string    `json:"subj,omitempty"`
	Stream       string    `json:"stream,omitempty"`
	Subscription string    `json:"sub,omitempty"`
	Queue        string    `json:"queue,omitempty"`
	Error        string    `json:"error,omitempty"`
}

func mayBeTraced(header []byte) bool {
	return len(header) > len(traceDestHeader) && mentionsTrace(header)
}

// mentionsTrace searches by the letter "T", which few headers have after their
// version line. A search for the whole name would stop at every "Nats-".
func mentionsTrace(header []byte) bool {
	const word = "Trace-"
	for rest := header[len("NATS"):]; ; rest = rest[1:] {
		i := bytes.IndexByte(rest, word[0])
		if i < 0 {
			return false
		}
		if rest = rest[i:]; len(rest) >= len(word) && string(rest[:len(word)]) == word {
			return true
		}
	}
}

// publishTraced is Publish for a message that may ask to be traced.
func (c *conn) publishTraced(m *router.Message) (taken bool) {
	headers := &message.Message{Header: m.Header}
	only, _ := headers.Get(traceOnlyHeader)
	dest, _ := headers.Get(traceDestHeader)
	traceOnly := slices.Contains([]string{"1", "true", "on"}, strings.ToLower(string(only)))
	wantsReport := len(dest) <= c.server.options.MaxControlLineBytes && subject.IsLiteralBytes(dest)
	if !traceOnly && !wantsReport {
		return c.client.Publish(m)
	}

	report := c.beginTrace(m)
	var recipients []router.Recipient
	if traceOnly {
		recipients, taken = c.client.Rehearse(m)
	} else {
		stored := *m
		stored.Header = disableTrace(m.Header)
		recipients, taken = c.client.Trace(m, &stored)
	}
	if streamFor := c.server.options.StreamFor; streamFor != nil {
		if stream := streamFor(m.Subject); stream != "" {
			report.Events = append(report.Events, traceEvent{Type: "js", Time: time.Now(), Stream: stream})
			taken = taken || traceOnly
		}
	}
	if wantsReport {
		report.addDeliveries(recipients)
		c.sendTrace(dest, report)
	}
	return taken
}

func (c *conn) beginTrace(m *router.Message) *traceReport {
	r, info := new(traceReport), c.info()
	r.Server.Name, r.Server.Host, r.Server.ID = info.ServerName, info.Host, info.ServerID
	r.Server.Version, r.Server.JetStream, r.Server.Time = info.Version, info.JetStream, time.Now().UTC()
	r.Request.Size, r.Request.Header = len(m.Header)+len(m.Body), make(map[string][]string)
	for name, value := range (&message.Message{Header: m.Header}).Headers() {
		r.Request.Header[string(name)] = append(r.Request.Header[string(name)], string(value))
	}
	arrival := c.traceEvent("in")
	arrival.Account, arrival.Subject = wire.GlobalAccount, string(m.Subject)
	r.Events = append(r.Events, arrival)
	return r
}

func (c *conn) traceEvent(eventType string) traceEvent {
	return traceEvent{Type: eventType, Time: time.Now(), Kind: new(0), ClientID: c.id, Name: c.identity.Load().Name}
}

func (r *traceReport) addDeliveries(recipients []router.Recipient) {
	for _, to := range recipients {
		if to.Node != "" {
			r.Events = append(r.Events, traceEvent{Type: "eg", Time: time.Now(), Kind: new(routeKind), Name: to.Node})
		}
		c, isConn := to.Sink.(*conn)
		if !isConn {
			continue
		}
		event := c.traceEvent("eg")
		event.Subscription, event.Queue = to.Pattern, to.Queue
		if to.Echo {
			event.Error = "Not delivered because of no echo"
		}
		r.Events = append(r.Events, event)
	}
}

// sendTrace publishes the report, so that a stream can keep it. It comes from
// the server, and so reaches the publisher even if that has turned echo off.
func (c *conn) sendTrace(dest []byte, report *traceReport) {
	body, _ := json.Marshal(report) // strings, numbers and the present time cannot fail
	c.client.NoEcho = false
	c.client.Publish(&router.Message{Subject: dest, Body: body})
	c.client.NoEcho = !c.options.Echo
}

func disableTrace(header []byte) (disabled []byte) {
	for line := range bytes.Lines(header) {
		if bytes.HasPrefix(line, []byte(traceDestHeader+":")) {
			line = []byte(traceDestHeader + ": " + traceDisabled + "\r\n")
		}
		disabled = append(disabled, line...)
	}
	return disabled
}
