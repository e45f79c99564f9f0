package stream

import (
	"bytes"
	"cmp"
	"context"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

const (
	jsonType   = "application/json"
	textType   = "text/plain"
	binaryType = "application/octet-stream"

	// springContentType is the header that Spring Cloud Stream reads and writes.
	springContentType = "contentType"
)

// WithCodec converts the bodies of one more content type, or replaces a built-in
// conversion. Unmarshal is given a pointer to fill, and must keep no part of body.
func WithCodec(contentType string, marshal func(value any) ([]byte, error), unmarshal func(body []byte, target any) error) Part {
	return partFunc(func(a *App) { a.codecs[mediaType(contentType)] = codec{marshal: marshal, unmarshal: unmarshal} })
}

type codec struct {
	marshal   func(value any) ([]byte, error)
	unmarshal func(body []byte, target any) error
	// methods, unless nil, is an interface that a pointer to the value must have.
	methods reflect.Type
}

type codecs map[string]codec

type textual interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

type binary interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

func builtInCodecs() codecs {
	return codecs{
		jsonType:   {marshal: json.Marshal, unmarshal: json.Unmarshal},
		textType:   byMethods(textual.MarshalText, textual.UnmarshalText),
		binaryType: byMethods(binary.MarshalBinary, binary.UnmarshalBinary),
	}
}

func byMethods[I any](marshal func(I) ([]byte, error), unmarshal func(I, []byte) error) codec {
	return codec{
		marshal:   func(value any) ([]byte, error) { return marshal(value.(I)) },
		unmarshal: func(body []byte, target any) error { return unmarshal(target.(I), body) },
		methods:   reflect.TypeFor[I](),
	}
}

func mediaType(contentType string) string {
	name, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(name))
}

func isJSON(mediaType string) bool {
	return mediaType == jsonType || strings.HasSuffix(mediaType, "+json")
}

// A converter turns values of one type into bodies and back. A string or []byte is the
// body itself, whatever the content type.
type converter[T any] struct {
	codecs      codecs
	contentType string
	codec       codec // that of contentType
	isPointer   bool
}

func newConverter[T any](all codecs, contentType string) (c converter[T], err error) {
	c = converter[T]{codecs: all, isPointer: reflect.TypeFor[T]().Kind() == reflect.Pointer}
	switch any(new(T)).(type) {
	case *string:
		c.contentType = cmp.Or(contentType, textType)
	case *[]byte:
		c.contentType = cmp.Or(contentType, binaryType)
	default:
		c.contentType = cmp.Or(contentType, jsonType)
		c.codec, err = c.codecFor(c.contentType)
	}
	return c, err
}

func (c *converter[T]) codecFor(contentType string) (codec, error) {
	name, pointer := mediaType(contentType), reflect.TypeFor[*T]()
	if c.isPointer {
		pointer = pointer.Elem()
	}
	found, ok := c.codecs[name]
	switch {
	case !ok && isJSON(name):
		return c.codecs[jsonType], nil
	case !ok:
		return found, fmt.Errorf("there is no codec for the content type %.100q: add one with stream.WithCodec", contentType)
	case found.methods != nil && !pointer.Implements(found.methods):
		return found, fmt.Errorf("%s needs a string, a []byte, or a type with %s and %s, and not %v",
			name, found.methods.Method(0).Name, found.methods.Method(1).Name, reflect.TypeFor[T]())
	}
	return found, nil
}

// encode gives the codec a pointer, which has all of the type's methods.
func (c *converter[T]) encode(value T) ([]byte, error) {
	switch raw := any(&value).(type) {
	case *string:
		return []byte(*raw), nil
	case *[]byte:
		return *raw, nil
	}
	if c.isPointer {
		return c.codec.marshal(value)
	}
	return c.codec.marshal(&value)
}

func (c *converter[T]) decode(m *Message) (value T, err error) {
	var target any = &value
	switch raw := target.(type) {
	case *string:
		*raw = string(m.Body)
		return value, nil
	case *[]byte:
		*raw = bytes.Clone(m.Body)
		return value, nil
	}
	codec := c.codec
	if m.ContentType != "" && m.ContentType != c.contentType {
		if codec, err = c.codecFor(m.ContentType); err != nil {
			return value, err
		}
	}
	if c.isPointer {
		value = reflect.New(reflect.TypeFor[T]().Elem()).Convert(reflect.TypeFor[T]()).Interface().(T)
		target = value
	}
	err = codec.unmarshal(m.Body, target)
	return value, err
}

func (c *converter[T]) handler(handle func(context.Context, T) error) Handler {
	return func(ctx context.Context, m *Message) error {
		value, err := c.decode(m)
		if err != nil {
			return Permanent(fmt.Errorf("cannot convert the body: %w", err))
		}
		return handle(ctx, value)
	}
}
