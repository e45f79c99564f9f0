package policy

import (
	"fmt"
	"sync"

	"cel.dev/cel-go/cel"
)

var environment = sync.OnceValues(func() (*cel.Env, error) { return cel.NewEnv() })

// A Condition is a CEL expression that is true or false.
type Condition struct {
	text    string
	program cel.Program
}

// ParseCondition checks the syntax of text. As in Dapr, a name that means
// nothing is an error only when the condition is evaluated.
func ParseCondition(text string) (*Condition, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Parse(text)
	if issues.Err() != nil {
		return nil, fmt.Errorf("%q is not a CEL expression: %s", text, issues.Errors()[0].Message)
	}
	program, err := env.Program(ast)
	if err != nil {
		return nil, fmt.Errorf("%q is not a CEL expression: %w", text, err)
	}
	return &Condition{text: text, program: program}, nil
}

// Holds evaluates the condition.
func (c *Condition) Holds(variables map[string]any) (bool, error) {
	result, _, err := c.program.Eval(variables)
	if err != nil {
		return false, fmt.Errorf("cannot evaluate %q: %w", c.text, err)
	}
	holds, ok := result.Value().(bool)
	if !ok {
		return false, fmt.Errorf("%q is neither true nor false", c.text)
	}
	return holds, nil
}
