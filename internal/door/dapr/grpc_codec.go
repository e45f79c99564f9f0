package dapr

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	"example.com/tribus/internal/door/dapr/runtimepb"
)

// A frame is a gRPC message that stays encoded.
type frame []byte

// A bulkRequest is decoded without its entries if it has too many. Two bytes of
// the wire make an entry, which takes over a hundred in memory.
type bulkRequest struct {
	runtimepb.BulkPublishRequest
	hasTooMany bool
}

// A codec is the protobuf codec, extended to frames and bulk requests.
type codec struct {
	encoding.CodecV2
	maxEntries int
}

func newCodec(maxEntries int) codec { return codec{encoding.GetCodecV2(proto.Name), maxEntries} }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if f, ok := v.(*frame); ok {
		return mem.BufferSlice{mem.SliceBuffer(*f)}, nil
	}
	return c.CodecV2.Marshal(v)
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	switch v := v.(type) {
	case *frame:
		*v = data.Materialize()
		return nil
	case *bulkRequest:
		whole := data.MaterializeToBuffer(mem.DefaultBufferPool())
		defer whole.Free()
		data = mem.BufferSlice{whole}
		if data.Len() > 2*c.maxEntries {
			if entries, rest := splitEntries(whole.ReadOnlyData()); entries > c.maxEntries {
				v.hasTooMany, data = true, mem.BufferSlice{mem.SliceBuffer(rest)}
			}
		}
		return c.CodecV2.Unmarshal(data, &v.BulkPublishRequest)
	}
	return c.CodecV2.Unmarshal(data, v)
}

// splitEntries counts the entries of an encoded bulk request, and returns its
// other fields. It stops where the request is malformed.
func splitEntries(request []byte) (entries int, rest []byte) {
	const entriesField = 3
	for {
		switch field, _, size := protowire.ConsumeField(request); {
		case size < 0:
			return entries, rest
		case field == entriesField:
			entries, request = entries+1, request[size:]
		default:
			rest, request = append(rest, request[:size]...), request[size:]
		}
	}
}
