package ingest

import (
	"bytes"
	"math"
	"strconv"
)

// fastSuffix ends the reply subject of every publish in a fast batch:
//
//	<prefix>.<batch id>.<messages per ack>.<ok|fail>.<sequence>.<operation>.$FI
const fastSuffix = ".$FI"

const defaultAckEvery = 10

type fastOperation uint64

const (
	fastStart fastOperation = iota
	fastAppend
	fastCommit
	// fastEnd commits without a last message.
	fastEnd
	// fastPing asks for the last ack again. Its sequence is that of the last message sent.
	fastPing
)

// fastStep is what one publish says of its batch. The id is a slice of the reply subject.
type fastStep struct {
	id        []byte
	ackEvery  uint64
	gapsOK    bool
	seq       uint64
	operation fastOperation
}

func parseFastStep(replyTo []byte) (step fastStep, valid bool) {
	var tokens [5][]byte
	rest := replyTo[:len(replyTo)-len(fastSuffix)]
	for i := len(tokens) - 1; i >= 0; i-- {
		dot := bytes.LastIndexByte(rest, '.')
		if dot < 0 {
			return step, false
		}
		rest, tokens[i] = rest[:dot], rest[dot+1:]
	}
	ackEvery, err := strconv.ParseUint(string(tokens[1]), 10, 64)
	if err != nil || ackEvery == 0 {
		ackEvery = defaultAckEvery
	}
	seq, seqErr := strconv.ParseUint(string(tokens[3]), 10, 64)
	operation, operationErr := strconv.ParseUint(string(tokens[4]), 10, 64)
	step = fastStep{tokens[0], min(ackEvery, math.MaxUint16), string(tokens[2]) == "ok", seq, fastOperation(operation)}
	if seqErr != nil || operationErr != nil || seq == 0 || seq == math.MaxUint64 || !step.gapsOK && string(tokens[2]) != "fail" {
		return step, false
	}
	switch step.operation {
	case fastStart:
		return step, seq == 1
	case fastAppend, fastEnd:
		return step, seq > 1
	default:
		return step, step.operation <= fastPing
	}
}

func (s *fastStep) hasMessage() bool { return s.operation <= fastCommit }

func (s *fastStep) commits() bool { return s.operation == fastCommit || s.operation == fastEnd }

// sentBefore is how many messages the publisher says that it sent before this step.
func (s *fastStep) sentBefore() uint64 {
	if s.operation == fastPing {
		return s.seq
	}
	return s.seq - 1
}

// gapAfter reports whether the step fails to follow message last, and whether that ends its batch.
// A ping may lag, but a message may never go back.
func (s *fastStep) gapAfter(last uint64, gapsOK bool) (gap, fatal bool) {
	ahead, behind := s.sentBefore() > last, s.sentBefore() < last && s.operation != fastPing
	return ahead || behind, ahead && !gapsOK || behind
}
