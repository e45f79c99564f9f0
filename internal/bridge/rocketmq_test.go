package bridge_test

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tribus"
	"example.com/tribus/internal/binarytest"
	"example.com/tribus/internal/bridge"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/rocketmqclient"
)

// A fleet is a Tribus, seen through its RocketMQ door.
type fleet struct {
	*rocketmqclient.Client
	t       *testing.T
	address string
}

func startFleet(t *testing.T, flags ...string) fleet {
	// The first retry is at once, and the second never.
	b := tribus.StartTest(t, tribus.Flags(append(flags, "--doors=rocketmq", "--rocketmq-delay-levels=1ms 1h")...))
	f := fleet{rocketmqclient.New(rocketmqclient.Config{NameServers: []string{b.Addr(tribus.NameServer)}}, nil), t, address(b, "rocketmq")}
	t.Cleanup(f.Close)
	return f
}

func (f fleet) queues(topic string) []rocketmqclient.Queue {
	f.t.Helper()
	route, err := f.Route(f.t.Context(), topic)
	must(f.t, err)
	return route.Queues
}

func (f fleet) create(topic string, count int) []rocketmqclient.Queue {
	f.t.Helper()
	brokers, err := f.Brokers(f.t.Context())
	must(f.t, err)
	for _, address := range brokers {
		must(f.t, f.CreateTopic(f.t.Context(), address, topic, count, map[string]string{"message.type": "FIFO"}))
	}
	return f.queues(topic)
}

func (f fleet) send(q rocketmqclient.Queue, bodies ...string) {
	f.t.Helper()
	var messages []remoting.StoredMessage
	for _, body := range bodies {
		messages = append(messages, remoting.StoredMessage{Body: []byte(body), BornMillis: time.Now().UnixMilli()})
	}
	_, err := f.Send(f.t.Context(), q, "p", messages)
	must(f.t, err)
}

// left returns what a group has yet to consume in a queue.
func (f fleet) left(q rocketmqclient.Queue, group string) (left []remoting.StoredMessage) {
	f.t.Helper()
	offset, _, err := f.Committed(f.t.Context(), q, group)
	must(f.t, err)
	for {
		messages, next, err := f.Pull(f.t.Context(), q, rocketmqclient.Pull{Group: group, Filter: rocketmqclient.Everything, Offset: offset, Count: 32})
		must(f.t, err)
		if len(messages) == 0 {
			return left
		}
		left, offset = append(left, messages...), next
	}
}

func (f fleet) expectLeft(q rocketmqclient.Queue, group string, want ...string) {
	f.t.Helper()
	var got []string
	for _, m := range f.left(q, group) {
		got = append(got, string(m.Body))
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("%s has %q left in %v, want %q", group, got, q.QueueID, want)
	}
}

func (f fleet) commit(q rocketmqclient.Queue, group string, offset int64) {
	f.t.Helper()
	must(f.t, f.Commit(f.t.Context(), q, group, offset))
}

func numbered(prefix string, first, end int) (bodies []string) {
	for n := first; n < end; n++ {
		bodies = append(bodies, fmt.Sprint(prefix, n))
	}
	return bodies
}

func properties(m remoting.StoredMessage) map[string]string {
	all := make(map[string]string)
	for name, value := range message.Properties(m.Properties) {
		all[string(name)] = string(value)
	}
	return all
}

func TestRocketMQGroupsKeepTheirPlaces(t *testing.T) {
	t.Parallel()
	from, to := startFleet(t), startFleet(t)
	queues := from.create("orders", 3)
	from.send(queues[0], numbered("a", 0, 1500)...)
	from.send(queues[2], numbered("c", 0, 5)...)
	from.commit(queues[0], "billing", 1200)
	from.commit(queues[2], "billing", 5)
	from.commit(queues[0], "audit", 7)
	must(t, from.PutGroup(t.Context(), queues[0].Address, "billing", []byte(`{"groupName":"billing","retryMaxTimes":3}`)))

	opts := options(t, from.address, to.address)
	report := run(t, opts, 1505)
	want := []bridge.TopicReport{{Name: "orders", Queues: 3, Copied: 1505, Groups: map[string]int64{"audit": 1498, "billing": 300}}}
	if !reflect.DeepEqual(report.Topics, want) {
		t.Errorf("got %+v, want %+v", report.Topics, want)
	}
	copies := to.queues("orders")
	to.expectLeft(copies[0], "billing", numbered("a", 1200, 1500)...)
	to.expectLeft(copies[2], "billing")
	to.expectLeft(copies[0], "audit", numbered("a", 7, 1500)...)
	to.expectLeft(copies[2], "audit", numbered("c", 0, 5)...)
	settings, err := to.GroupSettings(t.Context(), copies[0].Address)
	must(t, err)
	attributes, err := to.TopicAttributes(t.Context(), copies[0].Address, "orders")
	must(t, err)
	if !bytes.Contains(settings["billing"], []byte(`"retryMaxTimes":3`)) || attributes["message.type"] != "FIFO" {
		t.Errorf("the group is %s, and the topic has %v", settings["billing"], attributes)
	}

	// Another run brings only what is new, and moves no group back.
	from.send(queues[0], "late")
	from.commit(queues[0], "billing", 1499)
	to.commit(copies[0], "audit", 1500)
	run(t, opts, 1)
	to.expectLeft(copies[0], "billing", "a1499", "late")
	to.expectLeft(copies[0], "audit", "late")
}

func TestRocketMQGroupSkipsNothingThatOthersWrote(t *testing.T) {
	t.Parallel()
	from, to := startFleet(t), startFleet(t)
	q, copied := from.create("orders", 1)[0], to.create("orders", 1)[0]
	opts := options(t, from.address, to.address, "orders")
	from.send(q, "old0", "old1")
	from.commit(q, "billing", 0)
	run(t, opts, 2)

	to.send(copied, numbered("new", 0, 100)...)
	from.send(q, "old2")
	from.commit(q, "billing", 3)
	run(t, opts, 1)
	to.expectLeft(copied, "billing", append(numbered("new", 0, 100), "old2")...)
}

func TestRocketMQMessagesArriveAsTheyWere(t *testing.T) {
	t.Parallel()
	from, to := startFleet(t), startFleet(t)
	q := from.create("orders", 1)[0]
	var deflated bytes.Buffer
	w := zlib.NewWriter(&deflated)
	_, _ = w.Write(make([]byte, 10_000))
	must(t, w.Close())
	sent := []remoting.StoredMessage{
		{Body: []byte("first"), BornMillis: 1000, Flag: 7, Properties: []byte("TAGS\x01paid\x02KEYS\x01a b\x02UNIQ_KEY\x01ID1\x02颜色\x01blå\r\n\x02")},
		{Body: deflated.Bytes(), BornMillis: 1000, SysFlag: remoting.FlagCompressed, Properties: []byte("UNIQ_KEY\x01ID2\x02")},
		{Body: []byte("years later"), BornMillis: 1e12, Properties: []byte("UNIQ_KEY\x01ID3\x02")},
		{Body: []byte("was delayed"), BornMillis: 2e12, Properties: []byte("UNIQ_KEY\x01ID4\x02DELAY\x011\x02")},
	}
	for _, m := range sent {
		_, err := from.Send(t.Context(), q, "p", []remoting.StoredMessage{m})
		must(t, err)
	}
	binarytest.Eventually(t, "the delay is over", func() bool { return len(from.left(q, "g")) == len(sent) })
	run(t, options(t, from.address, to.address, "orders"), 4)

	got := to.left(to.queues("orders")[0], "g")
	if len(got) != len(sent) {
		t.Fatalf("got %d messages", len(got))
	}
	for i, m := range got {
		want := properties(sent[i])
		want["DELAY"] = ""
		for name, value := range want {
			if properties(m)[name] != value {
				t.Errorf("message %d has %s %q, want %q", i, name, properties(m)[name], value)
			}
		}
		if !bytes.Equal(m.Body, sent[i].Body) || m.BornMillis != sent[i].BornMillis || m.Flag != sent[i].Flag || m.SysFlag != sent[i].SysFlag {
			t.Errorf("got %+v, want %+v", m, sent[i])
		}
	}
}

func TestRocketMQRetriesAndDeadLettersAreCarried(t *testing.T) {
	t.Parallel()
	from, to := startFleet(t), startFleet(t)
	q := from.create("orders", 1)[0]
	from.send(q, "retried", "to retry", "waiting", "dead")
	failed, retries := from.left(q, "billing"), from.queues("%RETRY%billing")[0]
	for i, level := range []int{1, 1, 2, -1} {
		must(t, from.SendBack(t.Context(), q, "billing", &failed[i], level, 16))
		binarytest.Eventually(t, "the retry is due", func() bool { return len(from.left(retries, "billing")) == min(i+1, 2) })
	}
	from.commit(q, "billing", 4)
	from.commit(retries, "billing", 1)

	report := run(t, options(t, from.address, to.address, "orders"), 6)
	if want := []bridge.Pending{{Kind: bridge.PendingHeld, Where: "broker-a", Count: 1}}; !slices.Equal(report.Pending, want) {
		t.Errorf("%+v are pending", report.Pending)
	}
	to.expectLeft(to.queues("orders")[0], "billing")
	to.expectLeft(to.queues("%DLQ%billing")[0], "auditors", "dead")
	to.expectLeft(to.queues("%RETRY%billing")[0], "billing", "to retry")
	if m := to.left(to.queues("%RETRY%billing")[0], "billing")[0]; m.ReconsumeTimes != 1 || properties(m)["RETRY_TOPIC"] != "orders" {
		t.Errorf("the retry is %+v", m)
	}
}

func TestRocketMQQueuesOfSeveralBrokersKeepTheirOrder(t *testing.T) {
	t.Parallel()
	from, to := startFleet(t, "--rocketmq-broker-name=b"), startFleet(t)
	startFleet(t, "--rocketmq-broker-name=a", "--rocketmq-nameservers="+strings.TrimPrefix(from.address, "rocketmq://"))
	binarytest.Eventually(t, "both brokers have the topic", func() bool { return len(from.create("orders", 2)) == 4 })
	for i, q := range from.queues("orders") {
		from.send(q, "done", fmt.Sprint("queue ", i))
		from.commit(q, "billing", 1)
	}
	run(t, options(t, from.address, to.address, "orders"), 8)
	for i, q := range to.queues("orders") {
		to.expectLeft(q, "billing", fmt.Sprint("queue ", i))
	}
}

func TestRocketMQIsFollowed(t *testing.T) {
	t.Parallel()
	from, to := startFleet(t), startFleet(t)
	from.send(from.create("orders", 1)[0], "first")
	b, _ := follow(t, options(t, from.address, to.address))
	awaitCopied(t, b, 1)

	q := from.create("refunds", 1)[0]
	from.send(q, "r0", "r1")
	from.commit(q, "billing", 1)
	binarytest.Eventually(t, "the group has moved", func() bool {
		return slices.ContainsFunc(b.Report().Topics, func(r bridge.TopicReport) bool { return r.Groups["billing"] == 1 })
	})
	to.expectLeft(to.queues("refunds")[0], "billing", "r1")
}

func TestRocketMQMismatchesAreRefused(t *testing.T) {
	t.Parallel()
	from, other, to := startFleet(t), startFleet(t), startFleet(t)
	from.create("wide", 8)
	to.create("wide", 4)
	expectFailure(t, options(t, from.address, to.address, "wide"), "8 queues at the source, but 4")
	expectFailure(t, options(t, from.address, to.address, "misspelt"), "there is no topic misspelt")
	expectFailure(t, options(t, from.address, from.address+"?retries=1", "wide"), "the same broker")

	// Going on from the first source's mark would leave out the start of the second.
	from.send(from.create("orders", 1)[0], "one")
	run(t, options(t, from.address, to.address, "orders"), 1)
	stored := from.left(from.queues("orders")[0], "g")[0].StoreMillis
	binarytest.Eventually(t, "the clock has moved", func() bool { return time.Now().UnixMilli() > stored })
	other.send(other.create("orders", 1)[0], "two", "three")
	opts := options(t, other.address, to.address, "orders")
	expectFailure(t, opts, "a name of its own")
	opts.Name = "second"
	run(t, opts, 2)
	to.expectLeft(to.queues("orders")[0], "g", "one", "two", "three")
}
