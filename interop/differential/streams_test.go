//go:build interop

package differential

import (
	"maps"
	"time"
)

// long is a period that never ends during a run.
const long = time.Hour

// varyStream gives each setting a valid value, with a chance that scale multiplies.
func (r *run) varyStream(s *stream, c object, scale int) {
	r.maybe(4*scale, c, "retention", "limits", "interest", "workqueue")
	r.maybe(3*scale, c, "discard", "old", "new", "new")
	r.maybe(3*scale, c, "storage", "file", "memory")
	r.maybe(3*scale, c, "max_msgs", -1, 0, 1, 4, 10, 25)
	r.maybe(2*scale, c, "max_bytes", -1, 0, 100, 400, 1500)
	r.maybe(3*scale, c, "max_msgs_per_subject", -1, 1, 2, 4)
	r.maybe(scale, c, "max_msg_size", -1, 30, 90)
	r.maybe(scale, c, "max_consumers", -1, 1, 2)
	r.maybe(scale, c, "max_age", 0, 2*long)
	r.maybe(scale, c, "description", "", "orders")
	r.maybe(scale, c, "metadata", object{}, object{"owner": "billing"})
	r.maybe(scale, c, "compression", "none", "s2")
	r.maybe(scale, c, "subjects", []string{s.name + ".>"}, []string{s.name + ".*", s.name + ".y.>"})
	for _, name := range []string{"allow_direct", "allow_rollup_hdrs", "allow_atomic"} {
		r.maybe(8*scale, c, name, true, true, true, true, false)
	}
	for _, name := range []string{"deny_delete", "deny_purge", "allow_msg_ttl", "allow_msg_counter"} {
		r.maybe(scale, c, name, true, true, false)
	}
	if c["discard"] == "new" {
		r.maybe(3*scale, c, "discard_new_per_subject", true, false)
	}
}

func (r *run) spoilStream(s *stream, c object) {
	maps.Copy(c, oneOf(r, []object{
		{"name": "OTHER"}, {"name": ""}, {"unknown": 1}, {"retention": "forever"}, {"discard": "all"}, {"storage": "tape"},
		{"max_msgs": -5}, {"max_bytes": -5}, {"max_msgs_per_subject": -5}, {"max_msg_size": -5}, {"max_consumers": -5},
		{"max_age": -1}, {"max_age": 1000}, {"max_age": long / 2}, {"duplicate_window": -1}, {"duplicate_window": 1000},
		{"num_replicas": 3}, {"num_replicas": 7}, {"num_replicas": -1}, {"sealed": true}, {"mirror_direct": true},
		{"subjects": []string{"*.x"}}, {"subjects": []string{">"}}, {"subjects": []string{"$JS.API.x"}}, {"subjects": []string{s.name + "..x"}},
		{"subjects": []string{s.name + ".x", s.name + ".x"}}, {"subjects": []string{s.name + ".x", s.name + ".*"}}, {"subjects": []string{"A.x", "B.x"}},
		{"discard_new_per_subject": true}, {"deny_purge": true, "allow_rollup_hdrs": true}, {"pedantic": true, "max_msgs": -2},
	}...))
}

func (r *run) createStream(s *stream) {
	c := object{"name": s.name, "subjects": []string{s.name + ".>"}, "duplicate_window": long}
	r.varyStream(s, c, 10)
	r.maybe(10, c, "first_seq", 1, 7, 1000)
	if s.exists && r.chance(50) {
		c = maps.Clone(s.Config)
	}
	if r.chance(25) {
		r.spoilStream(s, c)
	}
	r.ask(api(c, "STREAM.CREATE", s.name))
}

func (r *run) updateStream(s *stream) {
	c := object{"name": s.name}
	maps.Copy(c, s.Config)
	r.varyStream(s, c, 3)
	if r.chance(20) {
		r.spoilStream(s, c)
	}
	if !avoidsStreamUpdate(s, c) {
		r.prepareForRemoval(s)
		r.ask(api(c, "STREAM.UPDATE", s.name))
	}
}

func (r *run) deleteStream(s *stream) { r.ask(api(nil, "STREAM.DELETE", s.name)) }

func (r *run) describeStream(s *stream) {
	q := object{}
	r.maybe(70, q, "subjects_filter", r.pattern(s))
	r.maybe(50, q, "deleted_details", true)
	r.maybe(30, q, "offset", 1, 2, 50)
	r.ask(api(q, "STREAM.INFO", s.name))
}

func (r *run) listStreams(s *stream) {
	q := object{}
	r.maybe(50, q, "subject", r.pattern(s))
	r.maybe(30, q, "offset", 1, 2, 50)
	r.ask(api(q, "STREAM", oneOf(r, "NAMES", "LIST")))
}

func (r *run) purge(s *stream) {
	q := object{}
	r.maybe(60, q, "filter", r.pattern(s))
	r.maybe(35, q, "seq", r.sequence(s))
	r.maybe(35, q, "keep", 1, 2, 5)
	if len(q) == 0 && r.chance(50) {
		q = nil
	}
	filter, _ := q["filter"].(string)
	r.prepareForPurge(s, filter)
	r.ask(api(q, "STREAM.PURGE", s.name))
}

func (r *run) deleteMessage(s *stream) {
	r.prepareForRemoval(s)
	r.ask(api(object{"seq": r.sequence(s), "no_erase": r.chance(70)}, "STREAM.MSG.DELETE", s.name))
}

// query asks for one message, now and then in ways that contradict each other.
func (r *run) query(s *stream) object {
	q := oneOf(r, []object{
		{"seq": r.sequence(s)}, {"last_by_subj": r.pattern(s)}, {"next_by_subj": r.pattern(s)}, {"start_time": r.moment()},
		{"seq": r.sequence(s), "next_by_subj": r.pattern(s)}, {"start_time": r.moment(), "next_by_subj": r.pattern(s)},
	}...)
	r.maybe(3, q, "seq", r.sequence(s))
	r.maybe(3, q, "last_by_subj", r.pattern(s))
	r.maybe(10, q, "no_hdr", true)
	return q
}

func (r *run) getMessage(s *stream) { r.ask(api(r.query(s), "STREAM.MSG.GET", s.name)) }

func (r *run) getDirect(s *stream) {
	if r.chance(10) {
		r.ask(api(nil, "DIRECT.GET", s.name, r.subject(s)))
		return
	}
	q := r.query(s)
	if r.chance(35) {
		q = object{"multi_last": []string{r.pattern(s), r.pattern(s)}[r.IntN(2):]}
		if seq := r.sequence(s); !avoidsUpTo(s, seq) {
			r.maybe(30, q, "up_to_seq", seq)
		}
		r.maybe(20, q, "up_to_time", r.moment())
		r.maybe(20, q, "seq", r.sequence(s))
	}
	if r.maybe(50, q, "batch", 1, 2, 3, 20); q["batch"] != nil {
		r.maybe(30, q, "max_bytes", 1, 50, 200)
	}
	get := api(q, "DIRECT.GET", s.name)
	get.endsWithStatus = q["batch"] != nil || q["multi_last"] != nil
	r.ask(get)
}
