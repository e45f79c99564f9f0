package transform

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"example.com/tribus/internal/subject"
)

// call is a function in a destination. Its methods read arguments, and keep the first fault.
type call struct {
	token string
	args  []string
	// wildcards holds the position in the source of each "*".
	wildcards []int
	err       error
}

var functions = map[string]func(*call) step{
	"wildcard": wildcard, "partition": partition, "random": random, "split": split,
	"splitfromleft":  cutting(func(token []byte, n int) [][]byte { return [][]byte{token[:n], token[n:]} }),
	"splitfromright": cutting(func(token []byte, n int) [][]byte { return [][]byte{token[:len(token)-n], token[len(token)-n:]} }),
	"left":           cutting(func(token []byte, n int) [][]byte { return [][]byte{token[:n]} }),
	"right":          cutting(func(token []byte, n int) [][]byte { return [][]byte{token[len(token)-n:]} }),
	"slicefromleft":  cutting(func(token []byte, n int) [][]byte { return slices.Collect(slices.Chunk(token, n)) }),
	"slicefromright": cutting(func(token []byte, n int) [][]byte {
		odd := len(token) % n
		return slices.AppendSeq([][]byte{token[:odd]}, slices.Chunk(token[odd:], n))
	}),
}

// parseCall reads "{{ name(a, b) }}". The name is empty if what is inside the braces is no call.
func parseCall(token string) (name string, args []string, isCall bool) {
	if len(token) <= len("{{}}") || !strings.HasPrefix(token, "{{") || !strings.HasSuffix(token, "}}") {
		return "", nil, false
	}
	name, list, _ := strings.Cut(strings.TrimSpace(token[2:len(token)-2]), "(")
	list, closed := strings.CutSuffix(list, ")")
	if !closed {
		return "", nil, true
	}
	for arg := range strings.SplitSeq(list, ",") {
		args = append(args, strings.TrimLeft(arg, " \t"))
	}
	return strings.ToLower(strings.TrimSpace(name)), args, true
}

func compile(token string, wildcards []int, tail int) (step, error) {
	name, args, isCall := parseCall(token)
	if _, err := strconv.Atoi(token[1:]); token[0] == '$' && err == nil {
		name, args, isCall = "wildcard", []string{token[1:]}, true
	}
	switch {
	case isCall:
		c := &call{token: token, args: args, wildcards: wildcards}
		s := functions[name](c)
		return s, c.err
	case token == subject.AnyTail:
		return func(dst, _ []byte, tokens [][]byte) []byte { return appendTokens(dst, tokens[tail:]) }, nil
	}
	return func(dst, _ []byte, _ [][]byte) []byte { return append(dst, token...) }, nil
}

const badArgument = "function argument is invalid or in the wrong format"

func (c *call) fail(what string) { c.err = cmp.Or(c.err, fault(what, c.token)) }

func (c *call) takes(n int) {
	if len(c.args) < n || len(c.args) == 1 && c.args[0] == "" {
		c.fail("not enough arguments passed to the function")
	} else if len(c.args) > n {
		c.fail("too many arguments passed to the function")
	}
}

func (c *call) number(arg int) int {
	if c.err != nil {
		return 0
	}
	n, err := strconv.ParseInt(strings.TrimSpace(c.args[arg]), 10, 32)
	if err != nil {
		c.fail(badArgument)
	}
	return int(n)
}

// position reads the number of a wildcard, and returns which token that is.
func (c *call) position(arg int) int {
	n := c.number(arg)
	if n < 1 || n > len(c.wildcards) {
		c.err = cmp.Or(c.err, fault("wildcard index out of range", fmt.Sprintf("%s: [%d]", c.token, n)))
		return 0
	}
	return c.wildcards[n-1]
}

func wildcard(c *call) step {
	c.takes(1)
	at := c.position(0)
	return func(dst, _ []byte, tokens [][]byte) []byte { return append(dst, tokens[at]...) }
}

func partition(c *call) step {
	buckets := uint32(max(c.number(0), 1))
	var key []int
	for arg := 1; arg < len(c.args); arg++ {
		key = append(key, c.position(arg))
	}
	return func(dst, whole []byte, tokens [][]byte) []byte {
		hash := fnv.New32a()
		if key == nil {
			hash.Write(whole)
		}
		for _, at := range key {
			hash.Write(tokens[at])
		}
		return strconv.AppendUint(dst, uint64(hash.Sum32()%buckets), 10)
	}
}

func random(c *call) step {
	c.takes(1)
	buckets := int64(max(c.number(0), 1))
	return func(dst, _ []byte, _ [][]byte) []byte { return strconv.AppendInt(dst, rand.Int64N(buckets), 10) }
}

func split(c *call) step {
	c.takes(2)
	at, separator := c.position(0), []byte(c.args[len(c.args)-1])
	if bytes.ContainsRune(separator, ' ') {
		c.fail(badArgument)
	}
	return func(dst, _ []byte, tokens [][]byte) []byte {
		return appendTokens(dst, bytes.Split(tokens[at], separator))
	}
}

// cutting makes a function of a token and a length. A token that is no longer than that stays whole.
func cutting(cut func(token []byte, n int) [][]byte) func(*call) step {
	return func(c *call) step {
		c.takes(2)
		at, n := c.position(0), c.number(1)
		return func(dst, _ []byte, tokens [][]byte) []byte {
			if n <= 0 || n >= len(tokens[at]) {
				return append(dst, tokens[at]...)
			}
			return appendTokens(dst, cut(tokens[at], n))
		}
	}
}

// appendTokens joins the tokens that are not empty.
func appendTokens(dst []byte, tokens [][]byte) []byte {
	start := len(dst)
	for _, token := range tokens {
		if len(token) > 0 && len(dst) > start {
			dst = append(dst, '.')
		}
		dst = append(dst, token...)
	}
	return dst
}
