package rawnats

import "strconv"

// AppendHPub appends an HPUB frame. The header is a whole block, from its version
// line to its blank line.
func AppendHPub(dst, subject, reply, header, body []byte) []byte {
	dst = append(append(append(dst, "HPUB "...), subject...), ' ')
	dst = append(append(dst, reply...), ' ')
	dst = append(strconv.AppendInt(dst, int64(len(header)), 10), ' ')
	dst = append(strconv.AppendInt(dst, int64(len(header)+len(body)), 10), "\r\n"...)
	return append(append(append(dst, header...), body...), "\r\n"...)
}
