package model

import (
	"errors"
	"fmt"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// refusal is an error that has chosen its response code.
type refusal struct {
	code   remoting.Code
	remark string
}

func (r *refusal) Error() string { return r.remark }

// Refuse returns an error for which CodeOf gives code.
func Refuse(code remoting.Code, format string, args ...any) error {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

// Invalid turns an error into the refusal of a parameter.
func Invalid(err error) error { return &refusal{remoting.InvalidParameter, err.Error()} }

// errorCodes maps other packages' errors. Clients retry a send on
// SystemError, ServiceNotAvailable, NoPermission and TopicNotExist.
var errorCodes = []struct {
	err  error
	code remoting.Code
}{
	{remoting.ErrMalformed, remoting.MessageIllegal},
	{broker.ErrTooLarge, remoting.MessageIllegal},
	{broker.ErrInvalid, remoting.InvalidParameter},
	{broker.ErrNoSuchQueue, remoting.InvalidParameter},
	{broker.ErrTopicNotFound, remoting.TopicNotExist},
	{broker.ErrSealed, remoting.NoPermission},
	{broker.ErrMirror, remoting.NoPermission},
	{broker.ErrClosed, remoting.ServiceNotAvailable},
	{broker.ErrUnavailable, remoting.ServiceNotAvailable},
	{broker.ErrOutcomeUnknown, remoting.ServiceNotAvailable},
	{broker.ErrDiskFull, remoting.ServiceNotAvailable},
	{broker.ErrTooManyMessages, remoting.ServiceNotAvailable},
	{broker.ErrTooManyBytes, remoting.ServiceNotAvailable},
	{broker.ErrTooManyForSubject, remoting.ServiceNotAvailable},
}

// CodeOf returns the response code for any error.
func CodeOf(err error) remoting.Code {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.code
	}
	for _, known := range errorCodes {
		if errors.Is(err, known.err) {
			return known.code
		}
	}
	return remoting.SystemError
}
