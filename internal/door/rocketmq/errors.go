package rocketmq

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

func refuse(code remoting.Code, format string, args ...any) error {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

func invalid(err error) error { return &refusal{remoting.InvalidParameter, err.Error()} }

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
	{broker.ErrDiskFull, remoting.ServiceNotAvailable},
	{broker.ErrTooManyMessages, remoting.ServiceNotAvailable},
	{broker.ErrTooManyBytes, remoting.ServiceNotAvailable},
	{broker.ErrTooManyForSubject, remoting.ServiceNotAvailable},
}

func codeOf(err error) remoting.Code {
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

func appendError(dst []byte, request remoting.Header, err error) []byte {
	return remoting.AppendResponse(dst, request, codeOf(err), err.Error(), nil)
}
