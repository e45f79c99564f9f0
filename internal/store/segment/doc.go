// Package segment keeps each topic's messages in a log of files, and reads them back by sequence,
// time, queue offset and subject.
//
// Nothing here is synced on the way to an acknowledgement: the journal covers whatever the last
// checkpoint does not. A log lives in a folder named by its number, as N.seg files of records
// (record.go). Beside a sealed segment is an N.tab that says where things are in it (table.go).
//
// Invariants:
//  1. One goroutine at a time changes logs, and it only changes memory. Files are written behind it.
//  2. Bytes below a segment's length never change, in memory or on disk. Removing a message marks
//     a hole, and compaction writes a new file under a new number.
//  3. A checkpoint's rows describe only bytes that are synced, and a file is unlinked only after a
//     checkpoint that no longer names it.
//  4. Whatever is read from disk is verified. Tables are derived: a missing or damaged one is rebuilt.
package segment
