package broker_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/datadriven"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/disk/simdisk"
)

// TestScenarios runs the scripts in testdata, in fake time. The flag -rewrite regenerates their output.
//
//	topic NAME, group NAME [start=last-per-subject]   make or update it, with settings as JSON, and use it from here on
//	publish                                           a line for each message: SUBJECT [AppendOptions as JSON]
//	take N [accept=N], ack|nak|hand-back|extend|terminate SEQ... [delay=D], commit Q OFFSET
//	decide HELD [timer]                               with a Verdict as JSON
//	remove SEQ, purge, delete-group, reset SEQ, read [TOPIC], state
//	advance D, crash, restart
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		synctest.Test(t, func(t *testing.T) {
			s := &scenario{T: t, disk: simdisk.New()}
			s.broker = brokertest.Open(t, s.disk)
			datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
				s.out.Reset()
				s.run(d)
				synctest.Wait()
				return s.out.String()
			})
		})
	})
}

type scenario struct {
	*testing.T
	disk      *simdisk.Disk
	broker    *broker.Broker
	topicName string
	groupName broker.GroupName
	out       strings.Builder
	numbers   []uint64
	word      string
	named     map[string]string
}

func (s *scenario) topic() *broker.Topic { return s.broker.Topic(s.topicName) }
func (s *scenario) group() *broker.Group { return s.topic().Group(s.groupName) }

func (s *scenario) say(format string, args ...any) { fmt.Fprintf(&s.out, format+"\n", args...) }

func (s *scenario) report(err error) {
	if err != nil {
		s.say("error: %v", err)
	}
}

// decode reads JSON in which a duration may be written as 30s, and a time as +30s.
func (s *scenario) decode(text string, into any) {
	words := strings.Fields(text)
	for i, word := range words {
		if d, err := time.ParseDuration(word); err == nil && word[0] == '+' {
			words[i] = fmt.Sprint(time.Now().Add(d).UnixNano())
		} else if err == nil {
			words[i] = fmt.Sprint(int64(d))
		}
	}
	decoder := json.NewDecoder(strings.NewReader("{" + strings.Join(words, " ") + "}"))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		s.Fatal(err)
	}
}

func (s *scenario) run(d *datadriven.TestData) {
	s.numbers, s.word, s.named = nil, "", map[string]string{}
	for _, arg := range d.CmdArgs {
		if n, err := strconv.ParseUint(arg.Key, 10, 64); err == nil {
			s.numbers = append(s.numbers, n)
		} else if len(arg.Vals) > 0 {
			s.named[arg.Key] = arg.Vals[0]
		} else {
			s.word = arg.Key
		}
	}
	switch d.Cmd {
	case "topic":
		s.setUpTopic(d.Input)
	case "group":
		s.setUpGroup(d.Input)
	case "reset":
		s.report(s.group().Reset(broker.Start{Seq: broker.Seq(s.numbers[0])}))
	case "delete-group":
		s.report(s.group().Delete())
	case "take":
		s.take()
	case "read":
		s.read()
	case "state":
		state, err := s.group().State()
		s.report(err)
		s.say("deliveries=%d in-flight=%d redelivered=%d remaining=%d", state.Deliveries, state.InFlight, state.Redelivered, state.Remaining)
	case "advance":
		wait, _ := time.ParseDuration(s.word)
		time.Sleep(wait)
	case "crash", "restart":
		if d.Cmd == "restart" {
			s.report(s.broker.Close())
		}
		s.disk = s.disk.PowerLoss(0)
		s.report(s.broker.Close())
		s.broker = brokertest.Open(s.T, s.disk)
	default:
		s.commands(d)
	}
}

func (s *scenario) setUpTopic(settings string) {
	if s.topicName = s.word; s.topic() != nil {
		s.report(s.broker.UpdateTopic(s.topic(), func(c *broker.TopicConfig) error { s.decode(settings, c); return nil }))
		return
	}
	config := broker.TopicConfig{Name: s.word, Queues: 1}
	s.decode(settings, &config)
	_, err := s.broker.CreateTopic(config)
	s.report(err)
}

func (s *scenario) setUpGroup(settings string) {
	s.groupName = broker.GroupName{Door: "test", Name: s.word}
	config := broker.GroupConfig{Name: s.groupName}
	if g := s.group(); g != nil {
		config = *g.Config()
		config.Filter = slices.Clone(config.Filter)
		s.decode(settings, &config)
		s.report(g.Update(config))
		return
	}
	s.decode(settings, &config)
	var start broker.Start
	var err error
	if s.named["start"] == "last-per-subject" {
		start, err = s.topic().LastPerSubject(config.Filter)
		s.report(err)
	}
	_, err = s.topic().CreateGroup(config, start)
	s.report(err)
}

func (s *scenario) take() {
	accept, err := strconv.Atoi(s.named["accept"])
	if err != nil {
		accept = int(s.numbers[0])
	}
	_, err = s.group().Take(int(s.numbers[0]), func(d *broker.Delivery) bool {
		if accept--; accept >= 0 {
			s.say("seq=%d attempt=%d number=%d remaining=%d", d.Seq, d.Attempt, d.Number, d.Remaining)
		}
		return accept >= 0
	})
	s.report(err)
}

func (s *scenario) read() {
	topic := s.topic()
	if s.word != "" {
		topic = s.broker.Topic(s.word)
	}
	if topic == nil {
		s.say("no such topic")
		return
	}
	s.report(topic.Read(0, func(r *broker.Record) bool {
		line := fmt.Sprint(r.Seq, " ", string(r.Subject))
		for name, value := range r.Headers() {
			line += fmt.Sprintf(" %s=%s", strings.TrimPrefix(string(name), "Tribus-Dead-Letter-"), value)
		}
		s.say("%s", line)
		return true
	}))
}

func (s *scenario) commands(d *datadriven.TestData) {
	batch := s.broker.NewBatch()
	switch d.Cmd {
	case "publish":
		for line := range strings.Lines(d.Input) {
			subject, options, _ := strings.Cut(strings.TrimSpace(line), " ")
			var o struct {
				broker.AppendOptions
				ID string
			}
			s.decode(options, &o)
			o.AppendOptions.ID = []byte(o.ID)
			batch.AppendWith(s.topic(), broker.AnyQueue, &message.Message{Subject: []byte(subject)}, &o.AppendOptions)
		}
	case "purge":
		var what broker.Purge
		s.decode(d.Input, &what)
		batch.Purge(s.topic(), what)
	case "decide":
		var verdict broker.Verdict
		s.decode(d.Input, &verdict)
		from := broker.UntilDecided
		if s.word == "timer" {
			from = broker.UntilDue
		}
		batch.Decide(s.topic(), broker.Seq(s.numbers[0]), from, verdict)
	case "commit":
		batch.CommitOffset(s.topic(), broker.GroupName{Door: "test", Name: "offsets"}, broker.Queue(s.numbers[0]), broker.Offset(s.numbers[1]))
	default:
		for _, n := range s.numbers {
			s.answer(batch, d.Cmd, broker.Seq(n))
		}
	}
	_ = batch.Commit()
	for _, r := range batch.Results() {
		switch s.report(r.Err); {
		case r.Duplicate:
			s.say("duplicate of %d", r.Seq)
		case r.Held != 0:
			s.say("held")
		case r.Seq != 0:
			s.say("seq=%d", r.Seq)
		case d.Cmd == "purge":
			s.say("purged %d", r.Count)
		}
	}
}

func (s *scenario) answer(batch *broker.Batch, verdict string, seq broker.Seq) {
	delay, _ := time.ParseDuration(s.named["delay"])
	switch verdict {
	case "ack":
		batch.Ack(s.group(), seq)
	case "nak":
		batch.Nak(s.group(), seq, delay)
	case "hand-back":
		batch.HandBack(s.group(), seq)
	case "extend":
		batch.ExtendBy(s.group(), seq, delay)
	case "terminate":
		batch.Terminate(s.group(), seq, "no good")
	case "remove":
		batch.Remove(s.topic(), seq, false)
	default:
		s.Fatalf("unknown command %q", verdict)
	}
}
