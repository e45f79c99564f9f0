package admin

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// maxFound is upstream's bound on the messages that one query returns.
const maxFound = 64

// handleInID reads the handle that ends an offset message id, and also the unique key that a message
// from another door is given.
func handleInID(id string) (broker.Handle, bool) {
	const handleDigits, withIPv4, withIPv6 = 16, 32, 56
	if len(id) != withIPv4 && len(id) != withIPv6 {
		return 0, false
	}
	handle, err := strconv.ParseUint(id[len(id)-handleDigits:], 16, 63)
	return broker.Handle(handle), err == nil
}

func (s *Server) appendRecord(dst []byte, t *broker.Topic, r *broker.Record, h broker.Handle, storeHost netip.AddrPort) ([]byte, error) {
	m, err := model.Stored(t.Name(), r, h, storeHost, s.model.BrokerProperties())
	if err != nil {
		return dst, err
	}
	return m.Append(dst), nil
}

// view returns a message in the stored layout, whether it is in a queue or still held.
func (s *Server) view(h broker.Handle, storeHost netip.AddrPort) (message []byte, encodeErr error) {
	visit := func(t *broker.Topic, r *broker.Record) { message, encodeErr = s.appendRecord(nil, t, r, h, storeHost) }
	err := s.model.View(h, visit)
	if errors.Is(err, broker.ErrNoMessage) {
		err = s.model.ViewHeld(h, func(t *broker.Topic, held *broker.Held) { visit(t, &held.Record) })
	}
	if errors.Is(err, broker.ErrNoMessage) {
		err = model.Refuse(remoting.SystemError, "no message has that offset id: a delayed or transactional one gets a new id on delivery, so query by its unique key")
	}
	return message, errors.Join(err, encodeErr)
}

func (s *Server) viewByID(_ context.Context, r *request) (remoting.Packet, error) {
	handle := broker.Handle(r.args.Int64("offset"))
	if err := r.err(); err != nil {
		return remoting.Packet{}, err
	}
	message, err := s.view(handle, r.storeHost)
	return remoting.Packet{Body: message}, err
}

func (s *Server) queryByKey(_ context.Context, r *request) (remoting.Packet, error) {
	key, limit := r.required("key"), int(min(max(r.args.Int32("maxNum"), 1), maxFound))
	from, through := nanos(r.args.Int64("beginTimestamp")), nanos(r.args.Int64("endTimestamp"))+int64(time.Millisecond)-1
	if r.isSet("_UNIQUE_KEY_QUERY") {
		limit = maxFound
	}
	t, err := s.topic(r)
	if err == nil && !s.isMaster() {
		err = model.Refuse(remoting.QueryNotFound, "keys are looked up by the master, at %s", s.model.Layout().Master.Address)
	}
	var found []broker.Seq
	if err == nil && t.Stored != nil {
		found, err = t.Stored.FindKey([]byte(key), from, through, limit)
		found = append(found, s.withMadeUpKey(&t, key)...)
	}
	if err != nil {
		return remoting.Packet{}, err
	}
	body, err := s.newestThatFit(t.Stored, found, r.storeHost)
	if err == nil && len(body) == 0 {
		err = model.Refuse(remoting.QueryNotFound, "no message in %s has the key %.255q within those times", t.Name, key)
	}
	// Keys are indexed as their messages are stored.
	return remoting.Packet{Body: body, Fields: map[string]string{
		"indexLastUpdateTimestamp": strconv.FormatInt(time.Now().UnixMilli(), 10), "indexLastUpdatePhyoffset": "0",
	}}, err
}

// withMadeUpKey finds a message that came with no unique key, by the one that consumers are shown. That
// is in no index. Its time is not checked, since tools guess one from the layout of a Java client's key.
func (s *Server) withMadeUpKey(t *model.Topic, key string) (found []broker.Seq) {
	if handle, ok := handleInID(key); ok {
		// Any other key of that length names no message, or one that fails the comparison.
		_ = s.model.View(handle, func(in *broker.Topic, r *broker.Record) {
			if in == t.Stored && string(remoting.AppendUniqueKey(nil, r.Time, int64(handle))) == key {
				found = append(found, r.Seq)
			}
		})
	}
	return found
}

// newestThatFit returns as many of the messages as a frame holds, newest first.
func (s *Server) newestThatFit(t *broker.Topic, seqs []broker.Seq, storeHost netip.AddrPort) (body []byte, _ error) {
	slices.Sort(seqs)
	for _, seq := range slices.Backward(slices.Compact(seqs)) {
		longer, handle := body, t.Handle(seq)
		var encodeErr error
		err := t.Get(seq, func(r *broker.Record) { longer, encodeErr = s.appendRecord(body, t, r, handle, storeHost) })
		if err = errors.Join(err, encodeErr); err != nil && !errors.Is(err, broker.ErrNoMessage) {
			return nil, err
		}
		if len(longer) > remoting.MaxPacketBodyBytes {
			break
		}
		body = longer
	}
	return body, nil
}
