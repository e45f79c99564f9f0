package filter

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// These bound the stack and the work for each message. The strings of an IN list count for neither.
const (
	maxNesting = 32
	maxTerms   = 512
)

// parser reads this grammar. Its first error moves it to the end, where every loop stops.
//
//	or         = and {OR and}
//	and        = not {AND not}
//	not        = NOT not | equality
//	equality   = comparison {(= | <>) comparison | IS [NOT] NULL}
//	comparison = operand [(< | <= | > | >=) operand | [NOT] test]
//	test       = BETWEEN operand AND operand | IN (string {, string}) | (CONTAINS | STARTSWITH | ENDSWITH) string
//	operand    = (+ | -) operand | name | string | number | TRUE | FALSE | NULL | (or)
type parser struct {
	tokens       []token
	depth, terms int
	err          error
}

func parseSQL(expression string) (*Filter, error) {
	tokens, err := scan(expression)
	if err != nil {
		return nil, err
	}
	p := parser{tokens: tokens}
	root := p.condition(p.or())
	if p.tokens[0].kind != endToken {
		p.fail("expected AND, OR or the end")
	}
	var spelling strings.Builder
	spelling.WriteString(typeSQL + ":")
	for _, t := range tokens[:len(tokens)-1] {
		spelling.WriteString(" " + t.text)
	}
	return &Filter{condition: root, spelling: spelling.String()}, p.err
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("at byte %d, %s", p.tokens[0].at+1, fmt.Sprintf(format, args...))
	}
	p.tokens = p.tokens[len(p.tokens)-1:]
}

func (p *parser) take(kind tokenKind) (text string, ok bool) {
	t := p.tokens[0]
	if t.kind != kind {
		return "", false
	}
	p.tokens = p.tokens[1:]
	return t.text, true
}

// accept takes the next token and returns its text, if it is one of some keywords or symbols.
func (p *parser) accept(texts ...string) string {
	if !slices.Contains(texts, p.tokens[0].text) {
		return ""
	}
	text, _ := p.take(fixedToken)
	return text
}

func (p *parser) expect(text string) {
	if p.accept(text) == "" {
		p.fail("expected %s", text)
	}
}

func (p *parser) countTerm() {
	if p.terms++; p.terms > maxTerms {
		p.fail("there are more than %d terms", maxTerms)
	}
}

func (p *parser) nested(parse func() term) term {
	if p.depth++; p.depth > maxNesting {
		p.fail("the nesting is deeper than %d", maxNesting)
	}
	defer func() { p.depth-- }()
	return parse()
}

func (p *parser) condition(t term) evaluator {
	if t.shape != conditionShape && t.shape != propertyShape {
		p.fail("a condition was expected, not a value")
	}
	return t.evaluate
}

func (p *parser) or() term  { return p.chain("OR", true, p.and) }
func (p *parser) and() term { return p.chain("AND", false, p.not) }

func (p *parser) chain(keyword string, decisive bool, parse func() term) term {
	t := parse()
	for p.accept(keyword) != "" {
		t = term{shape: conditionShape, evaluate: join(decisive, p.condition(t), p.condition(parse()))}
	}
	return t
}

func (p *parser) not() term {
	if p.accept("NOT") == "" {
		return p.equality()
	}
	return term{shape: conditionShape, evaluate: not(p.condition(p.nested(p.not)))}
}

func (p *parser) equality() term {
	left := p.comparison()
	for {
		var right term
		operator := p.accept("=", "<>", "IS")
		negated := operator == "<>"
		switch operator {
		case "":
			return left
		case "IS":
			negated, right = p.accept("NOT") != "", constant(nullShape, value{})
			p.expect("NULL")
			p.countTerm()
		default:
			if right = p.comparison(); left.shape == nullShape || right.shape == nullShape {
				p.fail("NULL cannot be compared: use IS NULL")
			}
		}
		if left = (term{shape: conditionShape, evaluate: equal(left.evaluate, right.evaluate)}); negated {
			left.evaluate = not(left.evaluate)
		}
	}
}

var textTests = map[string]func(text, part []byte) bool{"CONTAINS": bytes.Contains, "STARTSWITH": bytes.HasPrefix, "ENDSWITH": bytes.HasSuffix}

func (p *parser) comparison() term {
	left := p.operand()
	if operator := p.accept("<", "<=", ">", ">="); operator != "" {
		return term{shape: conditionShape, evaluate: p.order(left, operator, p.operand())}
	}
	var test evaluator
	negated := p.accept("NOT") != ""
	switch keyword := p.accept("BETWEEN", "IN", "CONTAINS", "STARTSWITH", "ENDSWITH"); keyword {
	case "":
		if negated {
			p.fail("expected BETWEEN, IN, CONTAINS, STARTSWITH or ENDSWITH")
		}
		return left
	case "BETWEEN":
		test = p.between(left)
	case "IN":
		test = p.in(left)
	default:
		return term{shape: conditionShape, evaluate: hasPart(left.evaluate, textTests[keyword], p.text(), negated)}
	}
	if negated {
		test = not(test)
	}
	return term{shape: conditionShape, evaluate: test}
}

func (p *parser) order(left term, operator string, right term) evaluator {
	for _, side := range []term{left, right} {
		if side.shape != numberShape && side.shape != propertyShape {
			p.fail("only numbers and properties have an order")
		}
	}
	return ordered(left.evaluate, operator, right.evaluate)
}

func (p *parser) between(left term) evaluator {
	low := p.operand()
	p.expect("AND")
	high := p.operand()
	if low.shape == numberShape && high.shape == numberShape && compareNumbers(low.evaluate(nil), high.evaluate(nil)) > 0 {
		p.fail("the lower bound of BETWEEN is above the upper")
	}
	return join(false, p.order(left, ">=", low), p.order(left, "<=", high))
}

func (p *parser) in(left term) evaluator {
	if left.shape != propertyShape {
		p.fail("IN needs a property on its left")
	}
	p.expect("(")
	set := map[string]bool{string(p.text()): true}
	for p.accept(",") != "" {
		set[string(p.text())] = true
	}
	p.expect(")")
	return among(left.evaluate, set)
}

func (p *parser) text() []byte {
	quoted, ok := p.take(stringToken)
	if !ok {
		p.fail("expected a string in single quotes")
		return nil
	}
	return []byte(strings.ReplaceAll(quoted[1:len(quoted)-1], "''", "'"))
}

func (p *parser) operand() term {
	switch p.accept("(", "+", "-") {
	case "(":
		defer p.expect(")")
		return p.nested(p.or)
	case "+":
		return p.nested(p.operand)
	case "-":
		t := p.nested(p.operand)
		if t.shape != numberShape {
			p.fail("only a number can be negative")
			return t
		}
		n := t.evaluate(nil)
		n.integer, n.float = -n.integer, -n.float
		return constant(numberShape, n)
	}
	p.countTerm()
	return p.leaf()
}

func (p *parser) leaf() term {
	if name, ok := p.take(nameToken); ok {
		return term{shape: propertyShape, evaluate: property(name)}
	}
	if digits, ok := p.take(numberToken); ok {
		n := parseNumber([]byte(strings.TrimRight(digits, "lL")))
		if n.kind == failed {
			p.fail("the number %.32s is too large", digits)
		}
		return constant(numberShape, n)
	}
	if p.tokens[0].kind == stringToken {
		return constant(stringShape, value{kind: text, text: p.text()})
	}
	if truth := p.accept("TRUE", "FALSE"); truth != "" {
		return constant(conditionShape, truthOf(truth == "TRUE"))
	}
	if p.accept("NULL") == "" {
		p.fail("expected a property, a value or (")
	}
	return constant(nullShape, value{})
}
