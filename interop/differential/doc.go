// Package differential sends the same random JetStream operations to the built
// tribus binary and to a real nats-server, and compares all that comes back. Its
// tests have the build tag "interop", and "make interop" runs them.
package differential
