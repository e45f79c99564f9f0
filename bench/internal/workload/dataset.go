package workload

import (
	"context"
	"fmt"

	"example.com/tribus/bench/internal/server"
)

// sampleSize is how many keys or messages are compared after a restart.
const sampleSize = 10_000

// Dataset is a large body of data, and the steps that store it and read it back.
// The steps keep no state: all of them derive the contents from the trial's count
// and seed, so the server may restart between any two.
type Dataset struct {
	Name, About string
	Messages    int
	Tribus      *server.Spec
	// Fill runs first, on an empty server.
	Fill []*Step
	// Verify runs after every restart.
	Verify []*Step
	// Finish runs last.
	Finish []*Step
}

// Step is one thing done to a Dataset.
type Step struct {
	Workload
	// Moves returns how many messages the step stores or reads in a dataset of the
	// given size. It is nil if a rate would mean nothing.
	Moves func(messages int) int
	// Idle marks a step that asks nothing of the server, to measure the CPU that it uses anyway.
	Idle bool
}

func step(name string, moves func(int) int, drive func(context.Context, *Trial) error) *Step {
	return &Step{Workload: Workload{Name: name, drive: drive}, Moves: moves}
}

func everything(messages int) int { return messages }

func sampled(messages int) int { return len(sample(sampleSize, messages, 0)) }

// Datasets lists what the scale check stores.
var Datasets = []*Dataset{
	{
		Name: "kv",
		About: fmt.Sprintf("A Key-Value bucket with a history of 1 and 128 B values. Its keys are written in random order, then one in %d again.",
			overwriteEvery),
		Messages: 5_000_000,
		Tribus:   server.Tribus,
		Fill:     []*Step{step("fill", everything, fillBucket), step("overwrite", overwritten, overwriteBucket)},
		Verify:   []*Step{step("counts and a sample of keys", sampled, verifyBucket)},
		Finish:   []*Step{step("watch every key", everything, watchBucket)},
	},
	{
		Name: "stream",
		About: fmt.Sprintf("A stream of 128 B messages that cycle through %d subjects, with %d more on a rare subject, evenly spaced.",
			commonSubjects, rareMessages),
		Messages: 50_000_000,
		Tribus:   server.Tribus,
		Fill:     []*Step{step("fill", everything, fillLargeStream)},
		Verify: []*Step{
			// First, so that nothing has warmed the server for it.
			step("rare subject: create a consumer and fetch", nil, fetchRareSubject),
			step("counts and a sample of messages", sampled, verifyLargeStream),
		},
		Finish: []*Step{step("consume one common subject", onFirstSubject, fetchCommonSubject)},
	},
	{
		Name: "timers",
		About: fmt.Sprintf("RocketMQ messages of 128 B, each with a timer of %v plus up to %v at random. "+
			"While they are pending, a steady load sends %d more a second for %v, with timers of a few seconds. None may come early.",
			pendingFor, pendingSpread, steadyPerSecond, steadyFor),
		Messages: 5_000_000,
		Tribus:   server.TribusRocketMQ,
		Fill:     []*Step{step("fill", everything, fillTimers)},
		Verify:   []*Step{step("steady load", nil, steadyTimers)},
		Finish:   []*Step{step("wait for every timer", nil, awaitTimers)},
	},
	{
		Name: "topics",
		About: "Streams that hold one message of 128 B each, on three nodes. The CPU is that of the busiest node, " +
			"and the memory that of the first.",
		Messages: 10_000,
		Tribus:   server.TribusCluster,
		Fill:     []*Step{step("create", everything, fillStreams), idleStep},
		Verify:   []*Step{step("count", nil, countStreams)},
	},
}
