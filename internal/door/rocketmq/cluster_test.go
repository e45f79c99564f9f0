package rocketmq

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
)

// The steps share a cluster, and each starts without the topic T.
func TestClientsOfDifferentNodes(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t)
	for _, step := range []struct {
		name string
		run  func(t *testing.T, a, b, c *harness)
	}{
		{"no node lags", noNodeIsSeenToLag},
		{"settings", settingsFollow},
		{"members", membersAgree},
		{"locks", locksHaveOneHolder},
		{"pops", popsAreAnsweredAnywhere},
		{"retries", retriesAreSentBackAnywhere},
		{"transactions", transactionsCrossNodes},
		{"replies", repliesCrossNodes},
		{"resets", resetsReachAnyNodeOnce},
		{"tools", toolsCountNothingTwice},
	} {
		t.Run(step.name, func(t *testing.T) {
			var hs []*harness
			for _, n := range nodes {
				h := *n.harness
				h.t, hs = t, append(hs, &h)
			}
			step.run(t, hs[0], hs[1], hs[2])
		})
		for _, n := range nodes {
			eventually(t, "all clients have left", func() bool { return len(n.model.Consumers.Groups())+len(n.model.Producers.Groups()) == 0 })
		}
		must(t, nodes[0].model.Refresh(nil))
		must(t, nodes[0].model.DeleteTopic("T"))
		for _, n := range nodes {
			must(t, n.model.Refresh(nil))
		}
	}
}

// A follower applies a command a moment after the leader has answered, and these come within that moment.
func noNodeIsSeenToLag(t *testing.T, a, b, c *harness) {
	hs, clients := []*harness{a, b, c}, []client{a.dial(), b.dial(), c.dial()}
	for i := range 60 {
		writer, reader := clients[i%3], clients[(i+1+i/3%2)%3]
		writer.send(nil, "m")
		end := strconv.Itoa(i + 1)
		if i%2 == 0 {
			expectPulled(t, reader.pull(fields{"queueOffset": end}), remoting.PullNotFound, end)
		}
		expectEqual(t, "the end", reader.offset(remoting.GetMaxOffset, nil), end)
		writer.offset(remoting.UpdateConsumerOffset, fields{"commitOffset": end})
		expectEqual(t, "the group's offset", reader.offset(remoting.QueryConsumerOffset, nil), end)
	}
	for i := range 6 {
		topic := fmt.Sprint("new", i)
		names := remotingtest.Dial(t, hs[(i+1)%3].nameServer)
		clients[i%3].send(fields{"topic": topic}, "m")
		// On a busy machine the NameServer may say that it cannot tell in time.
		if route := names.Call(remoting.GetRouteInfoByTopic, fields{"topic": topic}, ""); route.Code != remoting.ServiceNotAvailable {
			route.Expect(t, remoting.Success)
		}
		expectPulled(t, clients[(i+2)%3].pull(fields{"topic": topic, "queueOffset": 1}), remoting.PullNotFound, "1")
	}
	clients[1].pull(fields{"topic": "absent"}).Expect(t, remoting.TopicNotExist)
	expectPulled(t, clients[2].pull(fields{"queueOffset": 99}), remoting.PullOffsetMoved, "60")

	once := fields{"properties": model.PropertyDeduplicationID + "\x01id"}
	first, repeat := clients[0].send(once, "m"), clients[1].send(once, "m")
	expectEqual(t, "a repeat", repeat.Fields["duplicate"]+repeat.Fields["queueOffset"], "true"+first.Fields["queueOffset"])
}

func settingsFollow(t *testing.T, a, b, c *harness) {
	group := model.DefaultGroup("settled")
	for retries, h := range []*harness{a, b, c} {
		group.RetryMaxTimes = retries
		must(t, h.model.PutGroup(group))
		for _, other := range []*harness{a, b, c} {
			eventually(t, "the change arrives unasked", func() bool { return other.model.Group("settled").RetryMaxTimes == retries })
		}
	}
	// The second deletion replaces the note of the first.
	must(t, c.model.PutGroup(model.DefaultGroup("another")))
	must(t, c.model.DeleteGroup("settled", false))
	must(t, c.model.DeleteGroup("another", false))
	must(t, a.model.Refresh(nil))
	expectEqual(t, "retries", a.model.Group("settled").RetryMaxTimes, 16)

	var counting sync.WaitGroup
	var tables []*model.Table[int]
	for _, h := range []*harness{a, b, c} {
		table, err := model.OpenTable[int](h.model, "counter")
		must(t, err)
		tables = append(tables, table)
		counting.Go(func() {
			for range 10 {
				if err := table.Change("n", func(n int, _ bool) (*int, error) { return new(n + 1), nil }); err != nil {
					t.Error(err)
				}
			}
		})
	}
	counting.Wait()
	must(t, b.model.Refresh(nil))
	n, _ := tables[1].Get("n")
	expectEqual(t, "changes that counted", n, 30)
}

func membersAgree(t *testing.T, a, b, c *harness) {
	a.dial().sendTagged("x", "y")
	first, second, again, bystander := a.dial(), b.dial(), c.dial(), c.dial()
	first.join("first")
	second.heartbeat("second", subscriptionData{Expression: "y", Version: 7}, "G").Expect(t, remoting.Success)
	expectEqual(t, "members", bystander.members(), `{"consumerIdList":["first","second"]}`)
	first.awaitRequest(remoting.NotifyConsumerIDsChanged)

	// A route has brought the second to a node that has had no heartbeat from it.
	again.offset(remoting.GetMaxOffset, nil)
	expectPulled(t, again.pull(fields{"sysFlag": 0, "subVersion": 7}), remoting.Success, "2", "y")
	again.pull(fields{"sysFlag": 0, "subVersion": 8}).Expect(t, remoting.SubscriptionNotExist)

	again.heartbeat("second", subscriptionData{Expression: "y", Version: 7}, "G").Expect(t, remoting.Success)
	second.Call(remoting.UnregisterClient, queueFields(nil), "").Expect(t, remoting.Success)
	expectEqual(t, "members with one at two nodes", first.members(), `{"consumerIdList":["first","second"]}`)
	first.TakeRequests()
	again.Call(remoting.UnregisterClient, queueFields(nil), "").Expect(t, remoting.Success)
	first.awaitRequest(remoting.NotifyConsumerIDsChanged)
	expectEqual(t, "members in the end", second.members(), `{"consumerIdList":["first"]}`)
}

func locksHaveOneHolder(t *testing.T, a, b, c *harness) {
	a.topic("T", 4)
	rivals := []client{a.dial(), b.dial(), c.dial()}
	for range 10 {
		for i, rival := range rivals {
			rival.Write(rival.Request(remoting.LockBatchMQ, nil, lockBody(strconv.Itoa(i), 0, 1)))
		}
		var holders []int
		for i, rival := range rivals {
			if strings.Contains(rival.Receive().Expect(t, remoting.Success).Body, "queueId") {
				holders = append(holders, i)
			}
		}
		if len(holders) != 1 {
			t.Fatalf("the lock went to %v", holders)
		}
		holder, elsewhere := strconv.Itoa(holders[0]), rivals[(holders[0]+1)%3]
		expectEqual(t, "renewed at another node", elsewhere.lock(remoting.LockBatchMQ, holder, 0, 1), "[0 1]")
		rivals[(holders[0]+2)%3].lock(remoting.UnlockBatchMQ, holder, 0, 1)
	}
}

func popsAreAnsweredAnywhere(t *testing.T, a, b, c *harness) {
	clients := []client{a.dial(), b.dial(), c.dial()}
	for i := range 6 {
		popper, second, third := clients[i%3], clients[(i+1)%3], clients[(i+2)%3]
		third.send(nil, "m")
		first := popper.pop(fields{"pollTime": anHour})
		expectPopped(t, first, "m/0")
		second.pop(nil).Expect(t, remoting.PollingTimeout)
		second.answerFor(remoting.ChangeInvisibleTime, first, i, 0).Expect(t, remoting.Success)
		again := third.pop(fields{"pollTime": anHour, "invisibleTime": 2 * anHour})
		expectPopped(t, again, "m/1")
		popper.answerFor(remoting.AckMessage, again, i, 0).Expect(t, remoting.Success)
		expectEqual(t, "progress", second.offset(remoting.QueryConsumerOffset, nil), strconv.Itoa(i+1))
	}
}

func retriesAreSentBackAnywhere(t *testing.T, a, b, c *harness) {
	consumer := b.dial()
	consumer.Call(remoting.ConsumerSendMsgBack, fields{"group": "failing", "offset": handleOf(t, a.dial().send(nil, "m"))}, "").Expect(t, remoting.Success)
	expectEqual(t, "retries", c.await(model.RetryTopic("failing")).ReconsumeTimes, 1)
}

// Whichever node leads the topic, it is not always the one that the producer is connected to.
func transactionsCrossNodes(t *testing.T, a, b, c *harness) {
	hs := []*harness{a, b, c}
	for i := range hs {
		sender, survivor, late := hs[i].dial(), hs[(i+1)%3].dial(), hs[(i+2)%3].dial()
		half := handleOf(t, sender.send(fields{"properties": halfProperties}, "m"))
		_ = sender.Conn.Close()
		survivor.Call(remoting.HeartBeat, nil, `{"clientID":"survivor","producerDataSet":[{"groupName":"P"}]}`).Expect(t, remoting.Success)
		for survivor.awaitRequest(remoting.CheckTransactionState).Fields["commitLogOffset"] != strconv.FormatInt(half, 10) {
		}
		verdicts := []int{remoting.FlagCommitted, remoting.FlagRolledBack}
		survivor.endTransaction(half, verdicts[i%2]).Expect(t, remoting.Success)
		expectRefused(t, late.endTransaction(half, verdicts[1-i%2]), remoting.SystemError, "")
		expectEqual(t, "delivered", late.offset(remoting.GetMaxOffset, nil), strconv.Itoa(1+i/2))
		_ = survivor.Conn.Close()
	}
}

func repliesCrossNodes(t *testing.T, a, b, c *harness) {
	requester, replier := a.dial(), b.dial()
	reply := fields{"a": "R", "b": a.model.ReplyTopic(), "e": 0, "i": "REPLY_TO_CLIENT\x01me"}
	expectRefused(t, replier.Call(remoting.SendReplyMessageV2, reply, "pong"), remoting.SystemError, `"me" is not connected`)
	requester.send(fields{"producerGroup": "P", "properties": "REPLY_TO_CLIENT\x01me"}, "ping")
	replier.Write(replier.Request(remoting.SendReplyMessageV2, reply, "pong"))
	pushed := requester.awaitRequest(remoting.PushReplyMessage)
	requester.Write(remoting.AppendResponse(nil, pushed.Header, remoting.Success, "", nil))
	replier.Receive().Expect(t, remoting.Success)
	expectEqual(t, "pushed and stored", pushed.Body+string(c.await(a.model.ReplyTopic()).Body), "pongpong")
}

func resetsReachAnyNodeOnce(t *testing.T, a, b, c *harness) {
	member := c.dial()
	member.sendTagged("a", "b")
	for range 2 {
		member.offset(remoting.UpdateConsumerOffset, fields{"commitOffset": 2})
		member.park(fields{"queueOffset": 2, "commitOffset": 2})
		// A tool sends its request to each name in the route.
		for i, h := range []*harness{a, b, c} {
			h.dial().Call(remoting.ResetOffset, fields{"topic": "T", "group": "G", "timestamp": 0, "isForce": true}, "").Expect(t, remoting.Success)
			if i == 0 {
				expectPulled(t, member.Receive(), remoting.PullOffsetMoved, "0")
			}
			member.offset(remoting.UpdateConsumerOffset, fields{"commitOffset": 1})
			expectPulled(t, member.pull(fields{"queueOffset": 1}), remoting.Success, "2", "b")
		}
		expectEqual(t, "progress since", a.dial().offset(remoting.QueryConsumerOffset, nil), "1")
	}
}

func toolsCountNothingTwice(t *testing.T, a, b, c *harness) {
	c.dial().send(fields{"properties": "KEYS\x01key"}, "m")
	members := []client{a.dial(), b.dial()}
	for _, member := range members {
		member.heartbeat("member", subscriptionData{}, "G").Expect(t, remoting.Success)
	}
	var found, spans, stored int
	for _, h := range []*harness{a, b, c} {
		tool := h.dial()
		found += len(messagesOf(tool.Call(remoting.QueryMessage, fields{"topic": "T", "key": "key", "maxNum": 9, "beginTimestamp": 0, "endTimestamp": 1 << 42}, "")))
		spans += strings.Count(tool.Call(remoting.QueryConsumeTimeSpan, fields{"topic": "T", "group": "G"}, "").Body, "queueId")
		var stats struct{ StatsDay struct{ Sum int } }
		must(t, json.Unmarshal([]byte(tool.Call(remoting.ViewBrokerStats, fields{"statsName": "TOPIC_PUT_NUMS", "statsKey": "T"}, "").Body), &stats))
		stored += stats.StatsDay.Sum
		expectEqual(t, "connections", strings.Count(tool.Call(remoting.GetConsumerConnections, queueFields(nil), "").Body, "clientId"), 1)
		expectEqual(t, "brokers", remotingtest.Dial(t, h.nameServer).Call(remoting.GetBrokerClusterInfo, nil, "").Body, fmt.Sprintf(
			`{"brokerAddrTable":{"broker-a":{"cluster":"DefaultCluster","brokerName":"broker-a","brokerAddrs":{"0":%q,"1":%q,"2":%q}}},"clusterAddrTable":{"DefaultCluster":["broker-a"]}}`,
			a.address, b.address, c.address))
	}
	expectEqual(t, "messages found, queues and messages stored", fmt.Sprint(found, spans, stored), "1 4 1")

	members[0].Call(remoting.UnregisterClient, queueFields(nil), "")
	tool := c.dial()
	tool.Write(tool.Request(remoting.GetConsumerRunningInfo, fields{"consumerGroup": "G", "clientId": "member"}, ""))
	members[1].Write(remoting.AppendResponse(nil, members[1].awaitRequest(remoting.GetConsumerRunningInfo).Header, remoting.Success, "", []byte("running")))
	expectEqual(t, "a consumer's answer", tool.Receive().Body, "running")
}

func TestNodesAreLost(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t)
	a, b, c := nodes[0], nodes[1], nodes[2]
	before, member := a.dial(), b.dial()
	topic := a.topic("T", 4)
	eventually(t, "the node that will be lost leads the topic", func() bool {
		return topic.Leads() || topic.StepDown(t.Context(), a.core.Network.Name()) == nil && topic.Leads()
	})
	before.sendTagged("a")
	before.offset(remoting.UpdateConsumerOffset, fields{"consumerGroup": "pulling", "commitOffset": 1})
	lease := before.pop(fields{"pollTime": anHour})
	before.send(fields{"properties": model.PropertyDeduplicationID + "\x01id"}, "b")
	before.send(fields{"queueId": 1, "properties": model.PropertyDelayMillis + "\x01500"}, "timed")
	half := handleOf(t, before.send(fields{"queueId": 2, "properties": halfProperties}, "half"))
	expectEqual(t, "locks", before.lock(remoting.LockBatchMQ, "owner", 0), "[0]")
	member.join("stays")
	before.heartbeat("goes", subscriptionData{}, "G").Expect(t, remoting.Success)
	member.awaitRequest(remoting.NotifyConsumerIDsChanged)
	must(t, c.model.Refresh(nil))
	settings := c.broker.Topic("_RocketMQ.settings")
	eventually(t, "each node has stored its address", func() bool {
		stored, err := settings.Count(broker.Filter{"node.*"}, 0)
		return err == nil && stored == 3
	})

	outside := registerOutside(t, nodes)
	outside.awaitMaster(a)

	a.stop()
	outside.awaitMaster(b)
	b.awaitRoute(b, c, c)
	c.awaitRoute(b, c, c)
	member.awaitRequest(remoting.NotifyConsumerIDsChanged)
	eventually(t, "every shard has a leader", func() bool { return b.model.Refresh(nil) == nil && c.model.Refresh(nil) == nil })
	after := c.dial()
	expectEqual(t, "members", member.members(), `{"consumerIdList":["stays"]}`)
	expectEqual(t, "offset", after.offset(remoting.QueryConsumerOffset, fields{"consumerGroup": "pulling"}), "1")
	expectEqual(t, "a rival's and the owner's locks", after.lock(remoting.LockBatchMQ, "rival", 0, 1)+member.lock(remoting.LockBatchMQ, "owner", 0, 1), "[1][0]")
	expectEqual(t, "a repeat", after.send(fields{"properties": model.PropertyDeduplicationID + "\x01id"}, "b").Fields["duplicate"], "true")
	after.answerFor(remoting.AckMessage, lease, 0, 0).Expect(t, remoting.Success)
	expectPulled(t, after.Call(remoting.PullMessage, waitingPullFields(fields{"queueId": 1}), ""), remoting.Success, "1", "timed")
	after.Call(remoting.HeartBeat, nil, `{"clientID":"survivor","producerDataSet":[{"groupName":"P"}]}`).Expect(t, remoting.Success)
	after.awaitRequest(remoting.CheckTransactionState)
	after.endTransaction(half, remoting.FlagCommitted).Expect(t, remoting.Success)
	must(t, b.model.Refresh(nil)) // A leader may apply the verdict later than a follower.
	expectPopped(t, after.pop(fields{"pollTime": anHour}), "b/0", "timed/0", "half/0")

	b.stop()
	after.Call(remoting.SendMessage, sendFields(nil), "m").Expect(t, remoting.ServiceNotAvailable)
	after.pull(fields{"queueOffset": 99}).Expect(t, remoting.ServiceNotAvailable)
	after.pull(fields{"topic": "absent"}).Expect(t, remoting.ServiceNotAvailable)
	after.Call(remoting.LockBatchMQ, nil, lockBody("rival", 1)).Expect(t, remoting.ServiceNotAvailable)
	expectPulled(t, after.pull(nil), remoting.Success, "2", "a", "b")

	// Alone after a restart, it still knows its topics and where the others were.
	c.stop()
	c.core.Restart()
	c = openDoor(t, c.core)
	expectEqual(t, "the route", c.route("T"), routeTo(a, b, c))
	c.dial().Call(remoting.GetConsumerListByGroup, queueFields(nil), "").Expect(t, remoting.ServiceNotAvailable)
	remotingtest.Dial(t, c.nameServer).Call(remoting.GetRouteInfoByTopic, fields{"topic": "absent"}, "").Expect(t, remoting.ServiceNotAvailable)
}
