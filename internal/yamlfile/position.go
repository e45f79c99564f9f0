package yamlfile

import "fmt"

// Position is a place in a YAML file.
type Position struct {
	File  string
	Line  int
	Field string // such as "spec.routes.rules[0].match"
}

// String returns "file:line: field", without the parts that are not known.
func (p Position) String() string {
	s := p.File
	if p.Line > 0 {
		s = fmt.Sprintf("%s:%d", s, p.Line)
	}
	if p.Field != "" {
		s += ": " + p.Field
	}
	return s
}

// Errorf returns an *Error at this position.
func (p Position) Errorf(format string, args ...any) error {
	return &Error{At: p, Err: fmt.Errorf(format, args...)}
}

// Error is a mistake in a YAML file.
type Error struct {
	At  Position
	Err error
}

func (e *Error) Error() string {
	if e.At == (Position{}) {
		return e.Err.Error()
	}
	return fmt.Sprintf("%s: %v", e.At, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }
