// Package metadata reads the metadata of a Dapr component or subscription, by the
// rules that Dapr's components share.
package metadata

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Reader ignores the case of keys, takes an empty value for a missing one, and
// gathers every mistake for [Reader.Err]. Its errors quote a value only where a
// number, a duration or a choice was wanted, so they hold no secrets.
type Reader struct {
	values map[string]string
	errs   []error
}

// NewReader returns a reader of values, which may be nil.
func NewReader(values map[string]string) *Reader {
	r := &Reader{values: make(map[string]string, len(values))}
	for key, value := range values {
		r.values[strings.ToLower(key)] = value
	}
	return r
}

// Err returns all the mistakes so far, or nil.
func (r *Reader) Err() error { return errors.Join(r.errs...) }

// Failf records a mistake.
func (r *Reader) Failf(format string, args ...any) {
	r.errs = append(r.errs, fmt.Errorf(format, args...))
}

// Unsupported records that what is not obeyed, and why, as an [errors.ErrUnsupported].
func (r *Reader) Unsupported(what, why string) {
	r.Failf("%w: %s %s", errors.ErrUnsupported, what, why)
}

// Refuse calls Unsupported for each of the keys that is set.
func (r *Reader) Refuse(why string, keys ...string) {
	for _, key := range keys {
		if r.Text(key) != "" {
			r.Unsupported(key, why)
		}
	}
}

// Text returns the value of key, or else of the first of its aliases that is set.
func (r *Reader) Text(key string, aliases ...string) string {
	value := r.values[strings.ToLower(key)]
	if value == "" && len(aliases) > 0 {
		return r.Text(aliases[0], aliases[1:]...)
	}
	return value
}

// Required is Text for a key that must be set.
func (r *Reader) Required(key string, aliases ...string) string {
	value := r.Text(key, aliases...)
	if value == "" {
		r.Failf("%s is missing", key)
	}
	return value
}

// Pair returns two values that are of no use apart, such as a user and a password.
func (r *Reader) Pair(first, second string) (a, b string) {
	if a, b = r.Text(first), r.Text(second); (a == "") != (b == "") {
		r.Failf("%s and %s must be given together", first, second)
	}
	return a, b
}

// List splits a value at commas and spaces.
func (r *Reader) List(key string) []string {
	return strings.FieldsFunc(r.Text(key), func(c rune) bool { return c == ',' || c == ' ' })
}

// Choice returns the one of choices that the value is, whatever its case. The
// first is the default.
func (r *Reader) Choice(key string, choices ...string) string {
	return Read(r, key, choices[0], "one of "+strings.Join(choices, ", "), func(text string) (string, error) {
		if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) }); i >= 0 {
			return choices[i], nil
		}
		return "", strconv.ErrSyntax
	})
}

// Bool takes whatever is not plainly true for false, as Dapr does.
func (r *Reader) Bool(key string, fallback bool) bool {
	switch strings.ToLower(strings.TrimSpace(r.Text(key))) {
	case "":
		return fallback
	case "y", "yes", "true", "t", "on", "1":
		return true
	}
	return false
}

// Int reads a whole number.
func (r *Reader) Int(key string, fallback int) int {
	return Read(r, key, fallback, "a whole number", strconv.Atoi)
}

// IntBetween reads a whole number from low to high.
func (r *Reader) IntBetween(key string, fallback, low, high int) int {
	return Read(r, key, fallback, fmt.Sprintf("a whole number from %d to %d", low, high), func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if n < low || n > high {
			return 0, strconv.ErrRange
		}
		return n, err
	})
}

// Duration reads a value as [ParseDuration] does.
func (r *Reader) Duration(key string, fallback, unit time.Duration) time.Duration {
	return Read(r, key, fallback, "a duration", func(text string) (time.Duration, error) { return ParseDuration(text, unit) })
}

// ParseDuration reads a Go duration that is not negative, or a bare number of unit.
func ParseDuration(text string, unit time.Duration) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if n, notBare := strconv.ParseInt(text, 10, 64); notBare == nil {
		if d, err = time.Duration(n)*unit, nil; d/unit != time.Duration(n) {
			return 0, strconv.ErrRange
		}
	}
	if d < 0 {
		return 0, strconv.ErrRange
	}
	return d, err
}

// Read parses a value that is no secret. If that fails, it records that the value
// is not want, and returns fallback, as it does for a missing key.
func Read[T any](r *Reader, key string, fallback T, want string, parse func(string) (T, error)) T {
	text := strings.TrimSpace(r.Text(key))
	if text == "" {
		return fallback
	}
	value, err := parse(text)
	if err != nil {
		r.Failf("%s is %.100q, which is not %s", key, text, want)
		return fallback
	}
	return value
}
