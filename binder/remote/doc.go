// Package remote is the binder for a Tribus broker in another process, and the
// server that it talks to. The server binds to a binder of its own on the
// client's behalf, so both have the same topics, groups, order and delays.
//
// A client upgrades a GET of [Path] to the protocol "tribus-binder/1", and all
// its producers and consumers share that connection. Each frame (frame.go) is
//
//	length (4 bytes, big-endian) | kind (1 byte) | id (varint) | fields
//
// Invariants:
//  1. Each delivery is a handler that runs on the server until the client's
//     verdict comes. So its lease is renewed for as long as the connection lives,
//     and a client never holds more messages than its concurrency.
//  2. Each side sends a heartbeat, and hangs up on a peer that is silent. The
//     server then gives the client's messages to others, and the client cancels
//     its handlers and waits for them before it consumes again.
//  3. A reader never waits for its own side's writer, so neither side can
//     deadlock the other.
//  4. A publish is sent at most once. If the connection is lost before its
//     answer, it fails, and may or may not have been stored.
//  5. A local transaction likewise runs on the server until the client's verdict
//     comes, so nobody is asked about it for as long as the connection lives.
//  6. A node of a cluster serves clients only while it is ready. A client that loses
//     its node goes to another (nodes.go).
package remote

// Path is where a broker's admin port serves the protocol.
const Path = "/api/binder"

const protocol = "tribus-binder/1"
