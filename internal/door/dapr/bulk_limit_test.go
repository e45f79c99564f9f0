package dapr_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"

	pb "example.com/tribus/internal/door/dapr/runtimepb"
)

// wantAllocated checks all that the process allocates during call, client included.
func wantAllocated(t *testing.T, maxMiB uint64, call func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	call()
	runtime.ReadMemStats(&after)
	if got := (after.TotalAlloc - before.TotalAlloc) >> 20; got > maxMiB {
		t.Errorf("allocated %d MiB, want at most %d", got, maxMiB)
	}
}

func TestTooManyEntriesAreRefusedBeforeTheyAreDecoded(t *testing.T) {
	const refusal = "more than 131072 entries"
	s := startSidecar(t, noApp())
	list := "[" + strings.Repeat("{},", 1_300_000) + "{}]"
	wantAllocated(t, 64, func() {
		_, answer := s.tryBulk("orders", list)
		wantText(t, answer, "MARSHAL_EVENTS", refusal)
	})

	request, emptyEntry := bulkOf(), append(protowire.AppendTag(nil, 3, protowire.BytesType), 0)
	request.ProtoReflect().SetUnknown([]byte(strings.Repeat(string(emptyEntry), 2_000_000)))
	wantAllocated(t, 64, func() { wantCode(t, s.call("BulkPublishEvent", request), codes.InvalidArgument, refusal) })
}

func TestBulkPublishSwellsNoFurtherThanItsLimit(t *testing.T) {
	s := startSidecar(t, noApp())
	baggage := "k=" + strings.Repeat("v", 8<<10)
	for _, raw := range []bool{false, true} {
		request := &pb.BulkPublishRequest{PubsubName: "pubsub", Topic: "orders", Entries: bulkOf(make([]string, 10_000)...).Entries}
		request.Metadata = map[string]string{"rawPayload": fmt.Sprint(raw)}
		wantAllocated(t, 128, func() {
			wantCode(t, s.call("BulkPublishEvent", request, "baggage", baggage), codes.InvalidArgument, "larger than 64 MiB")
		})
	}
}
