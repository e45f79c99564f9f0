package fields

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
)

// MayBeEvent is a cheap test that every CloudEvent in JSON passes, unless it has
// escapes in the names of its attributes.
func MayBeEvent(body []byte) bool { return bytes.Contains(body, []byte(`"specversion"`)) }

// MakeID names a message that its broker does not. The name is always the same if
// the publisher gave a label, or the body is an event and so has one inside.
// Otherwise it is random, since equal bodies may be different messages.
func MakeID(label string, body []byte) string {
	if label == "" && !MayBeEvent(body) {
		return rand.Text()
	}
	hash := sha256.New()
	hash.Write([]byte(label + "\x00"))
	hash.Write(body)
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
