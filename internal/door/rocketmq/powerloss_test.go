package rocketmq

import (
	"testing"
	"time"

	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/store/disk/simdisk"
)

// The power is cut after each answer, so that no later request's sync can cover for an earlier one.
func TestEveryAnswerSurvivesPowerLoss(t *testing.T) {
	for seed := range uint64(3) {
		disk := simdisk.New()
		var h *harness
		var c client
		restart := func() {
			disk = disk.PowerLoss(seed)
			h = startWith(t, model.Options{Broker: brokertest.Open(t, disk), FirstCheck: time.Hour, DelayLevels: []time.Duration{10 * time.Millisecond}}, Options{})
			c = h.dial()
		}
		send := func(topic, properties, body string) (handle int64, recall string) {
			defer restart()
			sent := c.send(fields{"topic": topic, "properties": properties}, body)
			return handleOf(t, sent), sent.Fields["recallHandle"]
		}
		call := func(code remoting.Code, f fields) {
			defer restart()
			c.Call(code, f, "").Expect(t, remoting.Success)
		}
		end := func(half int64, verdict int) {
			defer restart()
			c.endTransaction(half, verdict).Expect(t, remoting.Success)
		}
		restart()

		failed, _ := send("T", "", "failed")
		committed, _ := send("T", halfProperties, "committed")
		rolledBack, _ := send("T", halfProperties, "rolled back")
		send("timers", "TIMER_DELAY_MS\x0120", "due")
		send("timers", "TIMER_DELAY_SEC\x013600", "pending")
		_, recall := send("timers", "TIMER_DELAY_SEC\x013600", "recalled")
		expectPulled(t, c.pull(nil), remoting.Success, "1", "failed")
		end(committed, remoting.FlagCommitted)
		end(rolledBack, remoting.FlagRolledBack)
		call(remoting.RecallMessage, fields{"topic": "timers", "recallHandle": recall})
		call(remoting.ConsumerSendMsgBack, fields{"offset": failed, "group": "G"})
		call(remoting.ConsumerSendMsgBack, fields{"offset": failed, "group": "G", "delayLevel": -1})
		call(remoting.UpdateConsumerOffset, queueFields(fields{"commitOffset": 1}))

		expectRefused(t, c.endTransaction(committed, remoting.FlagRolledBack), remoting.SystemError, "verdict")
		expectRefused(t, c.endTransaction(rolledBack, remoting.FlagCommitted), remoting.SystemError, "verdict")
		expectPulled(t, c.pull(nil), remoting.Success, "2", "failed", "committed")
		expectPulled(t, h.awaitPull("timers"), remoting.Success, "1", "due")
		expectPulled(t, h.awaitPull("%RETRY%G"), remoting.Success, "1", "failed")
		expectPulled(t, h.awaitPull("%DLQ%G"), remoting.Success, "1", "failed")
		expectEqual(t, "offset", c.offset(remoting.QueryConsumerOffset, nil), "1")
		expectEqual(t, "half messages and timers left", [...]uint64{h.broker.Topic("T").State().Held, h.broker.Topic("timers").State().Held}, [...]uint64{0, 1})
	}
}
