package stan

import (
	"errors"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/stan/codec"
)

// refusal is an error in the words that go on the wire. Programs compare them, so they are
// nats-streaming-server's.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errInvalidConnect     refusal = "stan: invalid connection request"
	errInvalidClientID    refusal = "stan: invalid clientID: only alphanumeric and `-` or `_` characters allowed"
	errDuplicateClient    refusal = "stan: clientID already registered"
	errMissingClient      refusal = "stan: clientID missing"
	errUnknownClient      refusal = "stan: unknown clientID"
	errClientGone         refusal = "client has been replaced or is no longer registered"
	errInvalidClose       refusal = "stan: invalid close request"
	errInvalidPublish     refusal = "stan: invalid publish request"
	errInvalidSubscribe   refusal = "stan: invalid subscription request"
	errInvalidChannel     refusal = "stan: invalid subject"
	errInvalidStart       refusal = "stan: invalid start position"
	errInvalidAckWait     refusal = "stan: invalid ack wait time, should be >= 1s"
	errInvalidMaxInFlight refusal = "stan: invalid MaxInflight, should be >= 1"
	errInvalidDurableName refusal = "stan: durable name of a durable queue subscriber can't contain the character ':'"
	errDuplicateDurable   refusal = "stan: duplicate durable registration"
	errInvalidUnsubscribe refusal = "stan: invalid unsubscribe request"
	errUnknownChannel     refusal = "stan: unknown channel"
	errUnknownSub         refusal = "stan: invalid subscription"
	errTooManyChannels    refusal = "too many channels"
	errTooManySubs        refusal = "too many subscriptions per channel"
)

var (
	errTooManyClients = errors.New("too many clients")
	errNoLeader       = errors.New("the cluster has no leader within reach; try again")
)

// These render the three kinds of answer that can carry an error.

func status(err error) []byte { return codec.AppendStatus(nil, wireText(err)) }

func subscriptionStatus(err error) []byte {
	return codec.AppendSubscriptionResponse(nil, "", wireText(err))
}

func connectFailure(err error) []byte {
	return (&codec.ConnectResponse{Error: wireText(err)}).Append(nil)
}

// wireText returns what a client is told of an outcome: nothing, for a success.
func wireText(err error) string {
	if err == nil {
		return ""
	}
	switch _, refused := errors.AsType[refusal](err); {
	case refused:
		return err.Error()
	case errors.Is(err, broker.ErrTooManyTopics):
		return string(errTooManyChannels)
	case errors.Is(err, broker.ErrTooManyGroups):
		return string(errTooManySubs)
	}
	return "stan: " + err.Error()
}
