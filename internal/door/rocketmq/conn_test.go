package rocketmq

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
)

func (h *harness) shutDown() {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), remotingtest.Patience)
	defer cancel()
	if err := h.server.Shutdown(ctx); err != nil {
		h.t.Fatal(err)
	}
}

func TestUnsupportedRequestIsNamed(t *testing.T) {
	expectRefused(t, start(t).dial().Call(9999, nil, ""), remoting.RequestCodeNotSupported, "9999")
}

func TestFrameSplitAtAnyByte(t *testing.T) {
	h := start(t)
	c := h.dial()
	send := c.Request(remoting.SendMessage, sendFields(fields{"properties": "TAGS\x01a"}), "body")
	for cut := range send {
		// The first answer shows that the server has read the part after it.
		c.Write(append(c.Request(9999, nil, ""), send[:cut]...))
		c.Receive().Expect(t, remoting.RequestCodeNotSupported)
		c.Write(send[cut:])
		c.Receive().Expect(t, remoting.Success)
	}
	expectEqual(t, "stored", c.offset(remoting.GetMaxOffset, nil), strconv.Itoa(len(send)))
}

func TestMalformedFrameHarmsNothingBeforeIt(t *testing.T) {
	h := start(t)
	for _, bad := range []string{
		"\x01\x00\x00\x01",
		"\x00\x00\x00\x00",
		"\x00\x00\x00\x05\x00\x00\x00\x01{",
		"\x00\x00\x00\x05\x01\x00\x00\x01\x00",
		"\x16\x03\x01\x02\x00",
	} {
		c := h.dial()
		c.Write(append(c.Request(remoting.SendMessage, sendFields(nil), "a"), bad...))
		c.Receive().Expect(t, remoting.Success)
		c.ExpectClosed()
	}
	expectEqual(t, "stored", h.dial().offset(remoting.GetMaxOffset, nil), "5")
}

func TestIdleConnectionIsClosed(t *testing.T) {
	c := startWith(t, model.Options{}, Options{IdleTimeout: 20 * time.Millisecond}).dial()
	c.ExpectClosed()
}

func TestClientThatStopsReadingIsDisconnected(t *testing.T) {
	h := start(t)
	deaf, other := h.dial(), h.dial()
	deaf.join(strings.Repeat("d", maxClientIDBytes))
	other.join("other")
	other.send(nil, strings.Repeat("x", 1<<20))

	// Pulls fill its socket and then wait; the other answers overflow.
	deaf.Write([]byte(strings.Repeat(string(deaf.Request(remoting.PullMessage, pullFields(nil), "")), 100)))
	deaf.Write(deaf.Request(remoting.SendMessage, sendFields(nil), "unheard"))
	other.send(nil, "heard")
	flood := []byte(strings.Repeat(string(deaf.Request(remoting.GetConsumerListByGroup, queueFields(nil), "")), 1000))
	for {
		if _, err := deaf.Conn.Write(flood); err != nil {
			break
		}
	}
	other.AwaitRequest()
	expectEqual(t, "members", other.members(), `{"consumerIdList":["other"]}`)
	expectEqual(t, "stored", other.offset(remoting.GetMaxOffset, nil), "3")
}

func TestShutdownAnswersWhatWasReceived(t *testing.T) {
	h := start(t)
	h.topic("T", 2)
	c := h.dial()
	c.park(fields{"queueId": 1})
	send := c.Request(remoting.SendMessage, sendFields(nil), "a")
	c.Write(append(c.Request(9999, nil, ""), send...))
	c.Receive().Expect(t, remoting.RequestCodeNotSupported)
	h.shutDown()
	c.Receive().Expect(t, remoting.Success)
	c.Receive().Expect(t, remoting.ServiceNotAvailable)
	c.ExpectClosed()
}
