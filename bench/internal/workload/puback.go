package workload

import (
	"encoding/json"
	"fmt"
)

// parsePubAck returns the sequence that a successful publish was given.
func parsePubAck(ack []byte, stream string) (uint64, error) {
	if seq, ok := parseUsualPubAck(ack, stream); ok {
		return seq, nil
	}
	var fields struct {
		Stream    string
		Seq       uint64
		Duplicate bool
		Error     any
	}
	if json.Unmarshal(ack, &fields) != nil || fields.Stream != stream || fields.Duplicate || fields.Error != nil {
		return 0, fmt.Errorf("publish was answered with %q", ack)
	}
	return fields.Seq, nil
}

// parseUsualPubAck spares the JSON decoder, which would cost more than the
// server spends on the message.
func parseUsualPubAck(ack []byte, stream string) (seq uint64, ok bool) {
	const opening, middle = `{"stream":"`, `","seq":`
	middleAt := len(opening) + len(stream)
	seqAt, last := middleAt+len(middle), len(ack)-1
	if last <= seqAt || ack[last] != '}' ||
		string(ack[:len(opening)]) != opening || string(ack[len(opening):middleAt]) != stream || string(ack[middleAt:seqAt]) != middle {
		return 0, false
	}
	for _, c := range ack[seqAt:last] {
		if c-'0' > 9 {
			return 0, false
		}
		seq = seq*10 + uint64(c-'0')
	}
	return seq, true
}

func checkPubAck(ack []byte, stream string, want int) error {
	seq, err := parsePubAck(ack, stream)
	if err != nil {
		return err
	}
	return checkSequence(seq, want)
}

func checkSequence(seq uint64, want int) error {
	if seq != uint64(want) {
		return fmt.Errorf("publish was given sequence %d, want %d", seq, want)
	}
	return nil
}
