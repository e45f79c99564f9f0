package monitor

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"

	"example.com/tribus/internal/door/nats/wire"
)

const defaultLimit = 1024

// query reads a request's options, and remembers the first that is malformed.
// As upstream, it ignores those that nobody asks for.
type query struct {
	url.Values
	err error
}

func parsed[T any](q *query, name, kind string, parse func(string) (T, error)) (value T) {
	text := q.Get(name)
	if text == "" {
		return value
	}
	value, err := parse(text)
	if err != nil {
		q.err = cmp.Or(q.err, fmt.Errorf("%s must be %s, not %q", name, kind, text))
	}
	return value
}

func (q *query) flag(name string) bool { return parsed(q, name, "true or false", strconv.ParseBool) }

func (q *query) number(name string) int { return parsed(q, name, "a whole number", strconv.Atoi) }

// coversAccount reports whether the named option is absent or names the only
// account.
func (q *query) coversAccount(name string) bool {
	return cmp.Or(q.Get(name), wire.GlobalAccount) == wire.GlobalAccount
}

// page says which part of a list an answer holds.
type page struct {
	Total  int `json:"total"`
	Offset int `json:"offset"`
	Limit  int `json:"limit"`
}

func (q *query) page() page {
	return page{Offset: max(q.number("offset"), 0), Limit: cmp.Or(max(q.number("limit"), 0), defaultLimit)}
}

func cut[T any](p *page, all []T) []T {
	p.Total = len(all)
	rest := all[min(p.Offset, len(all)):]
	return rest[:min(p.Limit, len(rest))]
}
