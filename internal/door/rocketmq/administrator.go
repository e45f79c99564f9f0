package rocketmq

import (
	"context"
	"net/netip"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// An Administrator answers the requests of mqadmin and the dashboard.
type Administrator interface {
	Handles(code remoting.Code) bool
	// Answer may block, and owns request. storeHost is the broker's address as this client knows it. An
	// error is answered with its model.CodeOf.
	Answer(ctx context.Context, request *remoting.Command, storeHost netip.AddrPort) (remoting.Packet, error)
}
