package remote

import (
	"errors"
	"fmt"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
	"example.com/tribus/internal/store/varint"
)

// A kind says what a frame is. The values are on the wire.
type kind uint8

const (
	kindHeartbeat kind = iota

	// From the client. A consumer goes by the id of its subscribe request.
	kindPublish     // destination, needs, count, messages; with none, it only binds
	kindSubscribe   // destination, group, needs, concurrency, ordered
	kindUnsubscribe // none
	kindVerdict     // under the id of a delivery: outcome, delay

	// From the server.
	kindResult   // under the id of a request: count, errors; none if all went well
	kindDelivery // consumer, destination, message id, time, attempt, message
	kindEnded    // under the id of a consumer, whose verdicts are now settled

	// From the client, for transactions. One goes by the id of its prepare request.
	kindAnswer  // as kindSubscribe, for a consumer of the questions put to a producer group
	kindPrepare // destination, group, message
	kindDecide  // transaction, verdict

	// From a server that is one node of a cluster.
	kindNodes // the cluster's id, count, the other nodes' addresses
)

// noAnswer is the id of a request whose result nobody waits for.
const noAnswer = 0

const (
	// maxFrameBytes leaves room around the broker's largest message.
	maxFrameBytes   = 66 << 20
	maxMessageBytes = 65 << 20
	maxNameBytes    = 64 << 10
	maxHeaders      = 1 << 16
	// A longer list of messages goes on in another request.
	maxRequestMessages = 4096
	maxRequestBytes    = 4 << 20
	maxErrorBytes      = 1024
	// A header takes far more memory than wire, so a frame's are bounded together too.
	headerBytes     = 8
	maxFrameHeaders = maxRequestBytes / headerBytes
)

var errProtocol = errors.New("protocol violation")

// A frame's fields are the reader's to keep.
type frame struct {
	kind   kind
	id     uint64
	size   int
	fields varint.Reader
	// headers counts those that have been read.
	headers int
}

func parseFrame(data []byte) (frame, error) {
	if len(data) == 0 {
		return frame{}, fmt.Errorf("%w: an empty frame", errProtocol)
	}
	f := frame{kind: kind(data[0]), size: len(data), fields: *varint.NewReader(data[1:])}
	if f.id = f.fields.Uint(); f.fields.Err() != nil {
		return f, f.malformed()
	}
	return f, nil
}

func (f *frame) malformed() error {
	return fmt.Errorf("%w: a malformed or unexpected frame of kind %d", errProtocol, f.kind)
}

// end reports whether the fields that were read are the fields that were sent.
func (f *frame) end() error {
	if f.fields.Err() != nil || f.fields.More() {
		return f.malformed()
	}
	return nil
}

func (f *frame) text() string { return string(f.fields.Bytes()) }

func (f *frame) count(limit int) int {
	n := f.fields.Count()
	if n > limit {
		f.fields.Fail()
		return 0
	}
	return n
}

func appendTime(dst []byte, t time.Time) []byte {
	if dst = varint.AppendBool(dst, !t.IsZero()); t.IsZero() {
		return dst
	}
	return varint.Append(varint.Append(dst, t.Unix()), t.Nanosecond())
}

func (f *frame) time() time.Time {
	if !f.fields.Bool() {
		return time.Time{}
	}
	return time.Unix(f.fields.Int(), f.fields.Int())
}

// messageBytes is at least what appendMessage adds.
func messageBytes(m *binder.Message) int {
	size := 64 + len(m.Key) + len(m.ContentType) + len(m.Body)
	for _, h := range m.Headers {
		size += headerBytes + len(h.Name) + len(h.Value)
	}
	return size
}

func fitsFrame(m *binder.Message) bool {
	return len(m.Headers) <= maxHeaders && messageBytes(m) <= maxMessageBytes
}

func appendMessage(dst []byte, m *binder.Message) []byte {
	dst = varint.AppendBytes(varint.AppendBytes(dst, m.Key), m.ContentType)
	dst = varint.Append(appendTime(appendTime(dst, m.Expires), m.NotBefore), len(m.Headers))
	for _, h := range m.Headers {
		dst = varint.AppendBytes(varint.AppendBytes(dst, h.Name), h.Value)
	}
	return varint.AppendBytes(dst, m.Body)
}

func (f *frame) message() binder.Message {
	m := binder.Message{Key: f.text(), ContentType: f.text(), Expires: f.time(), NotBefore: f.time()}
	if n := f.count(min(maxHeaders, maxFrameHeaders-f.headers)); n > 0 {
		f.headers += n
		m.Headers = make([]binder.Header, n)
		for i := range m.Headers {
			m.Headers[i] = binder.Header{Name: f.text(), Value: f.text()}
		}
	}
	if body := f.fields.Bytes(); len(body) > 0 {
		m.Body = body
	}
	return m
}

type publishRequest struct {
	config   binder.ProducerConfig
	messages []binder.Message
}

func (r publishRequest) append(dst []byte) []byte {
	dst = varint.AppendAll(varint.AppendBytes(dst, r.config.Destination), uint64(r.config.Needs), uint64(len(r.messages)))
	for i := range r.messages {
		dst = appendMessage(dst, &r.messages[i])
	}
	return dst
}

func (f *frame) publishRequest() (publishRequest, error) {
	r := publishRequest{config: binder.ProducerConfig{Destination: f.text(), Needs: binder.Capabilities(f.fields.Uint())}}
	r.messages = make([]binder.Message, f.count(maxRequestMessages))
	for i := range r.messages {
		r.messages[i] = f.message()
	}
	return r, f.end()
}

type prepareRequest struct {
	config  binder.TransactionConfig
	message binder.Message
}

func (r prepareRequest) append(dst []byte) []byte {
	return appendMessage(varint.AppendBytes(varint.AppendBytes(dst, r.config.Destination), r.config.Group), &r.message)
}

func (f *frame) prepareRequest() (prepareRequest, error) {
	r := prepareRequest{binder.TransactionConfig{Destination: f.text(), Group: f.text()}, f.message()}
	return r, f.end()
}

// A decision is the verdict of a client's local transaction.
type decision struct {
	transaction uint64
	verdict     binder.Verdict
}

func (d decision) append(dst []byte) []byte {
	return varint.AppendAll(dst, d.transaction, uint64(d.verdict))
}

func (f *frame) decision() (decision, error) {
	transaction, verdict := f.fields.Uint(), f.fields.Uint()
	if verdict > uint64(binder.Rollback) {
		f.fields.Fail()
	}
	return decision{transaction, binder.Verdict(verdict)}, f.end()
}

// appendSubscription leaves out the backoff, since each verdict brings its delay.
func appendSubscription(dst []byte, c binder.ConsumerConfig) []byte {
	dst = varint.AppendBytes(varint.AppendBytes(dst, c.Destination), c.Group)
	return varint.AppendBool(varint.AppendAll(dst, uint64(c.Needs), uint64(running.Concurrency(c))), c.Ordered)
}

func (f *frame) subscription() (binder.ConsumerConfig, error) {
	c := binder.ConsumerConfig{
		Destination: f.text(), Group: f.text(), Needs: binder.Capabilities(f.fields.Uint()),
		Concurrency: int(f.fields.Int()), Ordered: f.fields.Bool(),
	}
	return c, f.end()
}

func appendDelivery(dst []byte, consumer uint64, d *binder.Delivery) []byte {
	dst = varint.AppendBytes(varint.AppendBytes(varint.Append(dst, consumer), d.Destination), d.ID)
	return appendMessage(varint.Append(appendTime(dst, d.Time), d.Attempt), &d.Message)
}

func (f *frame) delivery() (consumer uint64, d binder.Delivery, err error) {
	consumer = f.fields.Uint()
	d = binder.Delivery{Destination: f.text(), ID: f.text(), Time: f.time(), Attempt: int(f.fields.Int()), Message: f.message()}
	return consumer, d, f.end()
}

// A verdict is what a client's handler made of a delivery.
type verdict struct {
	outcome outcome
	delay   time.Duration
}

// outcome values are on the wire.
type outcome uint64

const (
	acknowledged outcome = iota
	failed
	handedBack
)

func (v verdict) append(dst []byte) []byte {
	return varint.AppendAll(dst, uint64(v.outcome), uint64(v.delay))
}

func (f *frame) verdict() (verdict, error) {
	v := verdict{outcome(f.fields.Uint()), time.Duration(f.fields.Int())}
	if v.outcome > handedBack {
		f.fields.Fail()
	}
	return v, f.end()
}

// err returns what the server's handler returns.
func (v verdict) err() error {
	switch v.outcome {
	case acknowledged:
		return nil
	case handedBack:
		return binder.ErrHandedBack
	default:
		return binder.RetryAfter(v.delay, nil)
	}
}

// A refusal is an error from the server's binder.
type refusal struct {
	text        string
	unsupported bool
}

func (r *refusal) Error() string { return r.text }

func (r *refusal) Is(target error) bool { return r.unsupported && target == errors.ErrUnsupported }

func clip(reason string) string { return reason[:min(len(reason), maxErrorBytes)] }

func appendResult(dst []byte, errs []error) []byte {
	dst = varint.Append(dst, len(errs))
	for _, err := range errs {
		if dst = varint.AppendBool(dst, err != nil); err != nil {
			dst = varint.AppendBool(varint.AppendBytes(dst, clip(err.Error())), errors.Is(err, errors.ErrUnsupported))
		}
	}
	return dst
}

func (f *frame) result() (running.Outcomes, error) {
	var errs running.Outcomes
	count := f.count(maxRequestMessages)
	for i := range count {
		if f.fields.Bool() {
			errs.Set(i, count, &refusal{clip(f.text()), f.fields.Bool()})
		}
	}
	return errs, f.end()
}
