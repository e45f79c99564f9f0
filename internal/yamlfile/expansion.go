package yamlfile

import "go.yaml.in/yaml/v3"

// maxRepeatedBytes bounds what a file's aliases stand for, all told. Readers follow
// each one, so a few lines could otherwise cost hours or all memory.
const maxRepeatedBytes = 1 << 20

// An expansion counts what the aliases of one file repeat. An anchor can be used
// in any later document.
type expansion struct{ repeatedBytes int }

// firstTooMany returns the alias under n that passes the bound, or nil.
func (e *expansion) firstTooMany(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode && !e.repeat(n.Alias) {
		return n
	}
	for _, child := range n.Content {
		if alias := e.firstTooMany(child); alias != nil {
			return alias
		}
	}
	return nil
}

// repeat counts one more use of a value, and reports whether that is within the
// bound. A value that holds itself never is.
func (e *expansion) repeat(value *yaml.Node) bool {
	for pending := []*yaml.Node{value}; len(pending) > 0; {
		n := pending[len(pending)-1]
		pending = append(pending[:len(pending)-1], n.Content...)
		if n.Kind == yaml.AliasNode {
			pending = append(pending, n.Alias)
		}
		if e.repeatedBytes += 1 + len(n.Value) + len(n.Content); e.repeatedBytes > maxRepeatedBytes {
			return false
		}
	}
	return true
}
