// Package layering has no code. Its tests hold the rules about which part of
// Tribus may use which.
package layering
