package envelope

import (
	"encoding/hex"
	"fmt"
	"iter"
	"math/rand/v2"
	"strings"
)

// The names that a trace goes by in headers.
const (
	TraceParent = "traceparent"
	TraceState  = "tracestate"
	Baggage     = "baggage"
	// BinaryParent is gRPC's older form of TraceParent.
	BinaryParent = "grpc-trace-bin"
)

// NoParent is what daprd sends an app for a message that is part of no trace.
const NoParent = "00-00000000000000000000000000000000-0000000000000000-00"

// Trace is a W3C trace context, with its baggage.
type Trace struct{ Parent, State, Baggage string }

// Checked returns t without a malformed parent and its state, as W3C asks.
func (t Trace) Checked() Trace {
	if !isParent(t.Parent) {
		t.Parent, t.State = "", ""
	}
	return t
}

// Headers yields the parts of t that are set.
func (t Trace) Headers() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for _, h := range [...][2]string{{TraceParent, t.Parent}, {TraceState, t.State}, {Baggage, t.Baggage}} {
			if h[1] != "" && !yield(h[0], h[1]) {
				return
			}
		}
	}
}

// isParent checks the shape of a traceparent, and that its ids are not zero.
func isParent(text string) bool {
	if len(text) != len(NoParent) {
		return false
	}
	for i := range len(text) {
		c := text[i]
		isHex := '0' <= c && c <= '9' || 'a' <= c && c <= 'f'
		if NoParent[i] == '-' && c != '-' || NoParent[i] != '-' && !isHex {
			return false
		}
	}
	return text[3:35] != NoParent[3:35] && text[36:52] != NoParent[36:52]
}

// NewParent starts a trace. One that is not sampled still has ids, by which apps
// relate their logs.
func NewParent(sampled bool) string {
	flags := 0
	if sampled {
		flags = 1
	}
	return fmt.Sprintf("00-%016x%016x-%016x-%02x", rand.Uint64(), rand.Uint64()|1, rand.Uint64()|1, flags)
}

// ParentToBinary converts a checked traceparent. The binary form is a version,
// and then the trace id, span id and flags, each after its field number.
func ParentToBinary(parent string) string {
	binary, _ := hex.DecodeString("0000" + parent[3:35] + "01" + parent[36:52] + "02" + parent[53:])
	return string(binary)
}

// ParentFromBinary undoes ParentToBinary. It returns "" for anything else.
func ParentFromBinary(binary string) string {
	if len(binary) != 29 || !strings.HasPrefix(binary, "\x00\x00") || binary[18] != 1 || binary[27] != 2 {
		return ""
	}
	return fmt.Sprintf("00-%x-%x-%x", binary[2:18], binary[19:27], binary[28:])
}
