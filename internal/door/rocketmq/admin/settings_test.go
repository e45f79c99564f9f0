package admin

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

var ofT = fields{"topic": "T"}

func TestTopicIsMadeResizedAndDeleted(t *testing.T) {
	h := start(t)
	h.call(remoting.UpdateTopic, topicFields("T", 2, 2, "+message.type=FIFO"), "")
	expect(t, h.announced, 1)
	h.send(1, "", "kept")

	h.call(remoting.UpdateTopic, topicFields("T", 2, 1, ""), "")
	const config = `{"topicName":"T","readQueueNums":2,"writeQueueNums":1,"perm":6,"topicFilterType":"SINGLE_TAG","attributes":{"message.type":"FIFO"}}`
	expect(t, h.call(remoting.GetTopicConfig, ofT, ""), config)
	expectWithin(t, h.call(remoting.GetAllTopicConfig, nil, ""), config, `"TBW102"`)
	expectWithin(t, h.call(remoting.GetTopicStats, ofT, ""), queueKey(0)+`{"lastUpdateTimestamp":0,"maxOffset":0,"minOffset":0},`+queueKey(1), `"maxOffset":1`)

	h.call(remoting.DeleteTopicInBroker, ofT, "")
	h.expectRefusal(remoting.GetTopicStats, ofT, "", remoting.TopicNotExist, `"T"`)
	h.call(remoting.UpdateTopicList, nil, `{"topicConfigList":[{"topicName":"T","readQueueNums":2,"writeQueueNums":2}]}`)
	expect(t, h.send(1, "", "first again").Offset, 0)
	expect(t, len(h.makeT().Attributes), 0)
}

func TestShrinkingNamesTheGroupsThatItStrands(t *testing.T) {
	h, log := start(t), new(strings.Builder)
	h.logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	h.send(1, "", "m")
	h.commit("behind", 1, 0)
	h.commit("done", 1, 1)
	h.call(remoting.UpdateTopic, topicFields("T", 1, 1, ""), "")
	expectWithin(t, log.String(), "group=behind messages=1")
	expect(t, strings.Count(log.String(), "\n"), 1)

	h.call(remoting.UpdateTopic, topicFields("T", 2, 1, ""), "")
	h.expectProgress("behind", "[-1 0]")
}

func TestRefusedTopicIsNotMade(t *testing.T) {
	h := start(t)
	for remark, f := range map[string]fields{
		"COMPACTION":    topicFields("T", 1, 1, "+cleanup.policy=COMPACTION"),
		`"colour"`:      topicFields("T", 1, 1, "+colour=red"),
		"hours":         topicFields("T", 1, 1, "+reserve.time=1d"),
		"1024 queues":   topicFields("T", 1, 1025, ""),
		"only letters":  topicFields("a.b", 1, 1, ""),
		"readQueueNums": ofT,
		"0 to 7":        {"topic": "T", "readQueueNums": 1, "writeQueueNums": 1, "perm": 8},
	} {
		h.expectRefusal(remoting.UpdateTopic, f, "", remoting.InvalidParameter, remark)
	}
	expect(t, len(h.model.Topics()), 0)
	h.expectRefusal(remoting.UpdateTopicList, nil, `{"topicConfigList":[{"topicName":"T"},{"topicName":"a.b"}]}`, remoting.InvalidParameter, "the first 1 of")
}

func TestReserveTimeIsObeyedWhateverIsUnconsumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t)
		h.call(remoting.UpdateTopic, topicFields("T", 2, 2, "+reserve.time=2"), "")
		h.call(remoting.UpdateTopic, topicFields("T", 2, 2, "+message.type=NORMAL"), "")
		expectWithin(t, h.call(remoting.GetTopicConfig, ofT, ""), `"reserve.time":"2"`)
		h.commit("g", 0, 0)
		h.send(0, "", "goes")
		time.Sleep(2*time.Hour - time.Minute)
		expect(t, h.makeT().Stored.State().Messages, 1)
		time.Sleep(2 * time.Minute)
		expect(t, h.makeT().Stored.State().Messages, 0)

		h.call(remoting.UpdateTopic, topicFields("T", 2, 2, "-reserve.time"), "")
		config := h.makeT().Stored.Config()
		expect(t, config.MaxAge == broker.DefaultMaxAge && config.KeepUnconsumed, true)
	})
}

func TestStreamKeepsItsOwnRetention(t *testing.T) {
	h := start(t)
	stream, err := h.model.Broker.CreateTopic(broker.TopicConfig{Name: "T", Queues: 1, MaxAge: time.Minute})
	must(t, err)
	h.expectRefusal(remoting.UpdateTopic, topicFields("T", 2, 2, "+reserve.time=9"), "", remoting.NoPermission, "another door")
	expect(t, stream.Config().Queues, 1)
	h.call(remoting.UpdateTopic, topicFields("T", 2, 2, ""), "")
	expect(t, stream.Config().MaxAge, time.Minute)
}

func TestGroups(t *testing.T) {
	h := start(t)
	h.call(remoting.UpdateGroup, nil, `{"groupName":"g","retryMaxTimes":3,"consumeMessageOrderly":true,"attributes":{},"brokerId":0}`)
	h.call(remoting.UpdateGroupList, nil, `{"groupConfigList":[{"groupName":"off","consumeEnable":false}]}`)
	expectWithin(t, h.call(remoting.GetGroupConfig, fields{"group": "g"}, ""), `"retryMaxTimes":3`, `"consumeMessageOrderly":true`, `"consumeEnable":true`)
	expectWithin(t, h.call(remoting.GetAllGroupConfig, nil, ""), `"g":{"groupName":"g"`, `"off":{"groupName":"off","consumeEnable":false`)
	for remark, body := range map[string]string{
		"group name":  `{}`,
		`"+x"`:        `{"groupName":"g","attributes":{"+x":"y"}}`,
		"EXPONENTIAL": `{"groupName":"g","groupRetryPolicy":{"type":"RANDOM"}}`,
		"delays":      `{"groupName":"g","groupRetryPolicy":{"customizedRetryPolicy":{"next":[-1]}}}`,
	} {
		h.expectRefusal(remoting.UpdateGroup, nil, body, remoting.InvalidParameter, remark)
	}

	h.commit("g", 0, 0)
	h.call(remoting.DeleteGroup, fields{"groupName": "g"}, "")
	expect(t, h.model.Group("g").RetryMaxTimes, 16)
	h.expectProgress("g", "[0 -1]")
	h.call(remoting.DeleteGroup, fields{"groupName": "g", "cleanOffset": true}, "")
	h.expectProgress("g", "[-1 -1]")
}

func TestRequestMode(t *testing.T) {
	h := start(t)
	for _, mode := range []string{"POP", "PULL"} {
		h.call(remoting.SetMessageRequestMode, nil, `{"topic":"T","consumerGroup":"g","mode":"`+mode+`"}`)
		expect(t, h.model.RequestMode("T", "g").Pop, mode == "POP")
	}
	h.expectRefusal(remoting.SetMessageRequestMode, nil, `{"topic":"%RETRY%g","consumerGroup":"g","mode":"POP"}`, remoting.NoPermission, "retry")
	h.expectRefusal(remoting.SetMessageRequestMode, nil, `{"topic":"T","consumerGroup":"g","mode":"POP","popShareQueueNum":2}`, remoting.InvalidParameter, "popShareQueueNum")
}

func TestBrokerConfig(t *testing.T) {
	h := start(t)
	config := h.call(remoting.GetBrokerConfig, nil, "")
	expectWithin(t, config, "\nbrokerName=b\n", "\nbrokerPermission=6\n", "\nmessageDelayLevel=1s 5s 10s 30s 1m 2m ")
	h.call(remoting.UpdateBrokerConfig, nil, config)
	for remark, line := range map[string]string{"--rocketmq-broker-name": "brokerName=x", "always SYNC_FLUSH": "flushDiskType=ASYNC_FLUSH", `"mappedFileSizeCommitLog"`: "mappedFileSizeCommitLog=1"} {
		h.expectRefusal(remoting.UpdateBrokerConfig, nil, "brokerPermission=4\n"+line, remoting.NoPermission, remark)
	}
	expect(t, h.model.Permission(), 6)
	h.call(remoting.UpdateBrokerConfig, nil, "brokerPermission=4\n")
	expect(t, h.model.Permission(), model.PermRead)
}

func TestUsersAreListedButNotChanged(t *testing.T) {
	h := start(t)
	expect(t, h.call(remoting.ListUsers, nil, ""), "[]")
	h.expectRefusal(3001, nil, "", remoting.RequestCodeNotSupported, "createUser")
	for code := remoting.Code(3001); code <= 3010; code++ {
		expect(t, h.Handles(code), true)
	}
	expect(t, h.Handles(remoting.SendMessage), false)
}

func TestNoRequestPanicsOnBadInput(t *testing.T) {
	h := start(t)
	names := []string{"topic", "group", "consumerGroup", "srcGroup", "destGroup", "key", "msgId", "statsKey", "offset", "queueId", "timestamp", "maxNum", "beginTimestamp", "endTimestamp"}
	for code := range handlers {
		for _, value := range []string{"", "T", "%RETRY%g", "-9223372036854775808", "9223372036854775807", "1"} {
			for _, body := range []string{"", "null", `{"topicConfigList":[null],"groupConfigList":[7]}`} {
				f := fields{"statsName": "GROUP_GET_NUMS"}
				for _, name := range names {
					f[name] = value
				}
				h.makeT()
				if _, err := h.answer(code, f, body); err != nil && err.Error() == "" {
					t.Errorf("request %d with %q was refused without a reason", code, value)
				}
			}
		}
	}
}
