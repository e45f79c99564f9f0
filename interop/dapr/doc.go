// Package dapr drives the built tribus binary with Dapr's SDKs, and compares it
// with a real daprd. Its tests have the build tag "interop". The Makefile beside
// it installs what they need, and README.md says what each program does.
package dapr
