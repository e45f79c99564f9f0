// Package broker is the model under every door: topics, their queues and held messages, and groups
// that consume them with leases or with offsets.
//
// Every durable change is a command. A door gathers commands in a Batch (batch.go). The pipeline
// journals what has arrived, applies it and answers (pipeline.go). Checkpoints move the applied
// state into segments and the index, so that the journal can be reused (checkpoint.go).
//
// In a cluster, commands go through their shard's replicated log instead (replication.go), and every
// node applies them by the same code.
//
// Invariants:
//  1. A command is applied, and so visible and answered, only after the sync that covers it.
//  2. Apply is a function of the journal alone. It reads no clock: the time is in the record. What
//     it decides never depends on file layout, free space or anything volatile.
//  3. A command touches one shard. The meta shard holds only claims to names and subjects.
//  4. A checkpoint is cut between records and committed at once, so replay never meets its own effects.
//
// A shard's mutex guards its topics and groups. Nothing that a door supplied is called while it is held.
package broker
