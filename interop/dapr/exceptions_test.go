//go:build interop

package dapr

import "regexp"

// An exception turns what daprd did into what Tribus does on purpose.
// docs/dapr-compatibility.md lists them for users.
type exception struct {
	scenarios string // a regular expression over the app's protocol, "/" and the scenario's name
	amend     func(o *outcome)
}

var exceptions = []exception{}

func (o *outcome) applyExceptions(name string) {
	for _, e := range exceptions {
		if regexp.MustCompile(e.scenarios).MatchString(name) {
			e.amend(o)
		}
	}
}
