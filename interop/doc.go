// Package interop drives the built tribus binary with NATS clients in other
// languages, and with the nats CLI. Its tests have the build tag "interop", and
// "make interop" installs what they need and runs them.
package interop
