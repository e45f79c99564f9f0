//go:build interop

package differential

import (
	"maps"
)

var consumerNames = []string{"a", "b", "c"}

// varyConsumer is varyStream for the settings that a consumer can change.
func (r *run) varyConsumer(s *stream, c object, scale int) {
	r.maybe(4*scale, c, "max_deliver", -1, 1, 2, 3)
	if c["ack_policy"] != "none" {
		r.maybe(4*scale, c, "max_ack_pending", -1, 1, 2, 5)
	}
	r.maybe(scale, c, "max_batch", 2, 5)
	r.maybe(scale, c, "max_bytes", 300)
	r.maybe(scale, c, "headers_only", true, false)
	r.maybe(scale, c, "description", "billing")
	r.maybe(scale, c, "metadata", object{"owner": "billing"})
	if r.chance(6 * scale) {
		delete(c, "filter_subject")
		delete(c, "filter_subjects")
		maps.Copy(c, oneOf(r, []object{
			{}, {"filter_subject": r.pattern(s)}, {"filter_subject": r.pattern(s)},
			{"filter_subjects": []string{r.pattern(s)}}, {"filter_subjects": []string{r.subject(s), r.pattern(s)}},
		}...))
	}
}

func (r *run) spoilConsumer(s *stream, c object) {
	maps.Copy(c, oneOf(r, []object{
		{"unknown": 1}, {"durable_name": "other"}, {"deliver_policy": "some"}, {"ack_policy": "some"}, {"ack_policy": "all"},
		{"deliver_policy": "by_start_sequence"}, {"deliver_policy": "by_start_time"}, {"deliver_policy": "last_per_subject"},
		{"opt_start_seq": 3}, {"opt_start_time": r.moment()}, {"ack_policy": "none", "max_ack_pending": 3},
		{"filter_subject": s.name + "..x"}, {"filter_subjects": []string{""}}, {"filter_subject": s.name + ".x", "filter_subjects": []string{s.name + ".y"}},
		{"max_waiting": -1}, {"max_waiting": 3}, {"max_batch": -1}, {"max_expires": 1}, {"max_deliver": -5}, {"max_ack_pending": -5}, {"ack_wait": -1, "pedantic": true},
		{"idle_heartbeat": long}, {"flow_control": true}, {"rate_limit_bps": 1000}, {"num_replicas": 3}, {"num_replicas": -1},
		{"max_deliver": 1, "backoff": []any{long, long}}, {"sample_freq": "often"},
	}...))
}

func (r *run) createConsumer(s *stream) {
	name := oneOf(r, consumerNames...)
	c := oneOf(r, object{"durable_name": name}, object{"durable_name": name}, object{"name": name, "inactive_threshold": long})
	c["ack_wait"], c["ack_policy"] = long, oneOf(r, "explicit", "explicit", "explicit", "all", "none")
	if s.Config["retention"] != "workqueue" || r.chance(20) {
		maps.Copy(c, oneOf(r, []object{
			{}, {"deliver_policy": "all"}, {"deliver_policy": "last"}, {"deliver_policy": "new"},
			{"deliver_policy": "by_start_sequence", "opt_start_seq": r.sequence(s)},
			{"deliver_policy": "by_start_time", "opt_start_time": r.moment()},
			{"deliver_policy": "last_per_subject", "filter_subject": r.pattern(s)},
		}...))
	}
	r.varyConsumer(s, c, 10)
	r.putConsumer(s, name, c, oneOf(r, "", "create", "create", "create", "update"))
}

func (r *run) updateConsumer(s *stream) {
	if old := r.anyConsumer(s); old != nil {
		c := maps.Clone(old.Config)
		r.varyConsumer(s, c, 5)
		r.putConsumer(s, old.Name, c, oneOf(r, "", "update", "update", "create"))
	}
}

func (r *run) putConsumer(s *stream, name string, c object, action string) {
	if r.chance(15) {
		r.spoilConsumer(s, c)
	}
	old := s.consumers[name]
	if old != nil && old.Config["durable_name"] == nil {
		c["inactive_threshold"] = long // The default is 5 s.
	}
	if avoidsConsumerConfig(s, old, c) {
		return
	}
	body := object{"stream_name": s.name, "config": c, "action": action}
	q := api(body, oneOf(r, "CONSUMER.CREATE", "CONSUMER.CREATE", "CONSUMER.DURABLE.CREATE"), s.name, name)
	if filter, ok := c["filter_subject"].(string); ok && r.chance(50) && filter != s.name+"..x" {
		q = api(body, "CONSUMER.CREATE", s.name, name, filter)
	}
	if !r.ask(q).decode(new(consumerInfo)) {
		return
	}
	if old != nil {
		old.history[recovered] = false
	} else {
		r.finishLastPerSubject(s, name)
	}
}

func (r *run) deleteConsumer(s *stream) {
	r.ask(api(nil, "CONSUMER.DELETE", s.name, oneOf(r, consumerNames...)))
}

func (r *run) describeConsumer(s *stream) {
	r.ask(oneOf(r,
		api(nil, "CONSUMER.INFO", s.name, oneOf(r, consumerNames...)),
		api(object{"offset": r.IntN(4)}, "CONSUMER", oneOf(r, "NAMES", "LIST"), s.name)))
}
