package broker

import (
	"fmt"
	"slices"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/message"
)

// The workload's held messages start in the topic payments. Some move on to retries.
const paymentsTopic, retriesTopic = "payments", "retries"

// fate is where a held message may be, once every timer within the workload's span has run.
type fate struct {
	body   string
	places []string
}

const (
	stillHeld = "held"
	dropped   = "dropped"
)

// pending is a held message that the workload may yet decide on.
type pending struct {
	body string
	held Seq
	hold Hold
}

func (w *workload) promiseFate(body string, places ...string) {
	w.promise(func() { w.fates = append(w.fates, fate{body, places}) })
}

func (w *workload) soon() int64 { return after(now(), time.Duration(1+w.IntN(4000))*time.Millisecond) }

// holdPayment sends a timer, one too distant to run, or a half message.
func (w *workload) holdPayment(t *Topic) {
	m := w.message(t)
	o, place := AppendOptions{HoldUntil: w.soon()}, stillHeld
	switch w.IntN(4) {
	case 0:
		place = paymentsTopic
	case 1:
		o.HoldUntil = after(now(), 365*24*time.Hour)
	default:
		o.Hold = UntilDecided
	}
	r := w.broker.commit(func(b *Batch) { b.AppendWith(t, AnyQueue, m, &o) })
	must(r.Err)
	w.promiseFate(string(m.Body), place)
	if place == stillHeld {
		w.pending = append(w.pending, pending{string(m.Body), r.Held, o.Hold})
	}
}

// decidePayment gives a verdict, and then a contrary one that must change nothing.
func (w *workload) decidePayment(t *Topic) {
	if len(w.pending) == 0 {
		return
	}
	i := w.IntN(len(w.pending))
	p := w.pending[i]
	w.pending = slices.Delete(w.pending, i, i+1)

	verdict, place := Verdict{NotBefore: pick(w, 0, w.soon())}, pick(w, paymentsTopic, paymentsTopic, retriesTopic, dropped)
	if verdict.Drop = place == dropped; place == retriesTopic {
		verdict.To = retriesTopic
	}
	w.promiseFate(p.body, stillHeld, place)
	must(w.broker.commit(func(b *Batch) { b.Decide(t, p.held, p.hold, verdict) }).Err)
	w.promiseFate(p.body, place)
	if w.broker.commit(func(b *Batch) { b.Decide(t, p.held, p.hold, Verdict{Drop: !verdict.Drop}) }).Err == nil {
		panic("a second verdict was taken")
	}
}

// fatesKept checks that each held message is in just one place, and the promised one.
func (p promises) fatesKept(b *Broker) error {
	if len(p.fates) == 0 {
		return nil
	}
	synctest.Wait()
	found := map[string][]string{}
	for _, name := range []string{paymentsTopic, retriesTopic} {
		if t := b.Topic(name); t != nil {
			must(t.Read(0, func(r *Record) bool { found[string(r.Body)] = append(found[string(r.Body)], name); return true }))
		}
	}
	t := b.Topic(paymentsTopic)
	for held := range t.held.Summary().Last + 1 {
		_ = t.GetHeld(held, func(h *Held) { found[string(h.Body)] = append(found[string(h.Body)], stillHeld) }) // Most are gone.
	}

	checked := map[string]bool{}
	for _, f := range slices.Backward(p.fates) {
		places := found[f.body]
		if len(places) == 0 {
			places = []string{dropped}
		}
		if !checked[f.body] && (len(places) > 1 || !slices.Contains(f.places, places[0])) {
			return fmt.Errorf("the held message %.12q is %v, and not one of %v", f.body, places, f.places)
		}
		checked[f.body] = true
	}
	return nil
}

// answerSomeQuestions is a Listener.Undecided that leaves the workload's payments to it.
func answerSomeQuestions(t *Topic, h *Held, asks int, then *Batch) (time.Duration, bool) {
	if asks == 2 && t.Name() != paymentsTopic {
		then.Decide(t, h.Seq, UntilDecided, Verdict{Drop: h.Seq%3 == 0, Header: message.AppendPair(nil, "Key", "asked")})
	}
	return time.Duration(1+4*asks) * time.Second, true
}
