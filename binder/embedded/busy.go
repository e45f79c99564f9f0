package embedded

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/broker"
)

// busy has the id of each transaction whose local part or check-back is running. Nobody
// is asked about one meanwhile: a slow commit would be taken for one that never
// happened. It is the process's, since binders share brokers.
var busy sync.Map

const (
	busyService = "transaction-busy"
	busyTimeout = 2 * time.Second
)

// shareBusy lets the other nodes of a cluster look into busy.
func shareBusy(b *broker.Broker) {
	if node := b.Cluster(); node != nil {
		node.Network().HandleCalls(busyService, func(_ context.Context, _ string, id []byte) ([]byte, error) {
			if _, isBusy := busy.Load(string(id)); isBusy {
				return id, nil
			}
			return nil, nil
		})
	}
}

// busyElsewhere counts a node that does not answer as one that has crashed.
func busyElsewhere(ctx context.Context, b *broker.Broker, id string) bool {
	node := b.Cluster()
	if node == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, busyTimeout)
	defer cancel()
	var found atomic.Bool
	var asking sync.WaitGroup
	for _, other := range node.Network().Nodes() {
		asking.Go(func() {
			if answer, _ := node.Network().Call(ctx, other, busyService, []byte(id)); len(answer) > 0 {
				found.Store(true)
			}
		})
	}
	asking.Wait()
	return found.Load()
}
