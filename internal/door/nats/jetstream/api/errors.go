package api

import (
	"errors"
	"fmt"

	"example.com/tribus/internal/broker"
)

// Error is a refusal as JetStream sends it. Clients branch on its codes, and some on its text.
type Error struct {
	Code        int    `json:"code"`
	ErrCode     int    `json:"err_code,omitempty"`
	Description string `json:"description,omitempty"`
}

// NewError returns an error. If its description has formatting verbs, it is sent only through With.
func NewError(code, errCode int, description string) *Error {
	return &Error{code, errCode, description}
}

func (e *Error) Error() string { return e.Description }

// With returns a copy of e, with its description's verbs filled in.
func (e *Error) With(args ...any) *Error {
	return &Error{e.Code, e.ErrCode, fmt.Sprintf(e.Description, args...)}
}

// Or returns err as it is sent if there is a code for it, and otherwise e.With(err).
func (e *Error) Or(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if wrong, ok := errors.AsType[*broker.WrongLastSeqError](err); ok {
		return ErrWrongLastSeq.With(wrong.Last)
	}
	if wrong, ok := errors.AsType[*broker.WrongLastIDError](err); ok {
		return ErrWrongLastID.With(wrong.Last)
	}
	for _, pair := range brokerErrors {
		if errors.Is(err, pair.broker) {
			return pair.api
		}
	}
	return e.With(err)
}

// AsError returns any error as it is sent, or nil for nil.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	return ErrGeneral.Or(err)
}

var brokerErrors = []struct {
	broker error
	api    *Error
}{
	{broker.ErrUnavailable, ErrUnavailable},
	{broker.ErrOutcomeUnknown, NewError(503, 10008, ErrUnavailable.Description+": the request may have taken effect")},
	{broker.ErrTopicNotFound, ErrStreamNotFound},
	{broker.ErrTopicExists, ErrStreamNameInUse},
	{broker.ErrTooManyTopics, NewError(400, 10027, "maximum number of streams reached")},
	{broker.ErrSubjectOverlap, NewError(400, 10065, "subjects overlap with an existing stream")},
	{broker.ErrSealed, ErrSealed},
	{broker.ErrTooLarge, ErrMessageTooLarge},
	{broker.ErrNoMessage, ErrNoMessage},
	{broker.ErrDuplicate, NewError(400, 10201, "atomic publish batch contains duplicate message id")},
	{broker.ErrGroupNotFound, ErrConsumerNotFound},
	{broker.ErrTooManyGroups, ErrTooManyConsumers},
}

// Errors that are not particular to one request. The others are beside the code that sends them.
var (
	ErrBadRequest       = NewError(400, 10003, "bad request")
	ErrUnavailable      = NewError(503, 10008, "JetStream system temporarily unavailable")
	ErrConsumerNotFound = NewError(404, 10014, "consumer not found")
	ErrInvalidJSON      = NewError(400, 10025, "invalid JSON: %v")
	ErrTooManyConsumers = NewError(400, 10026, "maximum consumers limit reached")
	ErrNoMessage        = NewError(404, 10037, "no message found")
	ErrNotEmptyRequest  = NewError(400, 10038, "expected an empty request payload")
	ErrGeneral          = NewError(500, 10051, "%v")
	ErrInvalidConfig    = NewError(500, 10052, "%v")
	ErrMessageTooLarge  = NewError(400, 10054, "message size exceeds maximum allowed")
	ErrStreamMismatch   = NewError(400, 10056, "stream name in subject does not match request")
	ErrStreamNameInUse  = NewError(400, 10058, "stream name already in use with a different configuration")
	ErrStreamNotFound   = NewError(404, 10059, "stream not found")
	ErrWrongLastID      = NewError(400, 10070, "wrong last msg ID: %s")
	ErrWrongLastSeq     = NewError(400, 10071, "wrong last sequence: %d")
	ErrReplicas         = NewError(500, 10074, "replicas > 1 not supported in non-clustered mode")
	ErrStoreFailed      = NewError(503, 10077, "%v")
	ErrSealed           = NewError(400, 10109, "invalid operation on sealed stream")
	ErrNegativeReplicas = NewError(400, 10133, "replicas count cannot be negative")
	ErrPedantic         = NewError(400, 10157, "pedantic mode: %v")
	ErrRequiredLevel    = NewError(412, 10185, "JetStream minimum api level required")
)
