package app

import (
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"example.com/tribus/internal/door/dapr/envelope"
	"example.com/tribus/internal/door/dapr/runtimepb"
)

// topicEventRequest returns e as gRPC carries it. The result shares e's memory.
func topicEventRequest(e *Event) (*runtimepb.TopicEventRequest, error) {
	extensions := make([]byte, 0, 256)
	parts, err := envelope.Unpack(e.CloudEvent, func(name, value []byte) { extensions = appendExtension(extensions, name, value) })
	if err != nil {
		return nil, fmt.Errorf("the CloudEvent is malformed: %w", err)
	}
	return &runtimepb.TopicEventRequest{
		Id: parts.ID, Source: parts.Source, Type: parts.Type, SpecVersion: parts.SpecVersion,
		DataContentType: parts.ContentType, Data: parts.Data, Extensions: extensions,
		PubsubName: e.Pubsub, Topic: asUTF8(e.Topic), Path: e.Path,
	}, nil
}

// The field numbers of google.protobuf.Struct, its map entry, and its Value.
const (
	structFields = 1
	entryKey     = 1
	entryValue   = 2
	stringValue  = 3
)

// appendExtension adds a field, whose value is JSON text, to an encoded Struct.
// Strings are nearly all there is, and skip the library's maps and reflection.
func appendExtension(dst, name, value []byte) []byte {
	var buf [128]byte
	var encoded []byte
	if value[0] == '"' {
		encoded = appendField(buf[:0], stringValue, envelope.Unquote(value))
	} else if encoded = encodeValue(value); encoded == nil {
		encoded = appendField(buf[:0], stringValue, value)
	}
	size := 2*protowire.SizeTag(entryKey) + protowire.SizeBytes(len(name)) + protowire.SizeBytes(len(encoded))
	dst = protowire.AppendVarint(protowire.AppendTag(dst, structFields, protowire.BytesType), uint64(size))
	return appendField(appendField(dst, entryKey, name), entryValue, encoded)
}

// encodeValue returns nil for what a Value cannot hold, such as 1e999.
func encodeValue(text []byte) []byte {
	var decoded any
	if json.Unmarshal(text, &decoded) != nil {
		return nil
	}
	value, _ := structpb.NewValue(decoded) // it takes all that JSON decodes to
	encoded, _ := proto.Marshal(value)
	return encoded
}

func appendField(dst []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), value)
}
