package cluster

import (
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"example.com/tribus/internal/store/varint"
)

// A message of Raft's travels as protobuf without its entries, and then each entry's type, term, index
// and data. The receiver can so leave the data where it was read, which protobuf would copy.

func appendMessage(dst []byte, m *raftpb.Message) []byte {
	entries := m.Entries
	m.Entries = nil
	dst, _ = proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(varint.Append(dst, proto.Size(m)), m) // Any message can be encoded.
	m.Entries = entries
	for _, e := range entries {
		dst = varint.AppendBytes(varint.AppendAll(dst, uint64(e.GetType()), e.GetTerm(), e.GetIndex()), e.Data)
	}
	return dst
}

// readMessage keeps the body.
func readMessage(body []byte, m *raftpb.Message) error {
	in := varint.NewReader(body)
	if err := proto.Unmarshal(in.Bytes(), m); err != nil {
		return err
	}
	for in.More() {
		m.Entries = append(m.Entries, &raftpb.Entry{Type: new(raftpb.EntryType(in.Uint())), Term: new(in.Uint()), Index: new(in.Uint()), Data: in.Bytes()})
	}
	return in.Err()
}
