package broker

import "example.com/tribus/internal/cluster"

// A record's data is the time (8 bytes, little-endian Unix nanoseconds) and then commands. A command
// is its opcode, a topic id, and the fields listed here, as package varint writes them.
const recordTimeBytes = cluster.TimeBytes

// opcode values are stored.
type opcode uint8

const (
	// In the meta shard.
	opClaim   opcode = iota + 1 // claim as JSON; topic id 0 asks for a new one, and any other adds subjects
	opRelease                   //

	opCreateTopic // config as JSON
	opUpdateTopic // the revision that it replaces, config as JSON
	opDeleteTopic //

	opAppend        // queue, dialect, subject, header, body, options
	opReleaseStaged // count, then each one's held sequence and options
	opRemove        // sequence, erase
	opPurge         // Purge as JSON
	opExpire        //
	opFire          // timer's due time, kind, sequence and asks; then its next due time and asks

	opCommitOffset // door, name, queue, offset

	opCreateGroup // storedGroup as JSON
	// The rest go on with a group id.
	opUpdateGroup // config as JSON
	opDeleteGroup //
	opLeased      // generation, time, number of the first delivery, count, then each run's first sequence and length
	opAdmitted    // generation, count, then each one's sequence and key
	opGrant       // most leases to grant
	opUngrant     // generation, count, then sequences
	opAck         // first sequence, count (4 bytes, little-endian, so that it can grow in place)
	opNak         // sequence, delay
	opExtend      // sequence, length
	opTerminate   // sequence, reason
	opNakAll      //

	opAdvance // no group id: last sequence, then a source's name and position

	opResetGroup // group id, then its start as a storedGroup in JSON

	// These have no group id.
	opDecide        // held sequence, its hold, earliest time, drop, destination, header
	opDeleteOffsets // door, name

	opHandBack // group id, then a sequence

	opNarrowClaim // in the meta shard: claim as JSON
	opGiveUpID    // no group id
)
