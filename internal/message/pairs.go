package message

import "encoding/binary"

// AppendPair appends one header in the Pairs dialect, which can carry any bytes.
func AppendPair(dst []byte, name, value string) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(name))), name...)
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

func eachPair(pairs []byte, yield func(name, value []byte) bool) {
	for len(pairs) > 0 {
		name, rest, _ := cutCounted(pairs)
		value, rest, ok := cutCounted(rest)
		if !ok || len(name) > 0 && !yield(name, value) {
			return
		}
		pairs = rest
	}
}

func cutCounted(b []byte) (text, rest []byte, ok bool) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return nil, nil, false
	}
	return b[n:][:size], b[n:][size:], true
}
