package yamlfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxMerges bounds the mappings that << pulls into one.
	maxMerges = 64
	// maxNameRunes is where a key is cut in a Position, of which each value below it has a copy.
	maxNameRunes = 100
)

// A Node is a value in a document, or the place of one that is absent.
type Node struct {
	value   *yaml.Node // nil if absent or null
	at      Position
	mistake *error // the document's first
}

// A Member is one key of a mapping, with its value.
type Member struct {
	Name string
	Node
}

// Exists reports whether the value is there and is not null.
func (n Node) Exists() bool { return n.value != nil }

// At returns where the value is. For an absent one, that is its parent's line.
func (n Node) At() Position { return n.at }

// Err returns the first mistake found anywhere in the node's document.
func (n Node) Err() error { return *n.mistake }

// Fail records a mistake at this node.
func (n Node) Fail(format string, args ...any) {
	if *n.mistake == nil {
		*n.mistake = n.at.Errorf(format, args...)
	}
}

func (n Node) child(value *yaml.Node, line int, field string) Node {
	if value != nil && value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	if value != nil && value.ShortTag() == "!!null" {
		value = nil
	}
	return Node{value, Position{n.at.File, line, field}, n.mistake}
}

func (n Node) path(name string) string {
	if len(name) > maxNameRunes {
		name = fmt.Sprintf("%.*s", maxNameRunes, name)
	}
	if n.at.Field == "" {
		return name
	}
	return n.at.Field + "." + name
}

// is reports whether the node is of a kind, and fails if it is of another.
func (n Node) is(kind yaml.Kind, expected string) bool {
	if n.Exists() && n.value.Kind != kind {
		n.Fail("expected %s", expected)
		return false
	}
	return n.Exists()
}

// IsMapping reports whether the node has fields.
func (n Node) IsMapping() bool { return n.Exists() && n.value.Kind == yaml.MappingNode }

// IsList reports whether the node has items.
func (n Node) IsList() bool { return n.Exists() && n.value.Kind == yaml.SequenceNode }

// Members returns a mapping's keys in order, after those that << merges in. Of
// two with one name, the later counts.
func (n Node) Members() []Member {
	budget := maxMerges
	return n.members(&budget)
}

func (n Node) members(budget *int) []Member {
	if !n.is(yaml.MappingNode, `fields written as "name: value"`) {
		return nil
	}
	var merged, own []Member
	for pair := range slices.Chunk(n.value.Content, 2) {
		key, value := pair[0], pair[1]
		if key.ShortTag() != "!!merge" {
			own = append(own, Member{key.Value, n.child(value, key.Line, n.path(key.Value))})
			continue
		}
		sources := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			sources = value.Content
		}
		for _, source := range slices.Backward(sources) {
			if *budget--; *budget < 0 {
				n.Fail("more than %d mappings are merged here", maxMerges)
				return nil
			}
			merged = append(merged, n.child(source, key.Line, n.at.Field).members(budget)...)
		}
	}
	return append(merged, own...)
}

// refuseRepeats fails on a document that has a field with two values. That is nearly
// always two documents with no --- between them, of which the first would be lost.
func (n Node) refuseRepeats() {
	if !n.IsMapping() {
		return
	}
	earlier := make(map[string]*yaml.Node)
	for pair := range slices.Chunk(n.value.Content, 2) {
		key, value := pair[0], pair[1]
		if first := earlier[key.Value]; first != nil && (value.Kind != yaml.ScalarNode || value.Value != first.Value) {
			n.child(nil, key.Line, key.Value).Fail("is already set near line %d: put --- between documents", first.Line)
		}
		earlier[key.Value] = value
	}
}

// Field returns one field of a mapping.
func (n Node) Field(name string) Node {
	for _, m := range slices.Backward(n.Members()) {
		if strings.EqualFold(m.Name, name) {
			return m.Node
		}
	}
	return n.child(nil, n.at.Line, n.path(name))
}

// Others returns the fields of a mapping that are not among known.
func (n Node) Others(known ...string) []Member {
	return slices.DeleteFunc(n.Members(), func(m Member) bool {
		return slices.ContainsFunc(known, func(name string) bool { return strings.EqualFold(name, m.Name) })
	})
}

// Items returns the items of a list.
func (n Node) Items() []Node {
	if !n.is(yaml.SequenceNode, "a list") {
		return nil
	}
	items := make([]Node, len(n.value.Content))
	for i, item := range n.value.Content {
		items[i] = n.child(item, item.Line, fmt.Sprintf("%s[%d]", n.at.Field, i))
	}
	return items
}

// Text returns a scalar as it is spelled.
func (n Node) Text() string {
	if n.IsMapping() && n.value.Style&yaml.FlowStyle != 0 {
		n.Fail("expected a single value: put text that starts with { in quotes")
	}
	if !n.is(yaml.ScalarNode, "a single value") {
		return ""
	}
	return n.value.Value
}

// Required is Text for a value that must be there.
func (n Node) Required() string {
	text := n.Text()
	if text == "" {
		n.Fail("is missing")
	}
	return text
}

// Texts returns a list of scalars.
func (n Node) Texts() []string {
	var texts []string
	for _, item := range n.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// TextMap returns a mapping of scalars, or nil if it is empty.
func (n Node) TextMap() map[string]string {
	members := n.Members()
	if len(members) == 0 {
		return nil
	}
	texts := make(map[string]string, len(members))
	for _, m := range members {
		texts[m.Name] = m.Text()
	}
	return texts
}

// Bool reads true, yes or on and their opposites, quoted or not.
func (n Node) Bool() bool {
	switch text := n.Text(); strings.ToLower(text) {
	case "true", "yes", "y", "on":
		return true
	case "", "false", "no", "n", "off":
	default:
		n.Fail("%q is not true or false", text)
	}
	return false
}

// Int reads a decimal number of 32 bits, quoted or not.
func (n Node) Int(ifAbsent int) int {
	text := n.Text()
	if text == "" {
		return ifAbsent
	}
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		n.Fail("%q is not a whole number of at most nine digits", text)
	}
	return int(number)
}

// Decode stores the value in target, as package yaml would.
func (n Node) Decode(target any) {
	if !n.Exists() {
		return
	}
	if err := n.value.Decode(target); err != nil {
		n.Fail("%v", err)
	}
}
