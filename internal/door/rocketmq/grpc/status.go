package grpc

import (
	"errors"
	"fmt"
	"strings"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// refusal is an error that has chosen its status code.
type refusal struct {
	code pb.Code
	text string
}

func (r *refusal) Error() string { return r.text }

func refuse(code pb.Code, format string, args ...any) error {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

// withCode gives any error a status code, and leaves nil alone.
func withCode(code pb.Code, err error) error {
	if err == nil {
		return nil
	}
	return &refusal{code, err.Error()}
}

// statusCodes translates the model's refusals. Any other error is INTERNAL_SERVER_ERROR.
var statusCodes = map[remoting.Code]pb.Code{
	remoting.InvalidParameter:        pb.Code_BAD_REQUEST,
	remoting.IllegalOperation:        pb.Code_BAD_REQUEST,
	remoting.MessageIllegal:          pb.Code_BAD_REQUEST,
	remoting.NoPermission:            pb.Code_FORBIDDEN,
	remoting.SubscriptionParseFailed: pb.Code_ILLEGAL_FILTER_EXPRESSION,
	remoting.TopicNotExist:           pb.Code_TOPIC_NOT_FOUND,
}

// ok is shared by every response, and never changed.
var ok = &pb.Status{Code: pb.Code_OK, Message: "OK"}

func statusOf(err error) *pb.Status {
	if err == nil {
		return ok
	}
	status := &pb.Status{Code: pb.Code_INTERNAL_SERVER_ERROR, Message: strings.ToValidUTF8(err.Error(), "?")}
	if r, chosen := errors.AsType[*refusal](err); chosen {
		status.Code = r.code
	} else if errors.Is(err, model.ErrReceipt) || errors.Is(err, broker.ErrNotDelivered) {
		// The Java client's exception has no code, so programs look for this in its text.
		status.Code, status.Message = pb.Code_INVALID_RECEIPT_HANDLE, "INVALID_RECEIPT_HANDLE: "+status.Message
	} else if code, known := statusCodes[model.CodeOf(err)]; known {
		status.Code = code
	}
	return status
}

// overall sums up the statuses of one or more entries.
func overall[Entry interface{ GetStatus() *pb.Status }](entries []Entry) *pb.Status {
	first := entries[0].GetStatus()
	for _, entry := range entries[1:] {
		if entry.GetStatus().Code != first.Code {
			return &pb.Status{Code: pb.Code_MULTIPLE_RESULTS, Message: "each entry has its own status"}
		}
	}
	return first
}
