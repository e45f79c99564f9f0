//go:build !race

// The race detector allocates, and empties pools at random.

package consumer_test

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	pullBatch = 500
	bodyBytes = 128
)

// rawPuller pulls and acks without allocating.
type rawPuller struct {
	t    testing.TB
	conn net.Conn
	in   *bufio.Reader
	out  []byte
	// pulls differ in their inboxes.
	pulls [4][]byte
}

func newRawPuller(t testing.TB, messages int) *rawPuller {
	c := connect(t)
	for range messages / pullBatch {
		c.fill(pullBatch, 1, bodyBytes)
	}
	must(c.js.CreateConsumer(c.ctx, "S", jetstream.ConsumerConfig{Durable: "C", MaxAckPending: 10_000, AckWait: time.Hour}))
	p := &rawPuller{t: t, conn: must(net.Dial("tcp", c.address)), out: []byte("CONNECT {\"verbose\":false}\r\nSUB inbox.* 1\r\n")}
	t.Cleanup(func() { p.conn.Close() })
	p.in = bufio.NewReaderSize(p.conn, 1<<20)
	must(p.in.ReadSlice('\n'))
	for i := range p.pulls {
		request := fmt.Sprintf(`{"batch":%d,"expires":%d}`, pullBatch, patience)
		p.pulls[i] = fmt.Appendf(nil, "PUB $JS.API.CONSUMER.MSG.NEXT.S.C inbox.%d %d\r\n%s\r\n", i, len(request), request)
	}
	return p
}

// round sends the last round's acks with a number of pulls, and reads what they bring.
func (p *rawPuller) round(pulls int) {
	for _, pull := range p.pulls[:pulls] {
		p.out = append(p.out, pull...)
	}
	must(p.conn.Write(p.out))
	p.out = p.out[:0]
	for left := pulls * pullBatch; left > 0; {
		line := must(p.in.ReadSlice('\n'))
		if start := bytes.IndexByte(line, '$'); start >= 0 {
			p.out = append(append(append(p.out, "PUB "...), line[start:bytes.LastIndexByte(line, ' ')]...), " 4\r\n+ACK\r\n"...)
			must(p.in.Discard(bodyBytes + len("\r\n")))
			left--
		}
	}
}

func TestNoAllocationPerMessage(t *testing.T) {
	const rounds = 40
	p := newRawPuller(t, (rounds+1)*pullBatch)
	if allocations := testing.AllocsPerRun(rounds, func() { p.round(1) }); allocations > pullBatch/4 {
		t.Errorf("%v allocations for a pull of %d and its acks", allocations, pullBatch)
	}
}

func BenchmarkPullAndAck(b *testing.B) {
	const perRound = 4 * pullBatch
	p := newRawPuller(b, b.N+perRound)
	b.ReportAllocs()
	b.ResetTimer()
	for range b.N/perRound + 1 {
		p.round(4)
	}
}
