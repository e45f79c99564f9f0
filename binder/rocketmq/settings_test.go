package rocketmq

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	mq "github.com/apache/rocketmq-client-go/v2/producer"
	"pgregory.net/rapid"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/rocketmqclient"
)

func TestWhatIsNotObeyedIsRefusedByName(t *testing.T) {
	for key, value := range map[string]string{
		"consumerModel": "BroadCasting", "autoCommit": "false", "consumeTimeout": "15", "mspProperties": "UNIQ_KEY",
		"nameServerDomain": "http://example.com", "enableTLS": "true", "caCert": "x",
	} {
		_, err := parseSettings(map[string]string{"nameServer": "a:1", key: value})
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), key) {
			t.Errorf("%s gave %v", key, err)
		}
	}
	for key, value := range map[string]string{"nameServer": "no port", "accessKey": "alone", "fromWhere": "x", "producerQueueSelector": "manual", "consumeTimestamp": "noon"} {
		values := map[string]string{"nameServer": "a:1"}
		values[key] = value
		if _, err := parseSettings(values); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s gave %v", key, err)
		}
	}
}

func TestNamesAreSpelledForRocketMQ(t *testing.T) {
	s, err := parseSettings(map[string]string{"nameServer": "a:1;http://b:2", "nameSpace": "shop"})
	if err != nil || !slices.Equal(s.connection.NameServers, []string{"a:1", "b:2"}) {
		t.Fatal(s, err)
	}
	if name, _ := s.topicName("orders.eu/1"); name != "shop%orders%2Eeu%2F1" || s.destinationOf(name) != "orders.eu/1" {
		t.Errorf("got %s", name)
	}
	if _, err := s.groupName(strings.Repeat("g", 116)); err == nil {
		t.Error("took a group whose retry topic has too long a name")
	}
}

func TestRetriesAreNeverEarly(t *testing.T) {
	for delay, level := range map[time.Duration]int{0: 1, time.Second: 1, time.Second + 1: 2, time.Hour: 17, 24 * time.Hour: 18} {
		if got := levelFor(delay); got != level {
			t.Errorf("%v has level %d, want %d", delay, got, level)
		}
	}
}

func TestEveryQueueFallsToOneMember(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		queues, members := make([]rocketmqclient.Queue, rapid.IntRange(0, 20).Draw(t, "queues")), rapid.IntRange(1, 20).Draw(t, "members")
		for i := range queues {
			queues[i].Number = i
		}
		var all []rocketmqclient.Queue
		for place := range members {
			own := share(queues, place, members)
			if want := (len(queues) + members - 1 - place) / members; len(own) != want {
				t.Fatalf("member %d has %d queues, want %d", place, len(own), want)
			}
			all = append(all, own...)
		}
		if !slices.Equal(all, queues) {
			t.Fatalf("got %v", all)
		}
	})
}

func TestAnyHeaderSurvivesAndInstructsNobody(t *testing.T) {
	text := rapid.OneOf(rapid.SampledFrom([]string{"", "a", "\x01", "a\x02b", "\xff", "DELAY", "TRAN_MSG", "UNIQ_KEY", propertyEscaped, propertyEmpty}), rapid.StringN(0, 4, -1))
	rapid.Check(t, func(t *rapid.T) {
		sent := binder.Message{Key: text.Draw(t, "key"), Moved: true, Body: []byte("x")}
		for range rapid.IntRange(0, 5).Draw(t, "count") {
			sent.Headers = append(sent.Headers, binder.Header{Name: text.Draw(t, "name"), Value: text.Draw(t, "value")})
		}
		properties, err := writeProperties(&sent)
		if err != nil || properties["DELAY"]+properties["TRAN_MSG"] != "" {
			t.Fatal(properties, err)
		}
		stored := remoting.StoredMessage{Body: sent.Body}
		for name, value := range properties {
			stored.Properties = remoting.AppendProperty(stored.Properties, name, []byte(value))
		}
		got, err := receive(&stored).delivery("orders", "")
		for _, headers := range [][]binder.Header{sent.Headers, got.Headers} {
			slices.SortFunc(headers, func(a, b binder.Header) int { return strings.Compare(a.Name+"="+a.Value, b.Name+"="+b.Value) })
		}
		if sent.Moved = false; err != nil || !reflect.DeepEqual(got.Message, sent) {
			t.Fatalf("got %+v, %v", got.Message, err)
		}
	})
}

func TestTLSOfOneClientLeavesOthersAlone(t *testing.T) {
	usesTLS := func(options ...mq.Option) bool {
		p, err := mq.NewDefaultProducer(append(options, mq.WithNameServer([]string{"127.0.0.1:1"}))...)
		if err != nil {
			t.Fatal(err)
		}
		return reflect.ValueOf(p).Elem().FieldByName("options").FieldByName("RemotingClientConfig").Elem().FieldByName("UseTls").Bool()
	}
	if !usesTLS(unshareConnectionSettings, mq.WithTls(true)) || usesTLS() {
		t.Error("the setting is shared")
	}
}
