package admin

import (
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

func bodiesIn(stored string) string {
	var bodies []string
	for _, m := range primitive.DecodeMessage([]byte(stored)) {
		bodies = append(bodies, string(m.Body))
	}
	return strings.Join(bodies, " ")
}

func query(key string, limit int, from, through int64) fields {
	return fields{"topic": "T", "key": key, "maxNum": limit, "beginTimestamp": from, "endTimestamp": through}
}

func TestQueryByKeyAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, first := start(t), time.Now().UnixMilli()
		for _, name := range []string{"a", "b", "c"} {
			time.Sleep(time.Millisecond / 2)
			h.send(1, "KEYS=all key-"+name+";UNIQ_KEY=U"+name+";", name)
			time.Sleep(time.Millisecond / 2)
		}
		for want, f := range map[string]fields{
			"c b a": query("all", 64, 0, math.MaxInt64),
			"c b":   query("all", 2, -5, math.MaxInt64),
			"b":     query("all", 64, first+1, first+1),
			"a":     query("key-a", 64, 0, math.MaxInt64),
			"c":     query("Uc", 64, 0, math.MaxInt64),
		} {
			expect(t, bodiesIn(h.call(remoting.QueryMessage, f, "")), want)
		}
		h.expectRefusal(remoting.QueryMessage, query("key", 64, 0, math.MaxInt64), "", remoting.QueryNotFound, `"key"`)
	})
}

func TestQueryFitsAFrame(t *testing.T) {
	h := start(t)
	for range 5 {
		h.send(0, "KEYS=k;", strings.Repeat("x", model.MaxBodyBytes))
	}
	expect(t, len(primitive.DecodeMessage([]byte(h.call(remoting.QueryMessage, query("k", 64, 0, math.MaxInt64), "")))), 3)
}

func TestViewByID(t *testing.T) {
	h := start(t)
	for _, properties := range []string{"", "DELAY=18;"} {
		expect(t, bodiesIn(h.call(remoting.ViewMessageByID, fields{"offset": h.send(0, properties, "m").Handle}, "")), "m")
	}
	h.expectRefusal(remoting.ViewMessageByID, fields{"offset": 12345}, "", remoting.SystemError, "no message")
}

func TestMessageFromAnotherDoorIsFoundByItsUniqueKey(t *testing.T) {
	h := start(t)
	shown := primitive.DecodeMessage([]byte(h.call(remoting.ViewMessageByID, fields{"offset": h.publish("plain").Handle}, "")))[0]
	key := shown.GetProperty("UNIQ_KEY")
	expect(t, bodiesIn(h.call(remoting.QueryMessage, query(key, 1, math.MaxInt64, math.MaxInt64), "")), "plain")
	h.expectRefusal(remoting.QueryMessage, query(shown.OffsetMsgId, 1, 0, math.MaxInt64), "", remoting.QueryNotFound, "no message")
}
