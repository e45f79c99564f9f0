//go:build interop

package differential

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"example.com/tribus/internal/subject"
)

// This file holds every exception to "the same answers". Each is marked
// "upstream" if nats-server is at odds with itself, or "by design" if Tribus means
// to differ. Those that users can see are in docs/jetstream.md and docs/consumers.md.
//
// An excuse lets named fields differ. Where the servers would go on in different
// states, the operation is avoided instead.

// An event in a consumer's past may be the ground for an exception.
type event int

const (
	lostPending event = iota // A message was removed while it awaited an ack.
	usedUp                   // A message used up max_deliver.
	hinted                   // A delivery was answered with a nak, with progress, or once too often.
	recovered                // The server restarted, and the consumer has not been updated since.
)

var excuses = []func(*run, difference) bool{
	deletedZero, firstOfUnused, pendingWithoutHeaders, whichFault,
	infoFromRecovery, positionInGap, redeliveredForEver, floorAfterLoss, floorAfterRedelivery, lastActive,
}

func (r *run) excused(d difference) bool {
	return slices.ContainsFunc(excuses, func(excuse func(*run, difference) bool) bool { return excuse(r, d) })
}

// deletedZero (upstream): with deleted_details, a file stream that was never written to lists sequence 0 as deleted.
func deletedZero(_ *run, d difference) bool {
	return d.is("state/deleted", "state/num_deleted") && d.want[d.sibling("deleted")] == "[0]"
}

// firstOfUnused (upstream): such a stream has first_seq 0, but 1 after a purge or if it is configured so.
func firstOfUnused(_ *run, d difference) bool {
	return d.is("state/first_seq") && d.want[d.sibling("last_seq")] == "0" && d.want[d.path] == "1" && d.got[d.path] == "0"
}

// pendingWithoutHeaders (upstream): the end of a direct batch with no_hdr counts the messages just sent as pending.
func pendingWithoutHeaders(_ *run, d difference) bool {
	const end = "204 EOB"
	return strings.Contains(d.request.body, `"no_hdr":true`) && strings.Contains(d.want[d.path], end) && strings.Contains(d.got[d.path], end)
}

// whichFault (by design): neither server stores a publish with two faults. Tribus
// names the one in its headers before any that depends on what the stream holds.
// In a batch, nats-server has another order again.
func whichFault(r *run, d difference) bool {
	const code = "0/body/error/err_code"
	if strings.HasPrefix(d.request.subject, "$JS.") || d.got[code] == "" {
		return false
	}
	if r.directivesInBatch > 1 || r.directivesInBatch == 1 && d.want[code] == "10077" {
		return d.want[code] != ""
	}
	byContent := d.want[code] == "10070" || d.want[code] == "10071" || d.want["0/body/duplicate"] == "true"
	return byContent && slices.Contains([]string{"10111", "10165", "10169"}, d.got[code])
}

// infoFromRecovery (upstream): a consumer's first update after a restart is
// answered with the info that it had at the restart, old config included.
func infoFromRecovery(r *run, d difference) bool {
	c := r.consumerAt(d)
	return c != nil && c.history[recovered] && strings.Contains(d.request.subject, ".CREATE.") && d.got["0/body/name"] != ""
}

// positionInGap (upstream): where a consumer stands among messages that are gone,
// or are not for it, depends on how they were removed and on the kind of store.
func positionInGap(r *run, d difference) bool {
	if !d.is("delivered/stream_seq", "ack_floor/stream_seq") {
		return false
	}
	info := path.Dir(path.Dir(d.path))
	s := r.stream(d.text(info + "/stream_name"))
	config := object{}
	for _, name := range []string{"filter_subject", "filter_subjects"} {
		config[name] = json.RawMessage(cmp.Or(d.want[info+"/config/"+name], "null"))
	}
	want, _ := strconv.ParseUint(d.want[d.path], 10, 64)
	got, _ := strconv.ParseUint(d.got[d.path], 10, 64)
	for seq := min(want, got) + 1; seq <= max(want, got); seq++ {
		if s.holds(seq) && selects(config, s.subjects[seq]) {
			return false
		}
	}
	return true
}

// redeliveredForEver (by design): nats-server goes on counting a message that has used up max_deliver as redelivered,
// and shows none at all while max_deliver is 1.
func redeliveredForEver(r *run, d difference) bool {
	c := r.consumerAt(d)
	return c != nil && d.is("num_redelivered") && (c.history[usedUp] || d.want[d.sibling("config/max_deliver")] == "1")
}

// floorAfterLoss (upstream): when a pending message ends without an ack, nats-server's
// ack floor may stay behind it, or jump over messages that are still pending.
func floorAfterLoss(r *run, d difference) bool {
	c := r.consumerAt(d)
	return c != nil && (c.history[usedUp] || c.history[lostPending]) && strings.Contains(d.path, "/ack_floor/")
}

// floorAfterRedelivery (upstream): with cumulative acks the floor's consumer_seq leaves out
// the redeliveries of acknowledged messages, which it counts under explicit acks.
func floorAfterRedelivery(r *run, d difference) bool {
	c := r.consumerAt(d)
	return c != nil && c.history[hinted] && c.Config["ack_policy"] == "all" && d.is("ack_floor/consumer_seq")
}

// lastActive (by design): an answer that ends nothing sets the ack floor's last_active, where nats-server sets the delivery's.
func lastActive(r *run, d difference) bool {
	c := r.consumerAt(d)
	return c != nil && c.history[hinted] && d.is("last_active")
}

// endOfHeldPull (by design): a no_wait pull that max_ack_pending holds up ends at
// once in Tribus, if there is nothing that it could get later.
func endOfHeldPull(c *consumer) []message {
	if c.Pending > 0 || *upstream {
		return nil
	}
	return []message{{subject: pullInbox, header: "NATS/1.0 404 No Messages\r\n\r\n"}}
}

// avoidsVerdict keeps the order of redeliveries out of the comparison (by design):
// Tribus goes by sequence, and nats-server by the order of the naks. Progress on a
// message that is due takes the nak back in Tribus alone.
//
// usedUpInterest (by design): a message that a consumer gave up on leaves an interest stream once the others ack it.
func avoidsVerdict(s *stream, c *consumer, d delivery, verdict string) bool {
	if verdict == "-NAK" && c.isLastAttempt(d) && s.Config["retention"] == "interest" {
		return true
	}
	if verdict == "-NAK" && len(c.due) > 0 {
		return d.seq < slices.Max(slices.Collect(maps.Keys(c.due))) || c.isLastAttempt(d)
	}
	return verdict == "+WPI" && c.due[d.seq]
}

// avoidsMaxBytes does the same: a redelivery that does not fit goes to the back of nats-server's queue.
func avoidsMaxBytes(c *consumer) bool { return len(c.due) > 1 }

// gaveUp (by design): Tribus gives up on a message at its last nak, and nats-server at the next pull.
func (r *run) gaveUp(s *stream, c *consumer) {
	c.history[usedUp] = true
	r.fetch(s, c, 1, 0)
}

func avoidsConsumerConfig(s *stream, old *consumer, c object) bool {
	// startAhead (upstream): an interest stream keeps messages below a consumer's start, which nobody will ack.
	if start, _ := c["opt_start_seq"].(uint64); s.Config["retention"] == "interest" && start > s.State.Last+1 {
		return true
	}
	// staleRetention (upstream): in a stream that was switched to interest, deliveries without acks remove nothing.
	if s.becameInterest && c["ack_policy"] == "none" {
		return true
	}
	// lastOfAll (upstream): under the filter ">", and no other, "last" may be a message that is gone.
	if c["deliver_policy"] == "last" && slices.Contains(filterOf(c), ">") && !s.holds(s.State.Last) {
		return true
	}
	if old == nil {
		return false
	}
	// filterRemoved (upstream): a consumer whose filter is taken off hears of no new
	// messages, and may overlap the others of a work queue.
	if len(filterOf(old.Config)) > 0 && len(filterOf(c)) == 0 {
		return true
	}
	// As in gaveUp, a new max_deliver would end messages that are due at different times.
	if len(old.due) > 0 && fmt.Sprint(c["max_deliver"]) != fmt.Sprint(old.Config["max_deliver"]) {
		return true
	}
	// narrowerFilter (upstream): a pending message that the filter no longer selects stays pending once it is removed.
	for seq := range old.open {
		if !selects(c, s.subjects[seq]) {
			return true
		}
	}
	// widerFilter (by design): Tribus goes back for what the old filter passed over since the last delivery.
	for seq, name := range s.subjects {
		if seq > old.highest && s.holds(seq) && selects(c, name) && !selects(old.Config, name) {
			return true
		}
	}
	return false
}

func avoidsStreamUpdate(s *stream, c object) bool {
	// startAhead, staleRetention and usedUpInterest, as above.
	return c["retention"] == "interest" && s.Config["retention"] == "limits" && slices.ContainsFunc(s.sortedConsumers(), func(other *consumer) bool {
		return uint64(other.setting("opt_start_seq")) > s.State.Last+1 || other.Config["ack_policy"] == "none" || other.history[usedUp]
	})
}

// avoidsUpTo (upstream): multi_last finds nothing in a file stream if up_to_seq is past the end.
func avoidsUpTo(s *stream, seq uint64) bool {
	return s.Config["storage"] == "file" && seq > s.State.Last
}

// avoidsRollup (upstream): nats-server trims a full stream before the rollup makes room, and so drops a message too many.
func avoidsRollup(s *stream) bool {
	maxMessages, _ := s.Config["max_msgs"].(float64)
	maxBytes, _ := s.Config["max_bytes"].(float64)
	return s.Config["discard"] == "old" && (maxMessages > 0 && s.State.Messages+maxBatch > int(maxMessages) || maxBytes > 0)
}

// finishLastPerSubject (upstream) reads and deletes such a consumer as soon as it is made.
// In nats-server it miscounts and stalls after a removal, an update, a restart or a pull that is too small.
func (r *run) finishLastPerSubject(s *stream, name string) {
	if r.settle(s); s.consumers[name].Config["deliver_policy"] == "last_per_subject" {
		r.fetch(s, s.consumers[name], oneOf(r, 1, 2), 0)
		r.fetch(s, s.consumers[name], 10, 0)
		r.ask(api(nil, "CONSUMER.DELETE", s.name, name))
	}
}

// prepareForPurge (upstream) comes before a purge or a rollup. Any purge makes nats-server
// forget which messages are due, and a filtered one leaves what it removes pending.
func (r *run) prepareForPurge(s *stream, filter string) {
	for _, c := range s.sortedConsumers() {
		r.fetchDue(s, c)
		for _, seq := range slices.Sorted(maps.Keys(c.open)) {
			if d, open := c.open[seq]; open && filter != "" && subject.Matches(filter, []byte(s.subjects[seq])) {
				r.answer(s, c, d, "+ACK")
			}
		}
	}
	r.settle(s)
}

// prepareForRemoval (upstream) comes before a message may go from the middle. Under
// cumulative acks, nats-server takes that for an ack of all pending messages before it.
func (r *run) prepareForRemoval(s *stream) {
	for _, c := range s.sortedConsumers() {
		if seqs := slices.Sorted(maps.Keys(c.open)); c.Config["ack_policy"] == "all" && len(seqs) > 1 {
			r.answer(s, c, c.open[seqs[len(seqs)-2]], "+ACK")
			r.settle(s)
		}
	}
}

func (r *run) fetchDue(s *stream, c *consumer) {
	for len(c.due) > 0 {
		r.fetch(s, c, 1, 0)
	}
}

// avoidsBadTTL (upstream): an interest stream accepts an invalid Nats-TTL if no consumer wants the message.
func avoidsBadTTL(s *stream) bool { return s.Config["retention"] == "interest" }

// prepareForRestart steps round what nats-server forgets and Tribus keeps (by
// design): that a message is due after a nak, and the ids of messages that are gone.
func (r *run) prepareForRestart(s *stream) {
	for _, c := range s.sortedConsumers() {
		c.history[recovered] = true
		r.fetchDue(s, c)
	}
	for id, seq := range s.ids {
		s.forgotten[id] = s.forgotten[id] || !s.holds(seq)
	}
	if !s.holds(s.State.Last) {
		s.lastIDForgottenAt = s.State.Last
	}
}

// consumerAt returns the consumer in whose info a difference lies, or nil.
func (r *run) consumerAt(d difference) *consumer {
	for info := d.path; info != "."; info = path.Dir(info) {
		if stream := d.text(info + "/stream_name"); stream != "" {
			return r.stream(stream).consumers[d.text(info+"/name")]
		}
	}
	return nil
}
