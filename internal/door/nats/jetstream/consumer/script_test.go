package consumer_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/datadriven"
)

// TestScripts runs the scripts in testdata, in fake time. The flag -rewrite regenerates their output,
// which is every message that the client got. Inputs are the fields of a JSON object, in which a
// duration may be written as 30s and a time as +30s.
//
//	stream [NAME]                          make it, capturing "<name in lower case>.>", and use it from here on
//	consumer NAME [action=A] [pedantic] [ephemeral]
//	                                       make or update it, and use it from here on
//	refused                                try each line as a new consumer's config
//	publish SUBJECT... [size=N] [key=K]
//	pull [inbox=NAME] [raw]                raw sends the input as it is
//	answer SEQ...                          the input, an ack if there is none, is confirmed
//	api SUBJECT [quiet], info, flow [last=SEQ]
//	                                       flow answers the last flow control request
//	sub SUBJECT [queue=Q], unsub SUBJECT, congest, drain, advance D, restart, crash
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		synctest.Test(t, func(t *testing.T) { runScript(t, path, newRouterLink(t)) })
	})
}

// link is a client's connection to a server.
type link interface {
	publish(m received)
	subscribe(subject, queue string)
	unsubscribe(subject string)
	// settle waits until the server has nothing more to do, and returns what has arrived.
	settle() []received
	// control changes the server or the connection.
	control(command string)
}

type received struct{ via, subject, reply, header, body string }

type script struct {
	link
	t                *testing.T
	stream, consumer string
	// replies holds the last ack subject of each sequence, and the last flow control subject.
	replies map[string]string
	// pin is the last pin id, which replaces the word PIN in inputs.
	pin     string
	backlog []received
	out     strings.Builder

	words []string
	named map[string]string
}

func newScript(t *testing.T, l link) *script {
	s := &script{link: l, t: t, replies: map[string]string{}}
	for _, subject := range []string{"response", "confirmed", "inbox"} {
		s.subscribe(subject, "")
	}
	return s
}

func runScript(t *testing.T, path string, l link) {
	s := newScript(t, l)
	datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
		s.out.Reset()
		s.words, s.named = nil, map[string]string{}
		for _, arg := range d.CmdArgs {
			if len(arg.Vals) > 0 {
				s.named[arg.Key] = arg.Vals[0]
			} else {
				s.words = append(s.words, arg.Key)
			}
		}
		s.run(d.Cmd, strings.ReplaceAll(d.Input, "PIN", strconv.Quote(s.pin)))
		arrived := append(s.backlog, s.settle()...)
		// Order is promised only within a subscription.
		slices.SortStableFunc(arrived, func(a, b received) int { return strings.Compare(a.via, b.via) })
		for _, m := range arrived {
			s.show(m)
		}
		s.backlog = nil
		return s.out.String()
	})
}

func (s *script) run(command, input string) {
	switch command {
	case "stream":
		s.stream = append(s.words, "S")[0]
		fields := fmt.Sprintf(`"name":%q, "subjects":["%s.>"]`, s.stream, strings.ToLower(s.stream))
		s.request("$JS.API.STREAM.CREATE."+s.stream, object(fields, input))
	case "consumer":
		s.consumer = s.words[0]
		s.showInfo(s.create(s.consumer, input))
	case "refused":
		for line := range strings.Lines(input) {
			if s.create("X", line) != "" {
				s.say("accepted")
			}
		}
	case "info":
		s.showInfo(s.request("$JS.API.CONSUMER.INFO."+s.stream+"."+s.consumer, ""))
	case "api":
		if response := s.request("$JS.API."+s.words[0], object(input)); response != "" && len(s.words) == 1 {
			s.say("%s", steady(response))
		}
	case "publish":
		s.publishAll()
	case "pull":
		if !slices.Contains(s.words, "raw") {
			input = object(input)
		}
		s.publish(received{subject: "$JS.API.CONSUMER.MSG.NEXT." + s.stream + "." + s.consumer, reply: cmp.Or(s.named["inbox"], "inbox"), body: input})
	case "answer":
		for _, seq := range s.words {
			s.publish(received{subject: s.replies[seq], reply: "confirmed", body: input})
		}
	case "flow":
		answer := received{subject: s.replies["flow"]}
		if last := s.named["last"]; last != "" {
			answer.header = "NATS/1.0\r\nNats-Last-Consumer: " + last + "\r\nNats-Last-Stream: " + last + "\r\n\r\n"
		}
		s.publish(answer)
	case "sub":
		s.subscribe(s.words[0], s.named["queue"])
	case "unsub":
		s.unsubscribe(s.words[0])
	case "advance":
		d, err := time.ParseDuration(s.words[0])
		check(s.t, err)
		time.Sleep(d)
	default:
		s.control(command)
	}
}

func (s *script) say(format string, args ...any) { fmt.Fprintf(&s.out, format+"\n", args...) }

func (s *script) publishAll() {
	size, _ := strconv.Atoi(s.named["size"])
	m := received{reply: "response", body: strings.Repeat("x", size)}
	if key := s.named["key"]; key != "" {
		m.header = "NATS/1.0\r\nKey: " + key + "\r\n\r\n"
	}
	for _, m.subject = range s.words {
		s.exchange(m)
	}
}

func (s *script) create(name, fields string) string {
	if !slices.Contains(s.words, "ephemeral") {
		fields = strings.TrimSuffix(fmt.Sprintf(`"durable_name":%q,`, name)+fields, ",")
	}
	return s.request("$JS.API.CONSUMER.CREATE."+s.stream+"."+name, fmt.Sprintf(`{"stream_name":%q,"config":%s,"action":%q,"pedantic":%t}`,
		s.stream, object(fields), s.named["action"], slices.Contains(s.words, "pedantic")))
}

func (s *script) request(subject, body string) string {
	return s.exchange(received{subject: subject, reply: "response", body: body})
}

// exchange returns the response, or shows its error and returns nothing.
func (s *script) exchange(m received) string {
	s.publish(m)
	s.backlog = append(s.backlog, s.settle()...)
	i := slices.IndexFunc(s.backlog, func(m received) bool { return m.via == "response" })
	if i < 0 {
		s.t.Fatalf("no response to %s", m.subject)
	}
	body := s.backlog[i].body
	s.backlog = slices.Delete(s.backlog, i, i+1)
	var response struct{ Error map[string]any }
	check(s.t, json.Unmarshal([]byte(body), &response))
	if e := response.Error; e != nil {
		s.say("%v %v %v", e["code"], e["err_code"], e["description"])
		return ""
	}
	return body
}

func (s *script) showInfo(response string) {
	if response == "" {
		return
	}
	var i map[string]any
	check(s.t, json.Unmarshal([]byte(response), &i))
	for _, name := range []string{"delivered", "ack_floor"} {
		pair := i[name].(map[string]any)
		fmt.Fprintf(&s.out, "%s=%v/%v ", name, pair["consumer_seq"], pair["stream_seq"])
	}
	for _, name := range []string{"num_ack_pending", "num_redelivered", "num_waiting", "push_bound", "paused"} {
		if value := i[name]; value != nil && value != 0.0 {
			fmt.Fprintf(&s.out, "%s=%v ", strings.TrimPrefix(name, "num_"), value)
		}
	}
	s.say("pending=%v", i["num_pending"])
}

func (s *script) show(m received) {
	line := []string{m.via + ":"}
	if tokens := strings.Split(m.reply, "."); strings.HasPrefix(m.reply, "$JS.ACK.") {
		s.replies[tokens[5]] = m.reply
		line = append(line, fmt.Sprintf("%s #%s/%s attempt=%s left=%s", m.subject, tokens[6], tokens[5], tokens[4], tokens[8]))
	} else if m.reply != "" {
		s.replies["flow"] = m.reply
	} else if m.subject != m.via {
		line = append(line, m.subject)
	}
	if m.header != "" {
		line = append(line, "["+strings.ReplaceAll(strings.TrimSpace(strings.TrimPrefix(m.header, "NATS/1.0")), "\r\n", " | ")+"]")
	}
	if strings.HasPrefix(m.body, "x") {
		line = append(line, fmt.Sprint(len(m.body), " bytes"))
	} else if m.body != "" {
		line = append(line, m.body)
	}
	if pin := regexp.MustCompile(`Nats-Pin-Id: (\w+)`).FindStringSubmatch(m.header); pin != nil {
		s.pin = pin[1]
	}
	s.say("%s", steady(strings.Join(line, " ")))
}

var unsteady = regexp.MustCompile(`("(id|pinned_id|pinned_client_id|timestamp|ts|created|last_active|pause_until|_nats.ver|_nats.level)":)"[^"]*"|` +
	`("(pause_remaining|ack_time)":)\d+|(Nats-Pin-Id: |Nats-Consumer-Stalled: \$JS.FC.\w+.\w+.)\w+`)

// steady hides what differs from run to run.
func steady(text string) string { return unsteady.ReplaceAllString(text, "$1$3${5}_") }

var durationText = regexp.MustCompile(`[:,\[] ?[+-]?\d+(ms|s|m|h)\b`)

func object(fields ...string) string {
	fields = slices.DeleteFunc(fields, func(f string) bool { return f == "" })
	text := strings.Join(fields, ",")
	return "{" + durationText.ReplaceAllStringFunc(text, func(match string) string {
		text := strings.TrimSpace(match[1:])
		d, _ := time.ParseDuration(text)
		if text[0] == '+' {
			return match[:1] + strconv.Quote(time.Now().Add(d).Format(time.RFC3339Nano))
		}
		return match[:1] + strconv.FormatInt(int64(d), 10)
	}) + "}"
}
