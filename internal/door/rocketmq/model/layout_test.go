package model

import (
	"slices"
	"strings"
	"testing"
)

// layoutOf takes a letter for each node, in upper case if it serves. The node that is asked is self.
func layoutOf(states string, self int) (names string) {
	var all []Node
	for i, state := range states {
		name := strings.ToLower(string(state))
		all = append(all, Node{Name: name, Address: name, Self: i == self, serving: name != string(state)})
	}
	l := layOut(all)
	for _, n := range append([]Node{l.Master}, l.Aliases...) {
		names += n.Name
	}
	return names
}

func TestLayout(t *testing.T) {
	for _, test := range []struct {
		states string
		self   int
		want   string
	}{
		{"A", 0, "a"}, {"a", 0, "a"},
		{"ABC", 2, "abc"}, {"aBC", 1, "bcc"}, {"AbC", 0, "acc"}, {"ABc", 0, "abb"},
		// Cut off, a node sends consumers elsewhere, and a node that hears a serving one names only that.
		{"abc", 0, "bac"}, {"abc", 2, "abc"}, {"aBc", 0, "bbb"},
	} {
		if got := layoutOf(test.states, test.self); got != test.want {
			t.Errorf("%s at node %d: got %s, want %s", test.states, test.self, got, test.want)
		}
	}
}

// A producer makes three attempts, under three names in a row.
func TestAnyThreeNamesOutlastAnotherDeath(t *testing.T) {
	for _, size := range []int{3, 5} {
		for down := range 1 << size {
			states := []byte("ABCDE"[:size])
			for i := range states {
				states[i] += byte(down>>i&1) * ('a' - 'A')
			}
			serving := slices.DeleteFunc(slices.Clone(states), func(state byte) bool { return state >= 'a' })
			if len(serving) <= size/2 {
				continue
			}
			names := layoutOf(string(states), 0)
			if len(names) != size || strings.Count(names, names[:1]) != 1 || strings.Trim(names, strings.ToLower(string(serving))) != "" {
				t.Errorf("%s: got %s", states, names)
			}
			for i := range size {
				if names[i] == names[(i+1)%size] && names[i] == names[(i+2)%size] {
					t.Errorf("%s: %s has one node three times in a row", states, names)
				}
			}
		}
	}
}
