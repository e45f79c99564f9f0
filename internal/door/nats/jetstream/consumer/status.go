package consumer

import (
	"fmt"

	"example.com/tribus/internal/message"
	"example.com/tribus/internal/router"
)

// status is the first line of a message that has only a header. Clients match its text.
type status string

const (
	statusHeartbeat        status = "100 Idle Heartbeat"
	statusFlowControl      status = "100 FlowControl Request"
	statusNoMessages       status = "404 No Messages"
	statusTimeout          status = "408 Request Timeout"
	statusRequestsPending  status = "408 Requests Pending"
	statusBatchCompleted   status = "409 Batch Completed"
	statusTooLarge         status = "409 Message Size Exceeds MaxBytes"
	statusTooManyWaiting   status = "409 Exceeded MaxWaiting"
	statusPushBased        status = "409 Consumer is push based"
	statusDeleted          status = "409 Consumer Deleted"
	statusShutdown         status = "409 Server Shutdown"
	statusLeadershipChange status = "409 Leadership Change"
	statusRequiredLevel    status = "412 Required Api Level"
	statusPinMismatch      status = "423 Nats-Pin-Id mismatch"
	statusWrongPin         status = "423 Nats-Wrong-Pin-Id"
)

// badPull escapes its reason, which may quote the request.
func badPull(reason string) status {
	isControl := func(c byte) bool { return c < ' ' }
	return status(message.AppendEscaped([]byte("400 Bad Request - "), []byte(reason), isControl))
}

func exceeded(limit string, value any) status {
	return status(fmt.Sprintf("409 Exceeded %s of %v", limit, value))
}

// field is one line of a status's header.
type field struct {
	name  string
	value any
}

func (s status) message(to []byte, fields ...field) *router.Message {
	header := fmt.Appendf(nil, "NATS/1.0 %s\r\n", s)
	for _, f := range fields {
		header = fmt.Appendf(header, "%s: %v\r\n", f.name, f.value)
	}
	return &router.Message{Subject: to, Header: append(header, "\r\n"...)}
}

// sendHeartbeat tells a subscriber how far the consumer has come, so that it can notice a loss.
func (c *consumer) sendHeartbeat(to []byte, more ...field) {
	last := c.group.Topic().State().Last
	o, err := c.outlook()
	if err != nil {
		return
	}
	if o.Remaining > 0 || last < o.Passed {
		last = o.Passed
	}
	fields := []field{{"Nats-Last-Consumer", o.Deliveries}, {lastStreamHeader, last}}
	c.out.Send(statusHeartbeat.message(to, append(fields, more...)...))
}
