package rocketmq

import (
	"encoding/json"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/store/disk/simdisk"
)

func lockBody(clientID string, queues ...int) string {
	request := lockRequest{Group: "G", ClientID: clientID}
	for _, q := range queues {
		request.Queues = append(request.Queues, messageQueue{"T", "broker-a", q})
	}
	body, _ := json.Marshal(request)
	return string(body)
}

// lock locks or unlocks queues of T for G, and returns those that were granted.
func (c client) lock(code remoting.Code, clientID string, queues ...int) string {
	c.t.Helper()
	var answer map[string][]messageQueue
	_ = json.Unmarshal([]byte(c.Call(code, nil, lockBody(clientID, queues...)).Expect(c.t, remoting.Success).Body), &answer)
	var granted []int
	for _, q := range answer["lockOKMQSet"] {
		granted = append(granted, q.ID)
	}
	return fmt.Sprint(granted)
}

func TestLocksSurvivePowerLoss(t *testing.T) {
	disk := simdisk.New()
	h := startWith(t, model.Options{Broker: brokertest.Open(t, disk)}, Options{})
	h.topic("T", 4)
	c := h.dial()
	expectEqual(t, "first", c.lock(remoting.LockBatchMQ, "a", 0, 1, 2, 4), "[0 1 2]")
	expectEqual(t, "second", c.lock(remoting.LockBatchMQ, "b", 2, 3), "[3]")
	c.lock(remoting.UnlockBatchMQ, "a", 1, 3)
	syncs := h.broker.Stats().Syncs
	expectEqual(t, "renewal", c.lock(remoting.LockBatchMQ, "a", 0, 2, 3), "[0 2]")
	expectEqual(t, "syncs of a renewal", h.broker.Stats().Syncs, syncs)

	c = startWith(t, model.Options{Broker: brokertest.Open(t, disk.PowerLoss(1))}, Options{}).dial()
	expectEqual(t, "after the restart", c.lock(remoting.LockBatchMQ, "b", 0, 1, 2, 3), "[1 3]")
}

func TestLockingQueueByQueueTakesOneSync(t *testing.T) {
	disk := simdisk.New()
	h := startWith(t, model.Options{Broker: brokertest.Open(t, disk)}, Options{})
	h.topic("T", 4)
	c := h.dial()
	c.lock(remoting.LockBatchMQ, "a", 0)
	syncs := h.broker.Stats().Syncs
	expectEqual(t, "the next", c.lock(remoting.LockBatchMQ, "a", 1)+c.lock(remoting.LockBatchMQ, "a", 2), "[1][2]")
	expectEqual(t, "syncs", h.broker.Stats().Syncs, syncs)

	c = startWith(t, model.Options{Broker: brokertest.Open(t, disk.PowerLoss(1))}, Options{}).dial()
	expectEqual(t, "a rival after the restart", c.lock(remoting.LockBatchMQ, "b", 0, 1, 2), "[]")
}

func TestLocksRunOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, err := model.New(model.Options{Broker: brokertest.New(t)})
		must(t, err)
		defer m.Close()
		ls, err := openLocks(m)
		must(t, err)
		defer ls.close()
		holds := func(clientID string) bool {
			granted, err := ls.acquire("G", &model.Topic{Name: "T"}, clientID, []int{0})
			must(t, err)
			return len(granted) == 1
		}
		for range 3 {
			expectEqual(t, "the owner", holds("a"), true)
			time.Sleep(lockLifetime - time.Second)
			expectEqual(t, "a rival", holds("b"), false)
		}
		time.Sleep(time.Second)
		expectEqual(t, "a rival in the end", holds("b"), true)
		time.Sleep(2*lockLifetime + time.Second)
		synctest.Wait()
		expectEqual(t, "what is left", len(ls.table.Keys())+len(ls.byGroup)+ls.count, 0)
	})
}
