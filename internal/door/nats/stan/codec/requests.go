package codec

// ConnectRequest registers a client.
type ConnectRequest struct {
	ClientID, HeartbeatInbox string
	// ConnID tells apart the successive holders of a ClientID. Clients of protocol 0 have none.
	ConnID                             []byte
	Protocol, PingInterval, PingMaxOut int32
}

// Decode fills in the fields that data has.
func (r *ConnectRequest) Decode(data []byte) error {
	f := fields{rest: data}
	for f.next() {
		switch f.number {
		case 1:
			r.ClientID = f.string()
		case 2:
			r.HeartbeatInbox = f.string()
		case 3:
			r.Protocol = int32(f.uint())
		case 4:
			r.ConnID = f.bytes()
		case 5:
			r.PingInterval = int32(f.uint())
		case 6:
			r.PingMaxOut = int32(f.uint())
		}
	}
	return f.err
}

// PubMsg publishes a message to a channel.
type PubMsg struct {
	ClientID, GUID, Channel, Reply, Data, ConnID []byte
}

// Decode fills in the fields that data has.
func (r *PubMsg) Decode(data []byte) error {
	f := fields{rest: data}
	for f.next() {
		switch f.number {
		case 1:
			r.ClientID = f.bytes()
		case 2:
			r.GUID = f.bytes()
		case 3:
			r.Channel = f.bytes()
		case 4:
			r.Reply = f.bytes()
		case 5:
			r.Data = f.bytes()
		case 6:
			r.ConnID = f.bytes()
		}
	}
	return f.err
}

// StartPosition says where a new subscription begins.
type StartPosition int32

// The start positions, by their numbers on the wire.
const (
	NewOnly StartPosition = iota
	LastReceived
	TimeDeltaStart
	SequenceStart
	First
)

// SubscriptionRequest starts or resumes a subscription.
type SubscriptionRequest struct {
	ClientID, Channel, Queue, Inbox, Durable string
	MaxInFlight, AckWaitSeconds              int32

	Start         StartPosition
	StartSequence uint64
	// StartTimeDelta is in nanoseconds before now.
	StartTimeDelta int64
}

// Decode fills in the fields that data has.
func (r *SubscriptionRequest) Decode(data []byte) error {
	f := fields{rest: data}
	for f.next() {
		switch f.number {
		case 1:
			r.ClientID = f.string()
		case 2:
			r.Channel = f.string()
		case 3:
			r.Queue = f.string()
		case 4:
			r.Inbox = f.string()
		case 5:
			r.MaxInFlight = int32(f.uint())
		case 6:
			r.AckWaitSeconds = int32(f.uint())
		case 7:
			r.Durable = f.string()
		case 10:
			r.Start = StartPosition(f.uint())
		case 11:
			r.StartSequence = f.uint()
		case 12:
			r.StartTimeDelta = int64(f.uint())
		}
	}
	return f.err
}

// Ack acknowledges one delivered message.
type Ack struct {
	Channel  []byte
	Sequence uint64
}

// Decode fills in the fields that data has.
func (r *Ack) Decode(data []byte) error {
	f := fields{rest: data}
	for f.next() {
		switch f.number {
		case 1:
			r.Channel = f.bytes()
		case 2:
			r.Sequence = f.uint()
		}
	}
	return f.err
}

// UnsubscribeRequest ends a subscription. The subject that it is sent to says whether a durable is kept.
type UnsubscribeRequest struct {
	ClientID, Channel string
	// Inbox is the ack inbox, or the delivery inbox if the client gave up waiting to be told that.
	Inbox string
}

// Decode fills in the fields that data has.
func (r *UnsubscribeRequest) Decode(data []byte) error {
	f := fields{rest: data}
	for f.next() {
		switch f.number {
		case 1:
			r.ClientID = f.string()
		case 2:
			r.Channel = f.string()
		case 3:
			r.Inbox = f.string()
		}
	}
	return f.err
}

// DecodeCloseRequest returns the id of the client that is leaving.
func DecodeCloseRequest(data []byte) (clientID []byte, err error) { return decodeFirst(data) }

// DecodePing returns the ConnID that the client asks about.
func DecodePing(data []byte) (connID []byte, err error) { return decodeFirst(data) }

func decodeFirst(data []byte) (value []byte, err error) {
	f := fields{rest: data}
	for f.next() {
		if f.number == 1 {
			value = f.bytes()
		}
	}
	return value, f.err
}
