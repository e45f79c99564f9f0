package router

import (
	"bytes"
	"strings"
	"sync/atomic"

	"example.com/tribus/internal/subject"
)

// index finds the patterns that match a subject. Literal patterns, which are
// most of them, cost one lookup of the whole subject; the rest form a tree of
// tokens. Readers take no lock; changes are made under Router.mu.
//
// A lookup is about as cheap as a hit in a cache of results would be, and it
// stays so when subscriptions churn or subjects never repeat.
type index struct {
	literals  node // only its children are used, keyed by whole subject
	wildcards node
}

// node is one pattern, or a prefix of some.
type node struct {
	hash uint64
	key  string
	audience

	children table
	anyToken atomic.Pointer[node]
	anyTail  atomic.Pointer[node]
	parent   *node
}

// match appends the nodes whose patterns match subj.
func (x *index) match(found []*node, subj []byte) []*node {
	if n := x.literals.children.get(subj); n != nil {
		found = append(found, n)
	}
	return x.wildcards.match(found, subj)
}

func (n *node) match(found []*node, rest []byte) []*node {
	for n != nil {
		if tail := n.anyTail.Load(); tail != nil && !subject.HasEmptyToken(rest) {
			found = append(found, tail)
		}
		star := n.anyToken.Load()
		if star == nil && n.children.slots.Load() == nil {
			break
		}
		dot := bytes.IndexByte(rest, '.')
		if dot == 0 || len(rest) == 0 {
			break
		}
		if dot < 0 {
			if star != nil {
				found = append(found, star)
			}
			if child := n.children.get(rest); child != nil {
				found = append(found, child)
			}
			break
		}
		if star != nil {
			found = star.match(found, rest[dot+1:])
		}
		n, rest = n.children.get(rest[:dot]), rest[dot+1:]
	}
	return found
}

// each visits every node. It needs Router.mu.
func (x *index) each(visit func(*node)) {
	x.literals.each(visit)
	x.wildcards.each(visit)
}

func (n *node) each(visit func(*node)) {
	if n == nil || n == tombstone {
		return
	}
	visit(n)
	n.anyToken.Load().each(visit)
	n.anyTail.Load().each(visit)
	if slots := n.children.slots.Load(); slots != nil {
		for i := range *slots {
			(*slots)[i].Load().each(visit)
		}
	}
}

// ensure returns the node of a valid pattern, making it if need be.
func (x *index) ensure(pattern string) *node {
	if subject.IsLiteral(pattern) {
		return x.literals.ensureChild(pattern)
	}
	n := &x.wildcards
	for token := range strings.SplitSeq(pattern, ".") {
		n = n.ensureChild(token)
	}
	return n
}

func (n *node) ensureChild(key string) *node {
	if link := n.wildcardLink(key); link != nil {
		if link.Load() == nil {
			link.Store(&node{key: key, parent: n})
		}
		return link.Load()
	}
	child := n.children.get([]byte(key))
	if child == nil {
		child = &node{key: key, parent: n}
		n.children.put(child)
	}
	return child
}

// prune removes n, and then its ancestors, for as long as they lead nowhere.
func (*index) prune(n *node) {
	for ; n.parent != nil && n.unused(); n = n.parent {
		if link := n.parent.wildcardLink(n.key); link != nil {
			link.Store(nil)
		} else {
			n.parent.children.delete(n)
		}
	}
}

func (n *node) unused() bool {
	return n.empty() && n.children.live == 0 && n.anyToken.Load() == nil && n.anyTail.Load() == nil
}

// wildcardLink returns where the child for a wildcard token hangs, or nil for
// any other key.
func (n *node) wildcardLink(key string) *atomic.Pointer[node] {
	switch key {
	case subject.AnyToken:
		return &n.anyToken
	case subject.AnyTail:
		return &n.anyTail
	}
	return nil
}
