package codec

// Protocol is the version that added ConnID and pings, and the last.
const Protocol = 1

// ConnectResponse tells a client where to send its other requests, or holds only an Error.
type ConnectResponse struct {
	PubPrefix, SubRequests, UnsubRequests, SubCloseRequests, CloseRequests, PingRequests string

	Protocol, PingInterval, PingMaxOut int32
	Error                              string
}

// Append appends the encoded response.
func (r *ConnectResponse) Append(dst []byte) []byte {
	dst = appendText(dst, 1, r.PubPrefix)
	dst = appendText(dst, 2, r.SubRequests)
	dst = appendText(dst, 3, r.UnsubRequests)
	dst = appendText(dst, 4, r.CloseRequests)
	dst = appendText(dst, 5, r.Error)
	dst = appendText(dst, 6, r.SubCloseRequests)
	dst = appendText(dst, 7, r.PingRequests)
	dst = appendNumber(dst, 8, uint64(r.PingInterval))
	dst = appendNumber(dst, 9, uint64(r.PingMaxOut))
	return appendNumber(dst, 10, uint64(r.Protocol))
}

// AppendPubAck appends the answer to a PubMsg. An empty failure means that it was stored.
func AppendPubAck(dst, guid []byte, failure string) []byte {
	return appendText(appendText(dst, 1, guid), 2, failure)
}

// AppendSubscriptionResponse appends the answer to a SubscriptionRequest or an UnsubscribeRequest.
func AppendSubscriptionResponse(dst []byte, ackInbox, failure string) []byte {
	return appendText(appendText(dst, 2, ackInbox), 3, failure)
}

// AppendStatus appends the answer to a close request or a ping, which is empty on success.
func AppendStatus(dst []byte, failure string) []byte { return appendText(dst, 1, failure) }

// Msg is a delivery.
type Msg struct {
	Sequence    uint64
	Channel     string
	Reply, Data []byte
	// Timestamp is in Unix nanoseconds.
	Timestamp    int64
	Redeliveries uint32
}

// Append appends the encoded delivery.
func (m *Msg) Append(dst []byte) []byte {
	dst = appendNumber(dst, 1, m.Sequence)
	dst = appendText(dst, 2, m.Channel)
	dst = appendText(dst, 3, m.Reply)
	dst = appendText(dst, 4, m.Data)
	dst = appendNumber(dst, 5, uint64(m.Timestamp))
	dst = appendNumber(dst, 6, uint64(min(m.Redeliveries, 1)))
	return appendNumber(dst, 7, uint64(m.Redeliveries))
}
