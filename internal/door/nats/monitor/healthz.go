package monitor

import (
	"fmt"
	"net/http"
)

type health struct {
	code   int
	Status string    `json:"status"`
	Error  string    `json:"error,omitempty"`
	Errors []problem `json:"errors,omitempty"`
}

type problem struct {
	Type     string `json:"type"`
	Account  string `json:"account,omitempty"`
	Stream   string `json:"stream,omitempty"`
	Consumer string `json:"consumer,omitempty"`
	Error    string `json:"error"`
}

// healthz has only existence to check: every stream and consumer is recovered
// before any port opens.
func (m *Monitor) healthz(q *query) (any, error) {
	serverOnly := false
	for _, name := range []string{"js-server-only", "js-enabled-only", "js-enabled"} {
		serverOnly = q.flag(name) || serverOnly
	}
	details, streams := q.flag("details"), m.options.JetStream
	p := problem{Account: q.Get("account"), Stream: q.Get("stream"), Consumer: q.Get("consumer")}
	answer := health{code: http.StatusNotFound, Status: "unavailable"}
	switch {
	case p.Stream != "" && p.Account == "" || p.Consumer != "" && p.Stream == "":
		answer.code, answer.Status = http.StatusBadRequest, "error"
		p = problem{Type: "BAD_REQUEST", Error: `"consumer" needs "stream", and "stream" needs "account"`}
	case serverOnly:
	case !q.coversAccount("account"):
		p.Type, p.Error = "ACCOUNT", fmt.Sprintf("JetStream account %q not found", p.Account)
	case p.Stream != "" && (streams == nil || !streams.HasStream(p.Stream)):
		p.Type, p.Error = "STREAM", fmt.Sprintf("JetStream stream %q not found on account %q", p.Stream, p.Account)
	case p.Consumer != "" && !streams.HasConsumer(p.Stream, p.Consumer):
		p.Type, p.Error = "CONSUMER", fmt.Sprintf("JetStream consumer %q not found for stream %q on account %q", p.Consumer, p.Stream, p.Account)
	}

	switch {
	case p.Error == "":
		answer = health{code: http.StatusOK, Status: "ok"}
	case details:
		answer.Status, answer.Errors = "error", []problem{p}
	default:
		answer.Error = p.Error
	}
	return answer, nil
}
