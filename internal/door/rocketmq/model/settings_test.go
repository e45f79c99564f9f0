package model

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

func (b *bench) shapeOf(name string) string {
	t, err := b.Topic(name)
	if err != nil {
		return "absent"
	}
	return fmt.Sprintf("%d/%d/%d", t.ReadQueues, t.WriteQueues, t.Allowed())
}

func TestSettingsSurvivePowerLoss(t *testing.T) {
	onBench(t, func(b *bench) {
		group := DefaultGroup("g")
		group.RetryMaxTimes = 2
		b.check(b.PutGroup(group))
		b.check(b.PutTopic("T", 2, TopicSettings{ReadQueues: 8, Perm: PermRead | PermWrite, Attributes: map[string]string{"k": "v"}}))
		b.check(b.SetRequestMode("T", "g", RequestMode{Pop: true}))
		b.check(b.SetPermission(PermRead))
		b.losePower()

		topic, _ := b.Topic("T")
		b.same(b.shapeOf("T"), "8/2/4")
		b.same(topic.Attributes, "map[k:v]")
		b.same(b.Group("g"), group)
		b.same(b.RequestMode("T", "g").Pop, true)
	})
}

func TestTableMatchesAMapAcrossPowerLosses(t *testing.T) {
	onBench(t, func(b *bench) {
		keys := []string{"", "a", "a.b", "*", "> \r\n", "订单", strings.Repeat("k", broker.MaxNameBytes)}
		random, want := rand.New(rand.NewPCG(1, 2)), map[string]int{}
		for range 10 {
			table, err := OpenTable[int](b.Model, "test")
			b.check(err)
			b.same(table.Keys(), slices.Sorted(maps.Keys(want)))
			for key, value := range want {
				got, _ := table.Get(key)
				b.same(got, value)
			}
			for value := range 10 {
				if key := keys[random.IntN(len(keys))]; random.IntN(3) == 0 {
					delete(want, key)
					b.check(table.Delete(key))
				} else {
					want[key] = value
					b.check(table.Put(key, value))
				}
			}
			b.losePower()
		}
		b.same(b.Broker.Topic(settingsTopic).State().Messages, len(want))
	})
}

func TestTableRefusesWhatItCannotKeep(t *testing.T) {
	table := NewTable[string]("test")
	for key, value := range map[string]string{"\xff": "", "large": strings.Repeat("v", maxRowBytes), strings.Repeat("k", broker.MaxNameBytes+1): ""} {
		if err := table.Put(key, value); CodeOf(err) != remoting.InvalidParameter || len(table.Keys()) > 0 {
			t.Errorf("%.10q: got %v", key, err)
		}
	}
}

func TestSettingsDoNotPassToALaterTopicOfTheName(t *testing.T) {
	onBench(t, func(b *bench) {
		b.check(b.PutTopic("T", 1, TopicSettings{ReadQueues: 8}))
		b.pass(time.Second)
		b.check(b.Broker.DeleteTopic(b.Broker.Topic("T")))
		_, err := b.Broker.EnsureTopic("T", 2)
		b.check(err)
		b.same(b.shapeOf("T"), "2/2/6")
	})
}

func TestWhatASendMakes(t *testing.T) {
	onBench(t, func(b *bench) {
		b.check(b.PutTopic("closed", 1, TopicSettings{ReadQueues: 1, Perm: PermRead}))
		for _, test := range []struct {
			name  string
			asked int
			code  remoting.Code
			shape string
		}{
			{"default", 0, 0, "4/4/6"}, {"many", 99, 0, "8/8/6"}, {"%RETRY%g", 4, 0, "1/1/6"}, {"%DLQ%g", 4, 0, "1/1/6"}, {TraceTopic, 4, 0, "1/1/6"},
			{"closed", 4, remoting.NoPermission, "1/1/4"}, {TemplateTopic, 4, remoting.NoPermission, "8/8/7"},
			{"a.b", 4, remoting.InvalidParameter, "absent"}, {settingsTopic, 4, remoting.InvalidParameter, "absent"},
			{strings.Repeat("n", 128), 4, remoting.InvalidParameter, "absent"},
		} {
			if _, err := b.Destination(test.name, test.asked); err != nil || test.code != 0 {
				b.same(CodeOf(err), test.code)
			}
			b.same(b.shapeOf(test.name), test.shape)
		}
	})
}

func TestBrokerPermissionLimitsEveryTopic(t *testing.T) {
	onBench(t, func(b *bench) {
		b.send("T", "")
		b.check(b.SetPermission(0))
		for _, name := range []string{"T", "new"} {
			_, err := b.Destination(name, 0)
			b.same(CodeOf(err), remoting.NoPermission)
		}
		b.same(b.shapeOf("new"), "absent")
		topic, _ := b.Topic("T")
		group := b.Group("g")
		b.same(CodeOf(group.MayConsume(&topic)), remoting.NoPermission)
		b.same(topic.Perm, 6)
	})
}

func TestHandlesShowNothingOfTheSettings(t *testing.T) {
	onBench(t, func(b *bench) {
		b.check(b.PutGroup(DefaultGroup("g")))
		b.same(b.View(b.Broker.Topic(settingsTopic).Handle(1), func(*broker.Topic, *broker.Record) {}), broker.ErrNoMessage)
		b.same(len(b.Topics()), 0)
	})
}

func TestDelayLevelsAsText(t *testing.T) {
	for text, want := range map[string]string{
		"1s 90s,120s  48h 100ms": "1s 90s 2m 2d 100ms", "366d": "366d",
		"": "", "1": "", "0s": "", "-1s": "", "1.5s": "", "367d": "", "99999999999999999d": "",
	} {
		if levels, err := ParseDelayLevels(text); FormatDelayLevels(levels) != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %v, %v", text, levels, err)
		}
	}
}
