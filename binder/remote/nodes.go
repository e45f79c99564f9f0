package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tribus/internal/store/varint"
)

const (
	// A node of a cluster names the others this often. That is also its heartbeat,
	// and a client with somewhere else to go waits only nodeSilenceLimit for it.
	nodesInterval    = 250 * time.Millisecond
	nodeSilenceLimit = 1500 * time.Millisecond
	// headStart is how long one address is tried before the next is tried too.
	headStart = 200 * time.Millisecond
	maxNodes  = 64

	// clusterHeader keeps an address that a client has only learned, and which may
	// mean another machine where it is, from leading it to some other broker.
	clusterHeader = "Tribus-Cluster"
)

var errNotReady = errors.New("this node is not ready")

// A Cluster is what a [Server] needs to know when its broker is one node of several.
type Cluster interface {
	// ID tells the cluster from any other.
	ID() string
	// Ready says why clients should use another node, or nil.
	Ready() error
	// Others returns the admin addresses of the other nodes.
	Others() []string
}

// nodes is what a client has learned of a cluster.
type nodes struct {
	cluster   string
	addresses []string
}

func (n nodes) append(dst []byte) []byte {
	dst = varint.Append(varint.AppendBytes(dst, n.cluster), len(n.addresses))
	for _, address := range n.addresses {
		dst = varint.AppendBytes(dst, address)
	}
	return dst
}

func (f *frame) nodes() (nodes, error) {
	n := nodes{cluster: f.text()}
	for range f.count(maxNodes) {
		n.addresses = append(n.addresses, f.text())
	}
	return n, f.end()
}

// vouch keeps a client told of the other nodes, and hangs up once this one is not ready.
func vouch(c Cluster, l *link) {
	ticker := time.NewTicker(nodesInterval)
	defer ticker.Stop()
	for {
		if err := c.Ready(); err != nil {
			l.fail(fmt.Errorf("%w: %w", errNotReady, err))
			return
		}
		l.send(kindNodes, noAnswer, nodes{c.ID(), c.Others()}.append)
		select {
		case <-ticker.C:
		case <-l.alive.Done():
			return
		}
	}
}

// learn is called by the goroutine that connects.
func (b *Binder) learn(n nodes) {
	if !slices.Equal(n.addresses, b.learned.addresses) {
		b.logger.Info("learned of the broker's other nodes", "addresses", strings.Join(n.addresses, ","))
	}
	b.learned = n
}

// A candidate is an address to try. If cluster is set, the broker there must be of it.
type candidate struct{ address, cluster string }

// candidates lists the given addresses and then the learned ones, with the one just lost last.
func (b *Binder) candidates(given string, lost candidate) (list []candidate) {
	add := func(c candidate) {
		if c.address != lost.address && !slices.ContainsFunc(list, func(other candidate) bool { return other.address == c.address }) {
			list = append(list, c)
		}
	}
	stillGiven := false
	for address := range strings.SplitSeq(given, ",") {
		address = strings.TrimSpace(address)
		stillGiven = stillGiven || address == lost.address
		add(candidate{address: address})
	}
	for _, address := range b.learned.addresses {
		add(candidate{address, b.learned.cluster})
	}
	if lost.address != "" && (stillGiven || lost.cluster != "") {
		list = append(list, lost)
	}
	return list
}

// connectAny returns the first session that opens. The attempts overlap, so that an
// address which is silent holds up none after it.
func connectAny(ctx context.Context, dial dialer, list []candidate) (*session, candidate, error) {
	type attempt struct {
		candidate
		session *session
		err     error
	}
	// A silent address would otherwise put off the next round, when another may be ready.
	patience := dialTimeout
	if len(list) > 1 {
		patience = nodeSilenceLimit
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	attempts := make(chan attempt)
	var won attempt
	var failures []error
	for started, ended := 0, 0; ended < started || won.session == nil && started < len(list); {
		var next <-chan time.Time
		if won.session == nil && started < len(list) {
			go func(c candidate) {
				ctx, cancel := context.WithTimeout(ctx, patience)
				defer cancel()
				s, err := connect(ctx, dial, c)
				attempts <- attempt{c, s, err}
			}(list[started])
			started, next = started+1, time.After(headStart)
		}
		select {
		case <-next:
		case a := <-attempts:
			switch ended++; {
			case a.err != nil && len(list) == 1:
				failures = append(failures, a.err)
			case a.err != nil:
				failures = append(failures, fmt.Errorf("%s: %w", a.address, a.err))
			case won.session == nil:
				won = a
				cancel()
			default:
				a.session.link.flushAndEnd(errLost)
			}
		}
	}
	if won.session == nil {
		return nil, candidate{}, errors.Join(failures...)
	}
	return won.session, won.candidate, nil
}
