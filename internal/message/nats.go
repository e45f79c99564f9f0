package message

import "bytes"

const natsVersionLine = "NATS/1.0\r\n"

func eachNATSHeader(block []byte, yield func(name, value []byte) bool) {
	_, block, _ = bytes.Cut(block, []byte{'\n'})
	for len(block) > 0 {
		var line []byte
		line, block, _ = bytes.Cut(block, []byte{'\n'})
		name, value, ok := bytes.Cut(line, []byte{':'})
		if ok && len(name) > 0 && !yield(name, bytes.Trim(value, " \t\r")) {
			return
		}
	}
}

// AppendNATSHeader appends the message's headers as a NATS header block, or nothing if it has none.
func (m *Message) AppendNATSHeader(dst []byte) []byte {
	if m.Dialect == NATS {
		return append(dst, m.Header...)
	}
	start := len(dst)
	for name, value := range m.Headers() {
		if len(dst) == start {
			dst = append(dst, natsVersionLine...)
		}
		dst = AppendNATSLine(dst, name, value)
	}
	if len(dst) > start {
		dst = append(dst, "\r\n"...)
	}
	return dst
}

// AppendNATSLine appends one line of a NATS header block, escaped.
func AppendNATSLine(dst, name, value []byte) []byte {
	dst = AppendEscaped(dst, name, func(c byte) bool { return c <= ' ' || c == ':' || c >= 0x7F })
	dst = append(dst, ": "...)
	dst = AppendEscaped(dst, value, func(c byte) bool { return c < ' ' && c != '\t' || c == 0x7F })
	return append(dst, "\r\n"...)
}
