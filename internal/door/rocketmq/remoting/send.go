package remoting

// Send is a request to store messages, in any of its forms.
type Send struct {
	ProducerGroup  []byte
	Topic          []byte
	DefaultQueues  int32 // for a topic that the send creates
	QueueID        int32 // negative for any queue
	SysFlag        int32
	BornMillis     int64
	Flag           int32
	Properties     []byte
	ReconsumeTimes int32
	// MaxReconsumeTimes is negative if the request has none.
	MaxReconsumeTimes int32
	Batch             bool // Body is a run of batch items
	Body              []byte
}

type sendFieldNames struct {
	producerGroup, topic, defaultQueues, queueID, sysFlag, bornMillis, flag, properties, reconsumeTimes, maxReconsumeTimes, batch string
}

var (
	longSendFields = sendFieldNames{
		"producerGroup", "topic", "defaultTopicQueueNums", "queueId", "sysFlag", "bornTimestamp", "flag", "properties", "reconsumeTimes", "maxReconsumeTimes", "batch",
	}
	shortSendFields = sendFieldNames{"a", "b", "d", "e", "f", "g", "h", "i", "j", "l", "m"}
)

// Send reads c as a request to send a message, a batch or a reply.
// The result points into the same bytes as c.
func (c *Command) Send() (Send, error) {
	names := &shortSendFields
	if c.Code == SendMessage || c.Code == SendReplyMessage {
		names = &longSendFields
	}
	args := c.Args()
	send := Send{
		ProducerGroup:     c.Field(names.producerGroup),
		Topic:             args.Bytes(names.topic),
		DefaultQueues:     args.OptionalInt32(names.defaultQueues),
		QueueID:           args.Int32(names.queueID),
		SysFlag:           args.OptionalInt32(names.sysFlag),
		BornMillis:        args.OptionalInt64(names.bornMillis),
		Flag:              args.OptionalInt32(names.flag),
		Properties:        c.Field(names.properties),
		ReconsumeTimes:    args.OptionalInt32(names.reconsumeTimes),
		MaxReconsumeTimes: args.Int32Or(names.maxReconsumeTimes, -1),
		Batch:             c.Code == SendBatchMessage || string(c.Field(names.batch)) == "true",
		Body:              c.Body,
	}
	return send, args.Err()
}

// EachMessage calls fn for the send's one message, or for each of a batch, and
// stops at the first error.
func (s *Send) EachMessage(fn func(BatchItem) error) error {
	if !s.Batch {
		return fn(BatchItem{Flag: s.Flag, Properties: s.Properties, Body: s.Body})
	}
	for rest := s.Body; len(rest) > 0; {
		item, after, err := CutBatchItem(rest)
		if err != nil {
			return err
		}
		if err := fn(item); err != nil {
			return err
		}
		rest = after
	}
	return nil
}
