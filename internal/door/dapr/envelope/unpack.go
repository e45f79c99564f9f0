package envelope

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

// Parts are the fields of an envelope that gRPC carries under their own names.
type Parts struct {
	ID, Source, Type, SpecVersion, ContentType string
	// Data may be part of the event.
	Data []byte
}

// Unpack takes apart an event that Wrap made or Inspect accepted. It calls
// extension with the name and JSON text of each field that Parts does not hold.
//
// Dapr gives a gRPC app no data of a type other than text, XML, JSON or bytes.
// Such data counts as an extension, so that it is not lost.
func Unpack(event []byte, extension func(name, value []byte)) (Parts, error) {
	var p Parts
	var data, base64Data member
	eachMember(event, func(m member) {
		switch string(m.name) {
		case "id":
			p.ID = unquote(m.value)
		case "source":
			p.Source = unquote(m.value)
		case "type":
			p.Type = unquote(m.value)
		case "specversion":
			p.SpecVersion = unquote(m.value)
		case "datacontenttype":
			p.ContentType = unquote(m.value)
		case "data":
			data = m
		case "data_base64":
			base64Data = m
		default:
			extension(m.name, m.value)
		}
	})

	var err error
	switch {
	case !isUnset(base64Data.value):
		if p.Data, err = decodeBase64(base64Data.value); err != nil {
			return p, fmt.Errorf("data_base64: %w", err)
		}
	case isUnset(data.value):
	case holdsJSON(p.ContentType) || p.ContentType == "":
		p.Data = data.value
	case !isTextual(p.ContentType) && !hasSuffix(p.ContentType, "+json") && !hasSuffix(p.ContentType, "+xml"):
		extension(data.name, data.value)
	case data.value[0] == '"':
		p.Data = Unquote(data.value)
	default:
		p.Data = data.value
	}
	return p, nil
}

var errMismatch = errors.New("error: mismatch between contentType and event")

// EntryData returns the data of an entry in a bulk publish over HTTP, whose event
// is the given JSON text, or nil if it has none.
func EntryData(event []byte, contentType string) ([]byte, error) {
	switch {
	case holdsJSON(contentType) && event == nil:
		return []byte("null"), nil
	case holdsJSON(contentType):
		return event, nil
	case len(event) == 0 || event[0] != '"':
		return nil, errMismatch
	case isBinary(contentType):
		return decodeBase64(event)
	case isTextual(contentType):
		return Unquote(event), nil
	}
	return nil, errMismatch
}

func decodeBase64(value []byte) ([]byte, error) {
	if value[0] != '"' {
		return nil, errors.New("not a string")
	}
	return base64.StdEncoding.AppendDecode(nil, Unquote(value))
}

func holdsJSON(contentType string) bool { return Is(contentType, JSON) || Is(contentType, CloudEvent) }

func isTextual(contentType string) bool {
	return strings.HasPrefix(strings.ToLower(mediaType(contentType)), "text/") || Is(contentType, "application/xml")
}

func hasSuffix(contentType, suffix string) bool {
	return strings.HasSuffix(strings.ToLower(mediaType(contentType)), suffix)
}
