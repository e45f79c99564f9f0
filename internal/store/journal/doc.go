// Package journal is the node's only source of durability: a sequence of
// records in numbered files, written with one write and one sync for each batch.
//
// # Layout
//
// Integers are little-endian and checksums are CRC32C. A file is named for its
// number, as in 000000000001.journal, and starts with a 64-byte header. The
// magic, version and checksum keep their places in every version.
//
//	offset  bytes
//	 0       8     magic, "TRIBUSJL"
//	 8       4     format version
//	12       8     file number
//	20       8     salt, random for each use of the file
//	28       8     length of the file when it was prepared
//	36      24     zero
//	60       4     checksum of bytes 0 to 59
//
// Records follow without padding, each a 48-byte header and then its data.
//
//	offset  bytes
//	 0       8     the file's salt
//	 8       2     kind: 1 data, 2 seal, 3 end
//	10       2     shard
//	12       4     length of the data
//	16       8     term
//	24       8     index
//	32       8     how much of the file was synced before this record was written
//	40       4     chain: checksum of bytes 8 to 39 and the data, seeded with the
//	               previous record's chain, or for the first with the salt
//	44       4     checksum of bytes 8 to 43, seeded with the salt and the offset
//
// A seal only says that what precedes it was synced. An end record says that
// the journal continues in the next file. After the last record come zeros, or
// stale bytes from the file's previous use.
//
// # Invariants
//
//  1. Append reports success only after a sync that covers its records.
//  2. After a failed write or sync of records, every later Append fails.
//  3. A file gets its name only once its header and length are synced. So a bad
//     header or a short file is never the work of a crash.
//  4. An end record is written only once the next file's name is synced. So a
//     missing file is never the work of a crash.
//  5. A file gets records only once the end record of the one before is synced,
//     and at most one file is prepared ahead. So only one file can be torn.
//  6. A write starts only once all before it is synced, and its records say so.
//     So damage is a torn tail only if no later record says that it was synced.
//  7. Recovery changes and replays nothing until it has checked every file, and
//     replays only what it has made durable.
//  8. Nothing but an end record is written after recovered records. It hides the
//     torn tail from later recoveries and, if torn itself, is just another one.
//  9. A file is reused or removed only after Release, and with a new salt.
//
// A record header can be checked without the records before it, which lets
// recovery look past damage. Data cannot pose as one: clients never see the
// salt, and a copy of a real header fails at any other offset.
//
// # Limits
//
// A crash during Append keeps some prefix of the batch. Damage to the last batch
// before a crash cannot be told from a torn write, unless Seal followed it. In
// both cases the dropped bytes are saved beside the file, as FILE.torn-OFFSET,
// for an operator to inspect and delete.
//
// # Speed
//
// Syncing an overwrite changes no file system metadata, and so is cheaper than
// syncing an append or a first write to reserved space. Once the journal is in
// use, the next file is prepared in the background, from a released file or by
// filling a new one with zeros. The end record usually travels with a file's
// last batch, so that moving on costs no sync of its own.
package journal
