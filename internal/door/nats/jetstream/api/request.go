package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"example.com/tribus/internal/router"
)

// Request is one call of the API. Its bytes are its own.
type Request struct {
	Subject string
	// Args are what the pattern's wildcards matched, in order.
	Args        []string
	Reply, Body []byte
	// Out carries the response.
	Out *router.Publisher
	// AfterResponse, if the handler sets it, runs once the response is on its way.
	AfterResponse func()
}

// Empty reports whether the body is nothing, or an object without fields.
func (r *Request) Empty() bool {
	var fields map[string]json.RawMessage
	return len(r.Body) == 0 || json.Unmarshal(r.Body, &fields) == nil && fields != nil && len(fields) == 0
}

// Decode reads the body into v, and refuses unknown fields. An empty body leaves v as it is.
func (r *Request) Decode(v any) error {
	decoder := json.NewDecoder(bytes.NewReader(r.Body))
	decoder.DisallowUnknownFields()
	for {
		err := decoder.Decode(v)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("%w at offset %d", err, syntax.Offset)
		}
		if err != nil {
			return ErrInvalidJSON.With(err)
		}
	}
}

// DecodeOptional is Decode for a request whose body is ignored unless it looks like JSON.
func (r *Request) DecodeOptional(v any) error {
	if text := bytes.TrimLeft(r.Body, " \t\r\n"); len(text) == 0 || text[0] != '{' && text[0] != '[' {
		return nil
	}
	return r.Decode(v)
}

// DecodeChoice is the UnmarshalJSON of a string that has few values.
func DecodeChoice[T ~string](data []byte, into *T, choices ...T) error {
	for _, choice := range choices {
		if string(data) == `"`+string(choice)+`"` {
			*into = choice
			return nil
		}
	}
	return fmt.Errorf("can not unmarshal %q", data)
}

// Sizes of a page of names and of infos.
const (
	NamesPerPage = 1024
	InfosPerPage = 256
)

// Page is embedded in a response that holds part of a list.
type Page struct {
	Total  int `json:"total"`
	Offset int `json:"offset"`
	Limit  int `json:"limit"`
}

// PageOf returns up to limit items from an offset on.
func PageOf[T any](all []T, offset, limit int) ([]T, Page) {
	offset = min(max(offset, 0), len(all))
	return all[offset:min(offset+limit, len(all))], Page{len(all), offset, limit}
}

// Success is the response of a request that has nothing else to say.
type Success struct {
	Success bool `json:"success,omitempty"`
}
