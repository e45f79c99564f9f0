package nameserver

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const (
	localAddress = " [0:127.0.0.1:10911]"
	onOld        = "old 8/8/6 [0:h:1]"
)

func with(f fields, name, value string) fields {
	f = maps.Clone(f)
	f[name] = value
	return f
}

func TestRoutesJoinTheLocalBrokerAndRegisteredOnes(t *testing.T) {
	local := newLocal(t)
	p := startPiped(t, local)
	p.join(identity("old", 0, "h:1"), "orders", "legacy")
	p.expectRoute("orders", "b 4/4/6"+localAddress+"; "+onOld)
	p.expectRoute("legacy", onOld)
	p.expectRoute("%RETRY%any", "b 1/1/6"+localAddress)

	must(t, local.Model.PutTopic("orders", 2, model.TopicSettings{ReadQueues: 4, Perm: model.PermRead}))
	p.expectRoute("orders", "b 4/2/4"+localAddress+"; "+onOld)
	must(t, local.Model.SetPermission(model.PermRead))
	p.expectRoute(model.TemplateTopic, "b 8/8/5"+localAddress)

	p.join(with(identity("far", 0, "h:2"), "clusterName", "d"), "orders", "remote")
	list := func(code remoting.Code, f fields) string { return string(p.call(code, f).Body) }
	expect(t, list(remoting.GetTopicsByCluster, fields{"cluster": "d"}), `{"topicList":["orders","remote"]}`)
	expect(t, list(remoting.GetTopicsByCluster, fields{"cluster": "e"}), `{"topicList":[]}`)
	expect(t, list(remoting.GetAllTopicList, nil), `{"topicList":["RMQ_SYS_TRACE_TOPIC","TBW102","b","c","c_REPLY_TOPIC","legacy","orders","remote"]}`)
	expect(t, list(remoting.GetSystemTopicList, nil), `{"topicList":["b","c","d","far","old"],"brokerAddr":"127.0.0.1:10911"}`)

	p.call(remoting.DeleteTopicInNameServer, fields{"topic": "orders", "clusterName": "d"})
	p.expectRoute("orders", "b 4/2/4"+localAddress+"; "+onOld)
}

func TestBrokersLeaveRoutes(t *testing.T) {
	who := identity("old", 0, "h:1")
	for name, leave := range map[string]func(*piped, *peer){
		"unregistered": func(p *piped, _ *peer) { p.call(remoting.UnregisterBroker, who) },
		"disconnected": func(_ *piped, c *peer) { _ = c.conn.Close() },
		"silent": func(p *piped, c *peer) {
			// The connection stays busy, as one does that also asks for routes.
			for _, renewal := range []remoting.Code{remoting.BrokerHeartbeat, remoting.QueryDataVersion, remoting.GetBrokerClusterInfo} {
				time.Sleep(brokerLifetime - time.Second)
				p.expectRoute("a", onOld)
				c.call(renewal, who, "{}")
			}
			time.Sleep(time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := startPiped(t, nil)
				leave(p, p.join(who, "a", "b"))
				synctest.Wait()
				p.expectRoute("a", "")
				expect(t, p.fleet.bytes, 0)
			})
		})
	}
}

func TestBrokerOutlivesItsEarlierConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPiped(t, nil)
		first := p.join(identity("old", 0, "h:1"), "a", "b")
		p.join(with(identity("old", 0, "h:1"), "heartbeatTimeoutMillis", "5000"), "a", "b")
		_ = first.conn.Close()
		time.Sleep(4 * time.Second)
		p.expectRoute("a", onOld)
		time.Sleep(2 * time.Second)
		p.expectRoute("a", "")
	})
}

func TestSlavesAndFailover(t *testing.T) {
	p := startPiped(t, nil)
	p.join(identity("old", 0, "h:1"), "a", "b")
	slave := p.connect()
	answer := slave.call(remoting.RegisterBroker, identity("old", 1, "h:2"), topicsBody(remoting.DataVersion{}, "a", "stale"))
	expect(t, answer.Fields["masterAddr"]+" "+answer.Fields["haServerAddr"], "h:1 ha-h:1")
	p.expectRoute("a", "old 8/8/6 [0:h:1 1:h:2]")
	p.expectRoute("stale", "")
	expect(t, string(p.call(remoting.GetBrokerMemberGroup, identity("old", 0, "")).Body),
		`{"brokerMemberGroup":{"cluster":"c","brokerName":"old","brokerAddrs":{"0":"h:1","1":"h:2"}}}`)

	slave.call(remoting.RegisterBroker, identity("old", 0, "h:2"), topicsBody(remoting.DataVersion{StateVersion: 2}, "a", "b"))
	deposed := p.connect().call(remoting.RegisterBroker, identity("old", 0, "h:1"), topicsBody(remoting.DataVersion{StateVersion: 1}, "a", "b"))
	expect(t, deposed.Code, remoting.SystemError)
	p.expectRoute("a", "old 8/8/6 [0:h:2]")
}

func TestTopicsAreAddedOneAtATime(t *testing.T) {
	p, who := startPiped(t, nil), identity("old", 0, "h:1")
	c := p.join(who, "a", "b")
	changed := func(counter int) string {
		return c.call(remoting.QueryDataVersion, who, fmt.Sprintf(`{"counter":%d}`, counter)).Fields["changed"]
	}
	expect(t, changed(1)+" "+changed(2), "false true")
	c.call(remoting.RegisterBroker, who, topicsBody(remoting.DataVersion{Counter: 2}, "c"))
	c.call(remoting.RegisterTopic, fields{"topic": "d"}, `{"queueDatas":[{"brokerName":"old","readQueueNums":8,"writeQueueNums":8,"perm":6}]}`)
	for _, topic := range []string{"a", "c", "d"} {
		p.expectRoute(topic, onOld)
	}
}

func TestWipeLastsUntilItIsUndone(t *testing.T) {
	local := newLocal(t)
	p, who := startPiped(t, local), identity("old", 0, "h:1")
	c := p.join(who, "orders", "b")
	expect(t, p.call(remoting.WipeWritePermOfBroker, fields{"brokerName": "old"}).Fields["wipeTopicCount"], "2")
	c.call(remoting.RegisterBroker, who, topicsBody(remoting.DataVersion{Counter: 2}, "orders", "new"))
	p.expectRoute("orders", "b 4/4/6"+localAddress+"; old 8/8/4 [0:h:1]")
	p.expectRoute("new", "old 8/8/4 [0:h:1]")

	expect(t, p.call(remoting.AddWritePermOfBroker, fields{"brokerName": "old"}).Fields["addTopicCount"], "3")
	p.call(remoting.WipeWritePermOfBroker, fields{"brokerName": "b"})
	p.expectRoute("orders", "b 4/4/4"+localAddress+"; "+onOld)
	p.call(remoting.AddWritePermOfBroker, fields{"brokerName": "b"})
	p.expectRoute(model.TemplateTopic, "b 8/8/7"+localAddress)
	expect(t, p.call(remoting.WipeWritePermOfBroker, fields{"brokerName": "misspelt"}).Code, remoting.SystemError)
}

func TestZones(t *testing.T) {
	p := startPiped(t, nil)
	p.join(with(identity("east", 0, "h:1"), fieldZone, "e"), "a", "b")
	p.join(with(identity("west", 0, "h:2"), fieldZone, "w"), "a", "b")
	route := string(p.call(remoting.GetRouteInfoByTopic, fields{"topic": "a", "__ZONE_MODE": "true", fieldZone: "W"}).Body)
	expect(t, strings.Contains(route, "west") && !strings.Contains(route, "east"), true)
}

// compressed takes counts and texts.
func compressed(parts ...any) string {
	var plain []byte
	for _, part := range parts {
		if text, ok := part.(string); ok {
			plain = append(binary.BigEndian.AppendUint32(plain, uint32(len(text))), text...)
		} else {
			plain = binary.BigEndian.AppendUint32(plain, uint32(part.(int)))
		}
	}
	var out bytes.Buffer
	w := zlib.NewWriter(&out)
	_, _ = w.Write(plain)
	_ = w.Close()
	return out.String()
}

const staticTopic = `{"bname":"old","currIdMap":{0:0,1:1},"scope":"1:2","topic":"a"}`

var bodies = map[string]string{
	"4.9":  compressed(`{"counter":1}`, 2, "a 8 8 6 SINGLE_TAG", "b 1 1 6 SINGLE_TAG", "[]"),
	"5.x":  compressed(`{"counter":1}`, 2, `a 8 8 6 SINGLE_TAG {"k":"v w"}`, "b 1 1 6 SINGLE_TAG {}", "[]", 1, staticTopic),
	"JSON": strings.Replace(topicsBody(remoting.DataVersion{}, "a", "b"), `"dataVersion"`, `"topicQueueMappingInfoMap":{"a":`+staticTopic+`},"dataVersion"`, 1),
}

func TestBodiesOfRegistrations(t *testing.T) {
	for name, body := range bodies {
		p := startPiped(t, nil)
		who := with(identity("old", 0, "h:1"), "bodyCrc32", fmt.Sprint(checksum([]byte(body))))
		expect(t, p.connect().call(remoting.RegisterBroker, who, body).Remark, "")
		p.expectRoute("a", onOld)
		route := string(p.call(remoting.GetRouteInfoByTopic, fields{"topic": "a"}).Body)
		expect(t, strings.Contains(route, `"topicQueueMappingByBroker":{"old":{"bname":"old","currIdMap":{"0":0,"1":1},"scope":"1:2"`), name != "4.9")
	}
}

func FuzzDecodeTopics(f *testing.F) {
	for _, body := range bodies {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if table, err := decodeTopics(body, false); err == nil {
			// What was accepted goes into routes.
			_, err := remoting.JSONPacket(table.Mappings)
			must(t, err)
		}
	})
}

func TestRefusedRegistrationsChangeNothing(t *testing.T) {
	p, who, good := startPiped(t, newLocal(t)), identity("old", 0, "h:1"), topicsBody(remoting.DataVersion{}, "a", "z")
	for _, test := range []struct {
		who          fields
		body, remark string
	}{
		{with(who, "brokerName", "b"), good, "--rocketmq-broker-name"},
		{with(who, "brokerAddr", `h:1","x`), good, "quotes"},
		{with(who, "brokerAddr", "h"), good, "host:port"},
		{with(who, "brokerId", ""), good, "brokerId"},
		{with(who, "bodyCrc32", "1"), good, "bodyCrc32"},
		{who, "{", "cannot read"},
		{who, compressed("{}", 2, "a 8 8 6"), "past the end"},
		{who, compressed("{}", 1<<30, "a 8 8 6"), "more than"},
		{who, topicsBody(remoting.DataVersion{}, "a"), "all its topics"},
	} {
		if got := p.connect().call(remoting.RegisterBroker, test.who, test.body); got.Code == remoting.Success || !strings.Contains(got.Remark, test.remark) {
			t.Errorf("%v: got %d %q, want %q", test.who, got.Code, got.Remark, test.remark)
		}
		p.expectRoute("a", "")
	}
}

func TestKeysAndValues(t *testing.T) {
	p := startPiped(t, nil)
	key := fields{"namespace": orderedTopicsNamespace, "key": "a"}
	p.call(remoting.PutKVConfig, with(key, "value", "old:8"))
	p.call(remoting.PutKVConfig, fields{"namespace": orderedTopicsNamespace + "a", "key": "b", "value": "elsewhere"})
	expect(t, p.call(remoting.GetKVConfig, key).Fields["value"], "old:8")
	const table = `{"table":{"a":"old:8"}}`
	expect(t, string(p.call(remoting.GetKVListByNamespace, key).Body), table)
	expect(t, string(p.connect().call(remoting.RegisterBroker, identity("old", 0, "h:1"), "").Body), table)
	p.call(remoting.DeleteKVConfig, key)
	expect(t, p.call(remoting.GetKVConfig, key).Code, remoting.QueryNotFound)
	expect(t, p.call(remoting.GetKVListByNamespace, key).Code, remoting.QueryNotFound)
}
