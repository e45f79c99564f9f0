package admin

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// fill sends three messages to queue 0, a second apart, and returns the first one's time.
func (h *harness) fill() (millis int64) {
	millis = time.Now().UnixMilli()
	for range 3 {
		h.send(0, "", "m")
		time.Sleep(time.Second)
	}
	return millis
}

// pop acknowledges what it is given.
func (h *harness) pop(group string, messages int) {
	var seqs []broker.Seq
	g, err := h.model.Pop(h.t.Context(), model.Pop{Topic: "T", Group: group, MaxMessages: messages, MaxBytes: 1 << 20, Invisible: time.Minute},
		func(d *broker.Delivery) error { seqs = append(seqs, d.Seq); return nil })
	must(h.t, err)
	batch := h.model.Broker.NewBatch()
	for _, seq := range seqs {
		batch.Ack(g, seq)
	}
	must(h.t, batch.Commit())
}

func TestProgressOfPullingAndPoppingGroups(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t)
		first := h.fill()
		h.commit("pulls", 0, 1)
		h.model.CountPull(h.makeT().Stored, "pulls", 0, 3, 3)
		h.pop("pops", 2)
		h.join(&consumer{}, "starting", "c", "CLUSTERING")
		h.join(&consumer{}, "broadcast", "c", model.Broadcasting)

		stats := func(group string) string { return h.call(remoting.GetConsumeStats, fields{"consumerGroup": group}, "") }
		const at = `{"brokerOffset":3,"consumerOffset":%d,"pullOffset":%d,"lastTimestamp":%d}`
		expectWithin(t, stats("pulls"), queueKey(0)+fmt.Sprintf(at, 1, 3, first), `"consumeTps":0.04`)
		expectWithin(t, stats("pops"), queueKey(0)+fmt.Sprintf(at, 2, 2, first+1000), `"consumeTps":0.03`)
		expectWithin(t, stats("starting"), queueKey(0)+fmt.Sprintf(at, 0, 0, 0))
		expect(t, stats("broadcast"), `{"consumeTps":0,"offsetTable":{}}`)

		expect(t, h.call(remoting.QueryTopicConsumers, ofT, ""), `{"groupList":["broadcast","pops","pulls","starting"]}`)
		expect(t, h.call(remoting.QueryTopicsByConsumer, fields{"group": "pops"}, ""), `{"topicList":["T"]}`)
		expectWithin(t, h.call(remoting.GetBrokerConsumeStats, nil, ""), `{"broadcast":[]},{"pops":[{"consumeTps"`, `"totalDiff":6,"totalInflightDiff":2`)
		expectWithin(t, h.call(remoting.QueryConsumeTimeSpan, fields{"topic": "T", "group": "pulls"}, ""),
			fmt.Sprintf(`"minTimeStamp":%d,"maxTimeStamp":%d,"consumeTimeStamp":%[1]d,"delayTime":2000`, first, first+2000))
	})
}

func TestReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t)
		first := h.fill()
		h.commit("pulls", 0, 3)
		h.pop("pops", 3)
		for _, group := range []string{"pulls", "pops"} {
			at := func(millis int64, force bool) fields {
				return fields{"topic": "T", "group": group, "timestamp": millis, "isForce": force, "queueId": unset}
			}
			expect(t, h.call(remoting.ResetOffset, at(first+1, true), ""), `{"offsetTable":{`+queueKey(0)+"1,"+queueKey(1)+"0}}")
			h.expectProgress(group, "[1 0]")
			h.call(remoting.ResetOffset, at(-1, false), "")
			h.expectProgress(group, "[1 0]")
			h.call(remoting.ResetOffset, at(-1, true), "")
			h.expectProgress(group, "[3 0]")
			h.call(remoting.ResetOffset, fields{"topic": "T", "group": group, "timestamp": 0, "queueId": 0, "offset": 2}, "")
			h.expectProgress(group, "[2 0]")
			h.call(remoting.CloneGroupOffset, fields{"srcGroup": group, "destGroup": "like-" + group}, "")
			h.expectProgress("like-"+group, "[2 0]")
		}
		h.expectRefusal(remoting.ResetOffset, fields{"topic": "T", "group": "pulls", "timestamp": 0, "queueId": 0, "offset": 4}, "", remoting.InvalidParameter, "0 to 3")
		h.expectRefusal(remoting.ResetOffset, fields{"topic": "T", "group": "pulls", "timestamp": 0, "queueId": 2}, "", remoting.InvalidParameter, "no queue 2")
		h.expectRefusal(remoting.ResetOffset, fields{"topic": "T", "group": "misspelt", "timestamp": 0}, "", remoting.SubscriptionGroupNotExist, "misspelt")
	})
}

func TestResetTellsEachBroadcastConsumer(t *testing.T) {
	h, consumers := start(t), []*consumer{{}, {}}
	h.send(0, "", "m")
	for i, c := range consumers {
		h.join(c, "g", fmt.Sprint(i), model.Broadcasting)
	}
	offsets := h.call(remoting.ResetOffset, fields{"topic": "T", "group": "g", "timestamp": 0}, "")
	for _, c := range consumers {
		expect(t, len(c.heard), 1)
		expect(t, fmt.Sprint(c.heard[0].Code, " ", string(c.heard[0].Body)), "220 "+offsets)
	}
	h.expectProgress("g", "[-1 -1]")
}

func TestStatistics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t)
		time.Sleep(time.Until(model.Midnight(time.Now(), 1).Add(-time.Minute)))
		oldest := h.fill()
		h.pop("g", 2)
		time.Sleep(2 * time.Hour)
		for range 6 {
			h.publish("m")
		}
		h.send(0, "DELAY=18;", "held")
		h.pop("g", 5)

		expectWithin(t, h.call(remoting.GetBrokerRuntimeInfo, nil, ""), `"putTps":"0.10 0.01 0.00"`, `"getTotalTps":"0.08 `, `"heldMessages":"1"`,
			`"msgPutTotalTodayMorning":"3","msgPutTotalTodayNow":"9"`, `"msgGetTotalTodayMorning":"2","msgGetTotalTodayNow":"7"`,
			fmt.Sprintf(`"earliestMessageTimeStamp":"%d"`, oldest))
		expectWithin(t, h.call(remoting.ViewBrokerStats, fields{"statsName": "TOPIC_PUT_NUMS", "statsKey": "T"}, ""), `"statsMinute":{"sum":6,"tps":0.1}`, `"statsDay":{"sum":9,`)
		expectWithin(t, h.call(remoting.ViewBrokerStats, fields{"statsName": "GROUP_GET_NUMS", "statsKey": "T@g"}, ""), `"statsHour":{"sum":5,`, `"statsDay":{"sum":7,`)

		time.Sleep(48 * time.Hour)
		expectWithin(t, h.call(remoting.GetBrokerRuntimeInfo, nil, ""), `"msgGetTotalTodayMorning":"7","msgGetTotalTodayNow":"7","msgGetTotalYesterdayMorning":"7"`)
		expectWithin(t, h.call(remoting.ViewBrokerStats, fields{"statsName": "BROKER_GET_NUMS"}, ""), `"statsDay":{"sum":0,`)
	})
}
