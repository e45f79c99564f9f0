package remoting

import "fmt"

// Args reads a command's fields as typed values. It remembers the first one
// that is missing or invalid, so a caller reads them all and then checks Err.
type Args struct {
	cmd *Command
	err error
}

// Args returns a reader of c's fields.
func (c *Command) Args() Args { return Args{cmd: c} }

// Err describes the first field that could not be read.
func (a *Args) Err() error { return a.err }

// Bytes returns a required field.
func (a *Args) Bytes(name string) []byte {
	value := a.cmd.Field(name)
	if value == nil && a.err == nil {
		a.err = fmt.Errorf("the field %q is missing", name)
	}
	return value
}

// Int64 returns a required number.
func (a *Args) Int64(name string) int64 { return a.number(name, a.Bytes(name), 64) }

// Int32 returns a required number.
func (a *Args) Int32(name string) int32 { return int32(a.number(name, a.Bytes(name), 32)) }

// OptionalInt64 returns a number, or 0 if it is missing.
func (a *Args) OptionalInt64(name string) int64 { return a.number(name, a.cmd.Field(name), 64) }

// OptionalInt32 returns a number, or 0 if it is missing.
func (a *Args) OptionalInt32(name string) int32 { return int32(a.number(name, a.cmd.Field(name), 32)) }

// Int32Or returns a number, or a fallback if it is missing.
func (a *Args) Int32Or(name string, fallback int32) int32 {
	if value := a.cmd.Field(name); value != nil {
		return int32(a.number(name, value, 32))
	}
	return fallback
}

func (a *Args) number(name string, value []byte, bits int) int64 {
	if value == nil {
		return 0
	}
	n, ok := parseInt(value)
	if ok && (bits == 64 || n == int64(int32(n))) {
		return n
	}
	if a.err == nil {
		a.err = fmt.Errorf("the field %q is not a %d-bit integer", name, bits)
	}
	return 0
}
