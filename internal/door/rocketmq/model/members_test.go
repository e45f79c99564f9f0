package model

import (
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type quietPeer string

func (quietPeer) GroupChanged(string)        {}
func (quietPeer) CheckTransaction(Half) bool { return false }

func newConsumers(log *strings.Builder) *Members {
	return newMembers(Options{MemberLifetime: 2 * time.Minute, Logger: slog.New(slog.NewTextHandler(log, nil))}, true)
}

func renewAs(ms *Members, id, topic, tags string) error {
	subscriptions := map[string]Subscription{topic: NewSubscription("", tags, 0)}
	return ms.Renew(quietPeer(id), id, []*Member{{Group: "G", Subscriptions: subscriptions}})
}

func TestMembershipEndsWithoutHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ms := newConsumers(new(strings.Builder))
		_ = renewAs(ms, "silent", "T", "*")
		for range 3 {
			_ = renewAs(ms, "alive", "T", "*")
			time.Sleep(ms.lifetime * 2 / 5)
		}
		if got := ms.Of("G"); len(got) != 1 || got[0].ClientID != "alive" {
			t.Errorf("members: %v", got)
		}
		time.Sleep(ms.lifetime)
		if len(ms.Groups())+len(ms.byPeer)+len(ms.byClient)+len(ms.bytesByPeer)+ms.count+ms.bytes != 0 {
			t.Errorf("state is left: %+v", ms)
		}
	})
}

func TestMembershipIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ms := newConsumers(new(strings.Builder))
		if renewAs(ms, "large", strings.Repeat("T", maxSubscriptionBytesPerPeer), "*") == nil {
			t.Error("oversized subscriptions were admitted")
		}
		for i := range maxConsumersPerGroup + 1 {
			if err := renewAs(ms, strconv.Itoa(i), "T", "*"); (err != nil) != (i == maxConsumersPerGroup) {
				t.Fatalf("member %d: %v", i, err)
			}
		}
		if err := renewAs(ms, "0", "T", "*"); err != nil {
			t.Errorf("renewal in a full group: %v", err)
		}
	})
}

func TestMembersThatSubscribeDifferentlyAreReported(t *testing.T) {
	for _, test := range []struct{ topic, tags, want string }{
		{"T", "b||a", ""},
		{"T", "a", `second wants \"a\" and first wants \"a || b\"`},
		{"U", "a || b", `second subscribes to \"U\", and first does not`},
	} {
		synctest.Test(t, func(t *testing.T) {
			var log strings.Builder
			ms := newConsumers(&log)
			_ = renewAs(ms, "first", "T", "a || b")
			for range 2 {
				_ = renewAs(ms, "second", test.topic, test.tags)
			}
			if got := log.String(); !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
				t.Errorf("got the log %q, want %q", got, test.want)
			}
		})
	}
}
