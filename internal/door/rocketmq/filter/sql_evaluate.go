package filter

import (
	"bytes"
	"cmp"
	"strconv"

	"example.com/tribus/internal/message"
)

type valueKind uint8

const (
	// unknown is SQL's NULL, which a missing property is.
	unknown valueKind = iota
	// failed comes of text that is no number where one is needed. It makes the whole filter fail.
	failed
	isTrue
	isFalse
	text
	integer
	float
)

type value struct {
	kind    valueKind
	text    []byte
	integer int64
	// float is set for an integer too.
	float float64
}

func truthOf(b bool) value {
	if b {
		return value{kind: isTrue}
	}
	return value{kind: isFalse}
}

func (v value) isTruth() bool { return v.kind == isTrue || v.kind == isFalse }

func (v value) asNumber() value {
	switch v.kind {
	case text:
		return parseNumber(v.text)
	case isTrue, isFalse:
		return value{kind: failed}
	}
	return v
}

// parseNumber keeps integers exact, since ids and times in nanoseconds do not fit a float.
func parseNumber(digits []byte) value {
	if len(bytes.Trim(digits, "+-0123456789")) == 0 {
		if n, err := strconv.ParseInt(string(digits), 10, 64); err == nil {
			return value{kind: integer, integer: n, float: float64(n)}
		}
	}
	if len(bytes.Trim(digits, "+-0123456789.eE")) == 0 {
		if f, err := strconv.ParseFloat(string(digits), 64); err == nil {
			return value{kind: float, float: f}
		}
	}
	return value{kind: failed}
}

func compareNumbers(a, b value) int {
	if a.kind == integer && b.kind == integer {
		return cmp.Compare(a.integer, b.integer)
	}
	return cmp.Compare(a.float, b.float)
}

type evaluator func(*message.Message) value

// shape is what is known of a term before there is a message. A term with the shape of a number, a
// string or NULL is a constant.
type shape uint8

const (
	conditionShape shape = iota
	propertyShape
	numberShape
	stringShape
	nullShape
)

type term struct {
	shape    shape
	evaluate evaluator
}

func constant(s shape, v value) term {
	return term{s, func(*message.Message) value { return v }}
}

func property(name string) evaluator {
	return func(m *message.Message) value {
		if found, _ := m.Get(name); len(found) > 0 {
			return value{kind: text, text: found}
		}
		return value{}
	}
}

// not takes a property that is there for false, as join does, and as upstream does.
func not(e evaluator) evaluator {
	return func(m *message.Message) value {
		v := e(m)
		if v.kind == unknown || v.kind == failed {
			return v
		}
		return truthOf(v.kind != isTrue)
	}
}

// join is OR if truth decides it, and otherwise AND.
func join(decisive bool, left, right evaluator) evaluator {
	return func(m *message.Message) value {
		result := truthOf(!decisive)
		for _, side := range [...]evaluator{left, right} {
			switch v := side(m); {
			case v.kind == failed:
				return v
			case v.kind == unknown:
				result = v
			case (v.kind == isTrue) == decisive:
				return truthOf(decisive)
			}
		}
		return result
	}
}

// equal is also IS NULL, so it keeps upstream's rule that only a missing left side is unknown.
func equal(left, right evaluator) evaluator {
	return func(m *message.Message) value {
		a, b := left(m), right(m)
		switch {
		case a.kind == failed || b.kind == failed:
			return value{kind: failed}
		case b.kind == unknown:
			return truthOf(a.kind == unknown)
		case a.kind == unknown:
			return a
		case a.kind == text && b.kind == text:
			return truthOf(bytes.Equal(a.text, b.text))
		case a.isTruth() || b.isTruth():
			return truthOf(a.saysTrue() == b.saysTrue())
		}
		if a, b = a.asNumber(), b.asNumber(); a.kind == failed || b.kind == failed {
			return value{kind: failed}
		}
		return truthOf(compareNumbers(a, b) == 0)
	}
}

func (v value) saysTrue() bool { return v.kind == isTrue || bytes.EqualFold(v.text, []byte("true")) }

func ordered(left evaluator, operator string, right evaluator) evaluator {
	// Whether the operator holds, for a left side that is less, the same and greater.
	holds := [3]bool{operator[0] == '<', len(operator) == 2, operator[0] == '>'}
	return func(m *message.Message) value {
		a, b := left(m).asNumber(), right(m).asNumber()
		if worst := min(a.kind, b.kind); worst <= failed {
			return value{kind: worst}
		}
		return truthOf(holds[compareNumbers(a, b)+1])
	}
}

func among(e evaluator, set map[string]bool) evaluator {
	return func(m *message.Message) value {
		v := e(m)
		if v.kind != text {
			return value{}
		}
		return truthOf(set[string(v.text)])
	}
}

// hasPart is false for a missing property or an empty part, even when negated, as it is upstream.
func hasPart(e evaluator, test func(text, part []byte) bool, part []byte, negated bool) evaluator {
	return func(m *message.Message) value {
		v := e(m)
		return truthOf(v.kind == text && len(part) > 0 && test(v.text, part) != negated)
	}
}
