package router_test

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/tribus/internal/router"
	"example.com/tribus/internal/subject"
)

func dotted(tokens ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(tokens), 1, 3), func(t []string) string { return strings.Join(t, ".") })
}

func TestRoutingAgreesWithSubjectMatches(t *testing.T) {
	type subscription struct {
		pattern, queue  string
		received, limit int
	}
	rapid.Check(t, func(t *rapid.T) {
		r := router.New()
		c, p := newPeer(r), r.NewPublisher()
		model, lastSID, subj := map[string]*subscription{}, 0, "a"
		expire := func(sid string) {
			if s := model[sid]; s.limit >= 0 && s.received >= s.limit {
				delete(model, sid)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"subscribe": func(t *rapid.T) {
				lastSID++
				s := &subscription{limit: -1}
				s.pattern = dotted("a", "b", "*", ">").Filter(subject.ValidPattern).Draw(t, "pattern")
				s.queue = rapid.SampledFrom([]string{"", "q", "r"}).Draw(t, "queue")
				model[strconv.Itoa(lastSID)] = s
				c.subscribe(t, s.pattern, s.queue, strconv.Itoa(lastSID))
			},
			"unsubscribe": func(t *rapid.T) {
				sid, limit := strconv.Itoa(rapid.IntRange(0, lastSID).Draw(t, "sid")), rapid.IntRange(0, 3).Draw(t, "limit")
				c.Unsubscribe([]byte(sid), limit)
				if s := model[sid]; s != nil {
					s.limit = limit
					expire(sid)
				}
			},
			"change subject": func(t *rapid.T) { subj = dotted("a", "b", "c", "*", ">", "").Draw(t, "subject") },
			"": func(t *rapid.T) {
				// Each plain subscription is owed a copy, and so is each group.
				recipient := func(sid string) string {
					if s := model[sid]; s != nil && subject.Matches(s.pattern, []byte(subj)) {
						return cmp.Or(s.queue, sid)
					}
					return "nobody"
				}
				owed := map[string]bool{}
				for sid := range model {
					owed[recipient(sid)] = true
				}
				delete(owed, "nobody")
				if interest, taken := r.HasInterest([]byte(subj)), p.Publish(message(subj, "")); interest != taken || taken != (len(owed) > 0) {
					t.Fatalf("%q: interest %v and taken %v, with %v owed", subj, interest, taken, owed)
				}
				p.Flush()

				var sids, got []string
				for _, delivery := range c.take() {
					sid, _, _ := strings.Cut(delivery, ":")
					sids, got = append(sids, sid), append(got, recipient(sid))
				}
				if slices.Sort(got); !slices.Equal(got, slices.Sorted(maps.Keys(owed))) {
					t.Fatalf("%q went to %v, with %v owed", subj, got, owed)
				}
				for _, sid := range sids {
					model[sid].received++
					expire(sid)
				}
			},
		})
		if c.Close(); !r.IndexIsEmpty() {
			t.Fatal("the index keeps nodes that nobody needs")
		}
	})
}
