// Package binders has no code. Its tests, which need the tag "interop", run each
// binder against a real server. README.md says how.
package binders
