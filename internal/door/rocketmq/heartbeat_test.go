package rocketmq

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// join joins G, and takes the notice that this causes.
func (c client) join(clientID string) {
	c.t.Helper()
	c.heartbeat(clientID, subscriptionData{}, "G").Expect(c.t, remoting.Success)
	expectEqual(c.t, "notices on joining", len(c.TakeRequests()), 1)
}

func (c client) members() string {
	c.t.Helper()
	return c.Call(remoting.GetConsumerListByGroup, queueFields(nil), "").Body
}

func TestMembersHearOfEveryChange(t *testing.T) {
	h := start(t)
	a := h.dial()
	expectRefused(t, a.Call(remoting.GetConsumerListByGroup, queueFields(nil), ""), remoting.SystemError, "no members")
	a.join("a")
	expectNotice := func(members string) {
		t.Helper()
		notice := a.AwaitRequest().Expect(t, remoting.NotifyConsumerIDsChanged)
		expectEqual(t, "group", notice.Fields["consumerGroup"], "G")
		expectEqual(t, "one way", notice.IsOneWay(), true)
		expectEqual(t, "members", a.members(), `{"consumerIdList":[`+members+`]}`)
	}
	for _, leave := range []func(client){
		func(b client) { _ = b.Conn.Close() },
		func(b client) { b.Call(remoting.UnregisterClient, queueFields(nil), "").Expect(t, remoting.Success) },
		func(b client) { b.heartbeat(`b"|`, subscriptionData{}).Expect(t, remoting.Success) },
	} {
		b := h.dial()
		b.join(`b"|`)
		expectNotice(`"a","b\"|"`)
		leave(b)
		expectNotice(`"a"`)
	}

	a.heartbeat("a", subscriptionData{Version: 2}, "G").Expect(t, remoting.Success)
	expectEqual(t, "notices of a renewal", len(a.TakeRequests()), 0)
	h.dial().join("a")
	expectNotice(`"a"`)
}

func TestRefusedHeartbeats(t *testing.T) {
	c := start(t).dial()
	for body, remark := range map[string]string{
		`{"clientID":`:                       "JSON",
		`{}`:                                 "clientID",
		`{"clientID":"a","withoutSub":true}`: "withoutSub",
		`{"clientID":"a","consumerDataSet":[{}]}`: "group name",
		strings.Repeat(" ", maxJSONBodyBytes+1):   "1048576",
	} {
		expectRefused(t, c.Call(remoting.HeartBeat, nil, body), remoting.InvalidParameter, remark)
	}
	sql := `{"subscriptionData":{"expressionType":"SQL92","subString":"a >"}}`
	expectRefused(t, c.Call(remoting.CheckClientConfig, nil, sql), remoting.SubscriptionParseFailed, "SQL92")

	var groups []string
	for i := range 1025 {
		groups = append(groups, "G"+strconv.Itoa(i))
	}
	expectRefused(t, c.heartbeat("a", subscriptionData{}, groups...), remoting.SystemError, "1024 groups")
}

func TestOneConnectionCannotUseUpTheRoomForSubscriptions(t *testing.T) {
	h := start(t)
	greedy := h.dial()
	// Each size is tried until it is refused, which leaves no room for a smaller one.
	for id, size := 0, 1<<19; size > 0; id++ {
		body := fmt.Sprintf(`{"clientID":"%d","consumerDataSet":[{"groupName":"g%[1]d","subscriptionDataSet":[{"topic":%q}]}]}`, id, strings.Repeat("t", size))
		if greedy.Call(remoting.HeartBeat, nil, body).Code != remoting.Success {
			size /= 2
		}
	}
	h.dial().heartbeat("modest", subscriptionData{}, "G").Expect(t, remoting.Success)
}
