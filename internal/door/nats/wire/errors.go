package wire

import "strconv"

// Error is the text of an -ERR frame. Clients match these texts, and some give
// up for good on one they do not know, so each is upstream's to the letter.
type Error string

// Errors after which the server closes the connection.
const (
	ErrUnknownOperation    Error = "Unknown Protocol Operation"
	ErrMaxPayload          Error = "Maximum Payload Violation"
	ErrMaxControlLine      Error = "maximum control line exceeded"
	ErrMaxConnections      Error = "maximum connections exceeded"
	ErrStaleConnection     Error = "Stale Connection"
	ErrClientProtocol      Error = "invalid client protocol"
	ErrNoRespondersHeaders Error = "no responders requires headers support"
	ErrAuthorization       Error = "Authorization Violation"
)

// Errors that leave the connection open.
const (
	ErrMaxSubscriptions      Error = "maximum subscriptions exceeded"
	ErrInvalidSubject        Error = "Invalid Subject"
	ErrInvalidPublishSubject Error = "Invalid Publish Subject"
)

// ReplyViolation refuses a publish because of its reply subject.
func ReplyViolation(reply []byte) Error {
	return Error("Permissions Violation for Publish with Reply of " + strconv.Quote(string(reply)))
}

func (e Error) Error() string { return string(e) }

// Frame returns the -ERR frame.
func (e Error) Frame() []byte { return []byte("-ERR '" + e + "'" + crlf) }
