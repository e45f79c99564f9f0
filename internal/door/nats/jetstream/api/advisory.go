package api

import (
	"crypto/rand"
	"time"

	"example.com/tribus/internal/router"
)

// AdvisoryPrefix begins the subject of every advisory.
const AdvisoryPrefix = "$JS.EVENT.ADVISORY."

// Event is embedded first in every advisory.
type Event struct {
	Type string    `json:"type"`
	ID   string    `json:"id"`
	Time time.Time `json:"timestamp"`
}

// NewEvent returns an event of the type "io.nats.jetstream.advisory.v1.<kind>" that happens now.
func NewEvent(kind string) Event {
	const idLength = 22
	return Event{"io.nats.jetstream.advisory.v1." + kind, rand.Text()[:idLength], time.Now().UTC()}
}

// Advise publishes an event on a whole subject, if a client or a stream listens to it. It never
// blocks, so a broker callback may call it.
func (x *Mux) Advise(subject string, event any) {
	if x.heard(subject) {
		body := joinObjects(Encode(event), struct {
			Domain string `json:"domain,omitempty"`
		}{x.Domain})
		x.replies.Post(&router.Message{Subject: []byte(subject), Body: body})
	}
}

func (x *Mux) heard(subject string) bool {
	return x.router.HasInterest([]byte(subject)) || x.broker.TopicCapturing(subject) != nil
}

func (x *Mux) audit(r *Request, response []byte) {
	const subject = AdvisoryPrefix + "API"
	if !x.heard(subject) {
		return
	}
	type client struct {
		Account string `json:"acc"`
	}
	x.Advise(subject, struct {
		Event
		Server   string `json:"server"`
		Client   client `json:"client"`
		Subject  string `json:"subject"`
		Request  string `json:"request,omitempty"`
		Response string `json:"response"`
	}{NewEvent("api_audit"), x.ServerName, client{Account}, r.Subject, string(r.Body), string(response)})
}
