package jetstream_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/router"
)

const leadershipChange = "409 Leadership Change"

func TestClusterServesThroughAnyNode(t *testing.T) {
	t.Parallel()
	play(t,
		scenario{"a change holds on every node once it is answered", testChangesSpread},
		scenario{"reads see writes through other nodes", testReadsAreCurrent},
		scenario{"pulls and acks through a follower", testPullsThroughFollower},
		scenario{"push with flow control through a follower", testObjectThroughFollower},
		scenario{"counters and batches through all nodes at once", testRivalWriters},
		scenario{"infos and refusals", testClusterInfo},
		scenario{"step-down", testStepDown},
		scenario{"a source copies once", testSourceAcrossLeaders},
		scenario{"backup and restore", testRestoreInCluster},
		scenario{"a relayed pull for an unknown consumer is reported back", testUnknownRelayedPull},
	)
}

func testChangesSpread(t testing.TB, c cluster) {
	for i := range 6 {
		maker, user, name := c[i%3], c[(i+1)%3], fmt.Sprint("spread", i)
		stream := maker.create(js.StreamConfig{Name: name})
		// Unlike a client's publish, these are not tried again.
		check(t, user.nc.Publish(name, []byte("first")))
		equal(t, string(must(user.nc.RequestWithContext(user.ctx, name, nil)).Data), fmt.Sprintf(`{"stream":%q,"seq":2}`, name))
		must(stream.CreateConsumer(maker.ctx, js.ConsumerConfig{Durable: "c"}))
		equal(t, user.next(user.pull(name+".c", "1")), "first")
		check(t, maker.DeleteStream(maker.ctx, name))
		if _, err := user.nc.RequestWithContext(user.ctx, name, nil); err == nil || !strings.Contains(err.Error(), "no responders") {
			t.Fatalf("a publish to a deleted stream got %v", err)
		}
	}
}

func testReadsAreCurrent(t testing.TB, c cluster) {
	must(c[0].CreateKeyValue(c[0].ctx, js.KeyValueConfig{Bucket: "reads", Replicas: 3}))
	var buckets []js.KeyValue
	for _, m := range c {
		buckets = append(buckets, must(m.KeyValue(m.ctx, "reads")))
	}
	for i := range 60 {
		reader := c[(i+1+i/3%2)%3]
		revision := must(buckets[i%3].Put(reader.ctx, "k", nil))
		equal(t, must(buckets[(i+1+i/3%2)%3].Get(reader.ctx, "k")).Revision(), revision)
		revision = must(buckets[i%3].Update(reader.ctx, "k", nil, revision))
		equal(t, reader.call("STREAM.MSG.GET.KV_reads", fmt.Sprintf(`{"seq":%d}`, revision)), nil)
	}
}

func testPullsThroughFollower(t testing.TB, c cluster) {
	stream := c[0].create(js.StreamConfig{Name: "pulls"})
	must(stream.CreateConsumer(c[0].ctx, js.ConsumerConfig{Durable: "c", AckWait: time.Hour}))
	c = c.byLeadOf("pulls")
	f := c[1]
	equal(t, f.next(f.pull("pulls.c", `{"batch":1,"no_wait":true}`)), "404 No Messages")
	equal(t, f.next(f.pull("pulls.c", `{"batch":1,"expires":1000000}`)), "408 Request Timeout")
	for _, body := range []string{"a", "b"} {
		must(c[2].send("pulls", body))
	}

	inbox := f.pull("pulls.c", "1")
	check(t, must(inbox.NextMsgWithContext(f.ctx)).Nak())
	again := must(f.pull("pulls.c", "1").NextMsgWithContext(f.ctx))
	equal(t, string(again.Data), "a")
	check(t, f.nc.PublishRequest(again.Reply, inbox.Subject, []byte("+NXT")))
	second := must(inbox.NextMsgWithContext(f.ctx))
	equal(t, string(second.Data), "b")
	must(c[2].nc.RequestWithContext(f.ctx, second.Reply, nil))

	waiting := f.pull("pulls.c", "1")
	info := f.consumerInfo("pulls", "c")
	equal(t, fmt.Sprint(info.AckFloor.Stream, info.NumAckPending, info.NumWaiting), "2 0 1")
	check(t, c[2].DeleteConsumer(f.ctx, "pulls", "c"))
	equal(t, f.next(waiting), "409 Consumer Deleted")
}

func testObjectThroughFollower(t testing.TB, c cluster) {
	ctx := c[0].ctx
	must(c[0].CreateObjectStore(ctx, js.ObjectStoreConfig{Bucket: "objects"}))
	c = c.byLeadOf("OBJ_objects")
	// It is larger than the first window of flow control.
	object := bytes.Repeat([]byte(rand.Text()), 200_000)
	must(must(c[1].ObjectStore(ctx, "objects")).PutBytes(ctx, "o", object))
	equal(t, bytes.Equal(must(must(c[2].ObjectStore(ctx, "objects")).GetBytes(ctx, "o")), object), true)
}

func testRivalWriters(t testing.TB, c cluster) {
	const each = 20
	c[0].create(js.StreamConfig{Name: "counter", AllowMsgCounter: true})
	c[0].create(js.StreamConfig{Name: "batches", AllowAtomicPublish: true, AllowBatchPublish: true})
	var writers sync.WaitGroup
	failures := make([]error, len(c))
	for i, m := range c {
		writers.Go(func() {
			for n := 0; n < each && failures[i] == nil; n++ {
				_, failures[i] = m.send("counter", "", "Nats-Incr", "+1")
			}
		})
	}
	writers.Wait()
	check(t, errors.Join(failures...))
	equal(t, string(c[1].get("counter", 3*each).Data), fmt.Sprintf(`{"val":"%d"}`, 3*each))

	// Each node has a fast batch and an atomic one open, all with one id.
	for seq, operation := range []int{0, 2} {
		for _, m := range c {
			inbox := m.subscribe(fmt.Sprintf("%s.id.1.fail.%d.%d.$FI", m.nc.NewInbox(), seq+1, operation))
			check(t, m.nc.PublishRequest("batches", inbox.Subject, nil))
			if answer := m.next(inbox); strings.Contains(answer, "err") {
				t.Fatalf("%s answered %s", m.name, answer)
			}
		}
	}
	for _, m := range c {
		first := parseRequest("batches | Nats-Batch-Id: id | Nats-Batch-Sequence: 1 | " + m.name)
		equal(t, len(must(m.nc.RequestMsgWithContext(m.ctx, first)).Data), 0)
	}
	for i, m := range c {
		last := must(m.send("batches", "", "Nats-Batch-Id", "id", "Nats-Batch-Sequence", "2", "Nats-Batch-Commit", "1")).Sequence
		equal(t, last, uint64(6+2*(i+1)))
		equal(t, string(m.get("batches", last-1).Data), m.name)
	}
}

func testClusterInfo(t testing.TB, c cluster) {
	stream := c[0].create(js.StreamConfig{Name: "info", Replicas: 2, Placement: &js.Placement{Cluster: "tribus"}})
	must(stream.CreateConsumer(c[0].ctx, js.ConsumerConfig{Durable: "c"}))
	c = c.byLeadOf("info")
	for _, m := range c {
		info := must(m.Stream(m.ctx, "info")).CachedInfo()
		equal(t, info.Config.Replicas, 2)
		for _, shown := range []*js.ClusterInfo{info.Cluster, m.consumerInfo("info", "c").Cluster} {
			equal(t, fmt.Sprint(shown.Name, " ", shown.Leader, " ", len(shown.Replicas)), "tribus "+c[0].name+" 2")
		}
	}
	for _, refused := range [][3]string{
		{"STREAM.CREATE.x", `{"name":"x","num_replicas":5}`, "10005 no suitable peers for placement, the cluster has 3 nodes"},
		{"STREAM.CREATE.x", `{"name":"x","placement":{"tags":["ssd"]}}`, `10005 no suitable peers for placement, tags not matched ["ssd"]`},
		{"STREAM.UPDATE.info", `{"name":"info","placement":{"cluster":"west"}}`, `10005 no suitable peers for placement, placement cluster "west"`},
		{"STREAM.PEER.REMOVE.info", `{"peer":"n1"}`, "10036 not currently supported"},
		{"STREAM.LEADER.STEPDOWN.info", `{"placement":{"preferred":"nobody"}}`, `10005 preferred server "nobody" not known`},
		{"CONSUMER.LEADER.STEPDOWN.info.none", "", "10014 consumer not found"},
		{"STREAM.INFO.none", "", "10059 stream not found"},
	} {
		if err := c[1].call(refused[0], refused[1]); err == nil || !strings.HasPrefix(fmt.Sprint(err.ErrorCode, " ", err.Description), refused[2]) {
			t.Fatalf("%s %s got %v", refused[0], refused[1], err)
		}
	}
}

// watch returns a function that waits until a watcher of a new bucket sees a revision.
func watch(f *fixture, bucket js.KeyValue) (await func(revision uint64)) {
	watcher := must(bucket.WatchAll(f.ctx))
	return func(revision uint64) {
		for {
			if e := receive(f.t, "an update", watcher.Updates()); e != nil && e.Revision() == revision {
				return
			}
		}
	}
}

func testStepDown(t testing.TB, c cluster) {
	ctx := c[0].ctx
	must(c[0].CreateKeyValue(ctx, js.KeyValueConfig{Bucket: "moves"}))
	must(c[0].CreateConsumer(ctx, "KV_moves", js.ConsumerConfig{Durable: "c", AckWait: time.Hour}))
	c = c.byLeadOf("KV_moves")
	bucket := must(c[2].KeyValue(ctx, "moves"))
	await := watch(c[2].fixture, bucket)
	await(must(bucket.PutString(ctx, "k", "before")))
	served := c[2].pull("KV_moves.c", "1")
	equal(t, c[2].next(served), "before")

	var waiting []func() string
	for _, m := range c {
		inbox := m.pull("KV_moves.c", "1")
		equal(t, m.consumerInfo("KV_moves", "c").NumWaiting, len(waiting)+1)
		waiting = append(waiting, func() string { return m.next(inbox) })
	}
	elected := c[1].subscribe("$JS.EVENT.ADVISORY.CONSUMER.LEADER_ELECTED.KV_moves.c")
	c[2].moveLead("KV_moves", c[1])
	for _, next := range waiting {
		equal(t, next(), leadershipChange)
	}
	equal(t, strings.Contains(c[1].next(elected), fmt.Sprintf(`"leader":%q`, c[1].name)), true)

	await(must(bucket.PutString(ctx, "other", "after")))
	equal(t, c[0].next(c[0].pull("KV_moves.c", "1")), "after")
	info := c[2].consumerInfo("KV_moves", "c")
	equal(t, fmt.Sprint(info.Cluster.Leader, " ", info.NumAckPending), c[1].name+" 2")
	if extra, _, _ := served.Pending(); extra > 0 {
		t.Fatalf("a pull that had ended got %s", c[2].next(served))
	}

	before := c[0].broker.Leader()
	c[0].planElections(1)
	equal(t, c[0].call("META.LEADER.STEPDOWN", ""), nil)
	eventually(t, "the home shard has another leader", func() bool { return c[0].broker.Leader() != before && c[0].broker.Leader() != "" })
}

func testSourceAcrossLeaders(t testing.TB, c cluster) {
	const each = 50
	c[0].create(js.StreamConfig{Name: "queue", Retention: js.WorkQueuePolicy})
	c[1].create(js.StreamConfig{Name: "copy", Sources: []*js.StreamSource{{Name: "queue"}}})
	for round := range 3 {
		for i := range each {
			must(c[round].PublishAsync("queue", []byte(strconv.Itoa(round*each+i+1))))
		}
		c[round].moveLead("copy", c.byLeadOf("copy")[1])
		receive(t, "the acks", c[round].PublishAsyncComplete())
	}
	c[0].await("queue", func(s js.StreamState) bool { return s.LastSeq == 3*each && s.Msgs == 0 })
	equal(t, c[2].state("copy").Msgs, 3*each)
	equal(t, string(c[2].get("copy", 3*each).Data), strconv.Itoa(3*each))

	check(t, c[2].DeleteStream(c[2].ctx, "copy"))
	eventually(t, "the origin keeps nothing for the copy", func() bool { return c[0].broker.Topic("queue").State().Groups == 0 })
}

func testRestoreInCluster(t testing.TB, c cluster) {
	stream := c[0].create(js.StreamConfig{Name: "saved"})
	must(stream.CreateConsumer(c[0].ctx, js.ConsumerConfig{Durable: "c"}))
	must(c[0].send("saved", "kept"))
	b := c[1].snapshot("saved")
	check(t, c[1].DeleteStream(c[1].ctx, "saved"))

	r := c[2].upload("saved", b)
	for _, m := range c {
		check(t, m.broker.Refresh(nil))
	}
	// A leader looks for abandoned restores when it takes over, and this is not one.
	for range 2 {
		now := c.byLeadOf("saved")
		c[0].planElections(1)
		check(t, now[0].broker.Topic("saved").StepDown(c[0].ctx, now[1].name))
	}
	c[2].request(r.DeliverSubject, nil, &r)
	equal(t, r.Error, nil)
	equal(t, c[0].next(c[0].pull("saved.c", "1")), "kept")
}

// testUnknownRelayedPull stands in for one node's door, and so comes last.
func testUnknownRelayedPull(t testing.TB, c cluster) {
	c[1].stop()
	reports := make(chan string, 1)
	defer c[1].router.Serve("jetstream.pull-end", func(_ *router.Publisher, m *router.Message) bool {
		if string(m.Subject) == "s.unknown.7" {
			reports <- string(m.Body)
		}
		return true
	})()
	out := c[1].router.NewPublisher()
	out.Forward(c[0].name, "jetstream.pull", &router.Message{Subject: []byte("s.unknown.7"), Reply: []byte("inbox"), Body: []byte("{}")})
	out.Flush()
	equal(t, receive(t, "a report", reports), leadershipChange)
}

func TestClusterOutlivesALeaderAndRefusesWithoutAMajority(t *testing.T) {
	t.Parallel()
	play(t, scenario{"two nodes die", testDeaths})
}

func testDeaths(t testing.TB, c cluster) {
	ctx := c[0].ctx
	must(c[0].CreateKeyValue(ctx, js.KeyValueConfig{Bucket: "b"}))
	must(c[0].CreateConsumer(ctx, "KV_b", js.ConsumerConfig{Durable: "c"}))
	c = c.byLeadOf("KV_b")
	f := c[1]
	bucket := must(f.KeyValue(ctx, "b"))
	await := watch(f.fixture, bucket)
	waiting := f.pull("KV_b.c", "1")
	equal(t, f.consumerInfo("KV_b", "c").NumWaiting, 1)
	c[0].create(js.StreamConfig{Name: "half"})
	saved := c[0].snapshot("half")
	check(t, c[0].DeleteStream(ctx, "half"))
	equal(t, c[0].upload("half", saved).Error, nil)

	c[0].die()
	equal(t, f.next(waiting), leadershipChange)
	var revision uint64
	eventually(t, "a write succeeds", func() bool {
		revision, _ = bucket.PutString(ctx, "k", "v")
		return revision > 0
	})
	await(revision)
	c[1:].byLeadOf("KV_b")
	equal(t, f.next(f.pull("KV_b.c", "1")), "v")

	eventually(t, "the dead node's restore has given up its name", func() bool { return f.call("STREAM.CREATE.half", `{"name":"half"}`) == nil })

	c[2].die()
	var refusal *js.APIError
	if _, err := f.send("$KV.b.k", "lost"); !errors.As(err, &refusal) || refusal.ErrorCode != 10008 {
		t.Fatalf("a publish got %v", err)
	}
	for _, subject := range []string{"INFO", "STREAM.INFO.KV_b", "CONSUMER.INFO.KV_b.c", "STREAM.DELETE.KV_b"} {
		equal(t, f.call(subject, "").ErrorCode, 10008)
	}
	if e, err := bucket.Get(ctx, "k"); err == nil || errors.Is(err, js.ErrKeyNotFound) {
		t.Fatalf("a get that could be stale got %v, %v", e, err)
	}
}
