//go:build interop

package differential

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// A run takes two servers through one seed's operations, in step.
//
// Operations are chosen from the seed and from state on which both servers have
// agreed, so a seed repeats. Every period in them is far longer than a run.
type run struct {
	*rand.Rand
	reference, candidate *peer
	settleTime           time.Duration

	streams map[string]*stream
	// moments each lie between two operations, on the clock that both servers read.
	moments []time.Time
	serial  int
	history []string
	// directivesInBatch counts the headers of the open batch that could refuse it.
	directivesInBatch int
}

// mismatch ends a run, as a panic that play recovers.
type mismatch string

func newRun(t *testing.T, seed uint64) *run {
	candidate := launchTribus
	if *upstream {
		candidate = launchUpstream
	}
	return &run{
		Rand: rand.New(rand.NewPCG(seed, 0)), reference: newPeer(t, launchUpstream), candidate: newPeer(t, candidate),
		settleTime: *settleTime, streams: map[string]*stream{},
	}
}

// operations each come with how often they are chosen.
var operations = []struct {
	weight int
	do     func(*run, *stream)
}{
	{2, (*run).createStream}, {5, (*run).updateStream}, {1, (*run).deleteStream}, {2, (*run).describeStream}, {2, (*run).listStreams},
	{60, (*run).publish}, {6, (*run).publishBatch},
	{4, (*run).purge}, {5, (*run).deleteMessage}, {6, (*run).getMessage}, {10, (*run).getDirect},
	{12, (*run).createConsumer}, {4, (*run).updateConsumer}, {2, (*run).deleteConsumer}, {3, (*run).describeConsumer},
	{30, (*run).pull}, {40, (*run).acknowledge},
}

// play returns the first difference, or "".
func (r *run) play(steps int) (difference mismatch) {
	defer func() {
		if failure := recover(); failure != nil {
			var ok bool
			if difference, ok = failure.(mismatch); !ok {
				panic(failure)
			}
		}
	}()
	var choices []func(*run, *stream)
	for _, o := range operations {
		for range o.weight {
			choices = append(choices, o.do)
		}
	}
	for step := 1; step <= steps; step++ {
		r.moments = append(r.moments, time.Now().UTC())
		s, do := r.stream(oneOf(r, streamNames...)), oneOf(r, choices...)
		if !s.exists && r.chance(70) {
			do = (*run).createStream
		}
		do(r, s)
		r.settle(s)
		if step%restartEvery == restartEvery*2/3 {
			r.restart()
		}
	}
	return ""
}

const restartEvery = 300

func (r *run) restart() {
	for _, name := range streamNames {
		r.prepareForRestart(r.stream(name))
	}
	r.history = append(r.history, "restart")
	r.reference.restart()
	r.candidate.restart()
	for _, name := range streamNames {
		r.settle(r.stream(name))
	}
}

func (r *run) exchange(q, forCandidate request) (reference, candidate []message) {
	r.reference.send(q, answerInbox)
	r.candidate.send(forCandidate, answerInbox)
	return r.reference.answers(q), r.candidate.answers(q)
}

// ask requires the same answers from both servers, at once, and returns the first.
func (r *run) ask(q request) message { return r.askEach(q, q) }

// askEach is ask for a request that each server must get in a form of its own.
func (r *run) askEach(q, forCandidate request) message {
	r.history = append(r.history, q.String())
	want, got := r.exchange(q, forCandidate)
	if text := r.compare(q, want, got); text != "" {
		panic(mismatch(text))
	}
	r.note(want[len(want)-1])
	return want[0]
}

// note adds the start of an answer to the history.
func (r *run) note(m message) {
	_, text, _ := strings.Cut(m.body, `_response",`)
	if text == "" {
		text = strings.Join(strings.Fields(m.reply+" "+m.header+m.body), " ")
	}
	r.history = append(r.history, fmt.Sprintf("    -> %.130s", text))
}

// compare describes the differences that are not known exceptions.
func (r *run) compare(q request, want, got []message) string {
	var text strings.Builder
	for _, d := range differences(q, want, got) {
		if !r.excused(d) {
			fmt.Fprintln(&text, d)
		}
	}
	if text.Len() > 0 {
		fmt.Fprintf(&text, "nats-server: %q\nTribus:      %q\n", want, got)
	}
	return text.String()
}

// await repeats a look at both servers until it has nothing to complain of.
func (r *run) await(look func() (complaint string)) {
	for start := time.Now(); ; {
		late := time.Since(start) > r.settleTime
		if complaint := look(); complaint == "" {
			return
		} else if late {
			panic(mismatch(complaint))
		}
	}
}

// settle waits until both servers show the same state of a stream and of its
// consumers. nats-server tells consumers of a change only after it has answered.
func (r *run) settle(s *stream) {
	r.await(func() string {
		return r.look(s) + r.compare(request{subject: "stray deliveries"}, r.reference.pulled, r.candidate.pulled)
	})
}

// look compares the state of a stream and of its consumers, and remembers nats-server's.
func (r *run) look(s *stream) string {
	info, list := api(object{"deleted_details": true, "subjects_filter": ">"}, "STREAM.INFO", s.name), api(nil, "CONSUMER.LIST", s.name)
	wantInfo, gotInfo := r.exchange(info, info)
	wantList, gotList := r.exchange(list, list)
	s.observe(wantInfo[0], wantList[0])
	return r.compare(info, wantInfo, gotInfo) + r.compare(list, wantList, gotList)
}

func (r *run) chance(percent int) bool { return r.IntN(100) < percent }

func oneOf[T any](r *run, choices ...T) T { return choices[r.IntN(len(choices))] }

// maybe sets a field to one of some values, percent times in a hundred.
func (r *run) maybe(percent int, o object, name string, values ...any) {
	if r.chance(percent) {
		o[name] = oneOf(r, values...)
	}
}

// moment returns a time before, during or after the run.
func (r *run) moment() time.Time {
	if r.chance(20) {
		return time.Date(oneOf(r, 2001, 2200), 1, 1, 0, 0, 0, 0, time.UTC)
	}
	return oneOf(r, r.moments[max(len(r.moments)-60, 0):]...)
}
