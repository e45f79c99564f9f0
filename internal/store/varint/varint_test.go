package varint

import (
	"bytes"
	"testing"
)

func FuzzRoundTrip(f *testing.F) {
	f.Add(int64(-1), true, []byte("text"))
	f.Add(int64(128), false, []byte{})
	f.Fuzz(func(t *testing.T, n int64, b bool, text []byte) {
		encoded := AppendBytes(AppendBool(Append(nil, n), b), text)
		r := NewReader(encoded)
		if r.Int() != n || r.Bool() != b || !bytes.Equal(r.Bytes(), text) || r.More() || r.Err() != nil {
			t.Errorf("%x does not read back", encoded)
		}
		for cut := range min(len(encoded), 64) {
			r := NewReader(encoded[:cut])
			if _, _, _ = r.Int(), r.Bool(), r.Bytes(); r.Err() == nil {
				t.Errorf("%x reads when cut to %d bytes", encoded, cut)
			}
		}
	})
}
