package rocketmq

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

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
	sql := `{"subscriptionData":{"expressionType":"SQL92","subString":"a > 1"}}`
	expectRefused(t, c.Call(remoting.CheckClientConfig, nil, sql), remoting.SubscriptionParseFailed, "SQL92")

	var groups []string
	for i := range maxGroupsPerConn + 1 {
		groups = append(groups, "G"+strconv.Itoa(i))
	}
	expectRefused(t, c.heartbeat("a", subscriptionData{}, groups...), remoting.SystemError, "1024 groups")
}

type quietPeer string

func (quietPeer) notifyGroupChanged(string) {}

func renewAs(ms *membership, id string, bytes int) error {
	return ms.renew(quietPeer(id), id, map[string]*member{"G": {group: "G", clientID: id, bytes: bytes}})
}

func TestMembershipEndsWithoutHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ms := newMembership(remoting.IdleTimeout)
		_ = renewAs(ms, "silent", 1)
		for range 3 {
			_ = renewAs(ms, "alive", 1)
			time.Sleep(remoting.IdleTimeout * 2 / 5)
		}
		if got := ms.clientIDs("G"); !slices.Equal(got, []string{"alive"}) {
			t.Errorf("members: %v", got)
		}
		time.Sleep(remoting.IdleTimeout)
		expectEqual(t, "state left", ms.clientIDs("G") == nil && len(ms.byGroup)+len(ms.byPeer)+ms.count+ms.bytes == 0, true)
	})
}

func TestMembershipIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ms := newMembership(remoting.IdleTimeout)
		expectEqual(t, "too large refused", renewAs(ms, "large", maxSubscriptionBytes+1) != nil, true)
		for i := range maxMembersPerGroup + 1 {
			expectEqual(t, "refused", renewAs(ms, strconv.Itoa(i), 1) != nil, i == maxMembersPerGroup)
		}
		expectEqual(t, "renewal in a full group", renewAs(ms, "0", 1), nil)
	})
}

func TestOneConnectionCannotUseUpTheRoomForSubscriptions(t *testing.T) {
	h := start(t)
	greedy := h.dial()
	// Each size is tried until it is refused, which leaves no room for a smaller one.
	for id, topics := 0, 1<<17; topics > 0; id++ {
		body := fmt.Sprintf(`{"clientID":"%d","consumerDataSet":[{"groupName":"g%[1]d","subscriptionDataSet":[%s{}]}]}`, id, strings.Repeat("{},", topics-1))
		if greedy.Call(remoting.HeartBeat, nil, body).Code != remoting.Success {
			topics /= 2
		}
	}
	h.dial().heartbeat("modest", subscriptionData{}, "G").Expect(t, remoting.Success)
}
