package remoting

import "io"

const (
	minReadBytes = 4 << 10
	// maxReadBytes is as far as the buffer grows for the sake of throughput.
	// It grows further only for one frame that is larger.
	maxReadBytes = 512 << 10
	// shrinkAfterReads is how many small reads in a row give the buffer back.
	shrinkAfterReads = 16
)

// Reader cuts a byte stream into frames. Its buffer follows the bytes that
// have arrived, never the size that a frame declares: it at most doubles, and
// only once it is full.
type Reader struct {
	src        io.Reader
	buf        []byte
	start, end int // buf[start:end] is read and not yet decoded
	smallReads int
	cmd        Command
}

// NewReader returns a Reader of src.
func NewReader(src io.Reader) *Reader { return &Reader{src: src} }

// Fill reads from the stream once. Call it when Next has returned nil. Frames
// may have arrived even if it returns an error.
func (r *Reader) Fill() error {
	unread := r.buf[r.start:r.end]
	if size := r.nextSize(unread); size != len(r.buf) {
		r.buf = make([]byte, size)
		r.cmd = Command{} // it would keep the old buffer alive
		copy(r.buf, unread)
	} else if r.start > 0 {
		copy(r.buf, unread)
	}
	n, err := r.src.Read(r.buf[len(unread):])
	r.start, r.end = 0, len(unread)+n
	if r.end < minReadBytes {
		r.smallReads++
	} else {
		r.smallReads = 0
	}
	return err
}

func (r *Reader) nextSize(unread []byte) int {
	frame, _ := frameBytes(unread) // Next has already refused a bad size
	limit := max(maxReadBytes, frame)
	switch {
	case len(r.buf) == 0, r.smallReads >= shrinkAfterReads:
		return minReadBytes
	case r.end == len(r.buf):
		return min(2*len(r.buf), limit)
	default:
		return min(len(r.buf), limit)
	}
}

// Next returns the next frame, or nil if no complete one has been read. The
// command is valid until the following call of Next or Fill.
func (r *Reader) Next() (*Command, error) {
	n, err := r.cmd.Decode(r.buf[r.start:r.end])
	if n == 0 {
		return nil, err
	}
	r.start += n
	return &r.cmd, nil
}
