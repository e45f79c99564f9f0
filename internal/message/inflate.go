package message

import (
	"bytes"
	"fmt"
	"io"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// MaxPlainBytes bounds an inflated body. RocketMQ's clients refuse to send more than 4 MiB before
// compression unless told otherwise.
const MaxPlainBytes = 32 << 20

// Bits of RocketMQ's sysFlag.
const (
	sysFlagCompressed = 0x001
	sysFlagCodec      = 0x700
	codecLZ4          = 0x100
	codecZstandard    = 0x200
)

// Compressed reports whether PlainBody has work to do.
func (m *Message) Compressed() bool {
	return m.Dialect == RocketMQ && m.RocketMQAttributes().SysFlag&sysFlagCompressed != 0
}

// PlainBody returns the body as its publisher's application wrote it: m.Body itself, unless a
// RocketMQ client compressed it. On an error it returns m.Body too, which is all there is to deliver.
func (m *Message) PlainBody() ([]byte, error) {
	if !m.Compressed() {
		return m.Body, nil
	}
	plain, err := inflate(m.RocketMQAttributes().SysFlag&sysFlagCodec, m.Body)
	if err != nil {
		return m.Body, fmt.Errorf("inflate message body: %w", err)
	}
	return plain, nil
}

func inflate(codec int32, body []byte) ([]byte, error) {
	r, err := newInflater(codec, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	plain, err := io.ReadAll(io.LimitReader(r, MaxPlainBytes+1))
	if len(plain) > MaxPlainBytes {
		return nil, fmt.Errorf("it is larger than %d bytes", MaxPlainBytes)
	}
	return plain, err
}

func newInflater(codec int32, compressed io.Reader) (io.ReadCloser, error) {
	switch codec {
	case codecLZ4:
		return io.NopCloser(lz4.NewReader(compressed)), nil
	case codecZstandard:
		d, err := zstd.NewReader(compressed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxPlainBytes))
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	default:
		return zlib.NewReader(compressed)
	}
}
