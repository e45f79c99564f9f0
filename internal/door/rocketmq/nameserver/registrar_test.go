package nameserver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const onLocal = "b 4/4/6" + localAddress

func register(t *testing.T, local *Local, dial DialFunc, nameServers ...string) *Registrar {
	r := StartRegistrar(RegistrarOptions{Local: local, NameServers: nameServers, Dial: dial})
	t.Cleanup(func() { must(t, r.Shutdown(context.Background())) })
	synctest.Wait()
	return r
}

func waitOneLook() {
	time.Sleep(lookEvery)
	synctest.Wait()
}

func TestRegistrationFollowsTheBroker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		local, p := newLocal(t), startPiped(t, nil)
		m, r := local.Model, register(t, local, p.dial, "ns:1")
		p.expectRoute("orders", onLocal)
		p.expectRoute(model.TemplateTopic, "b 8/8/7"+localAddress)

		_, err := m.Destination("auto", 4)
		must(t, err)
		waitOneLook()
		p.expectRoute("auto", onLocal)

		must(t, m.PutGroup(model.DefaultGroup("g")))
		must(t, m.DeleteTopic("auto"))
		r.Announce(t.Context())
		p.expectRoute("%RETRY%g", "b 1/1/6"+localAddress)
		p.expectRoute("auto", "")

		time.Sleep(3 * brokerLifetime)
		synctest.Wait()
		p.expectRoute("orders", onLocal)
		must(t, r.Shutdown(t.Context()))
		p.expectRoute("orders", "")
	})
}

func TestNameServerThatIsDownHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		local, steady, flaky := newLocal(t), startPiped(t, nil), startPiped(t, nil)
		var up atomic.Bool
		var latest atomic.Value
		r := register(t, local, func(ctx context.Context, _, address string) (net.Conn, error) {
			switch {
			case address == "steady:1":
				return steady.dial(ctx, "", "")
			case up.Load():
				conn, err := flaky.dial(ctx, "", "")
				latest.Store(conn)
				return conn, err
			}
			<-ctx.Done()
			return nil, errors.New("no answer")
		}, "flaky:1", "steady:1")
		began := time.Now()
		r.Announce(t.Context())
		expect(t, time.Since(began), announcePatience)
		steady.expectRoute("orders", onLocal)

		up.Store(true)
		time.Sleep(callTimeout)
		flaky.expectRoute("orders", onLocal)
		must(t, latest.Load().(net.Conn).Close())
		synctest.Wait()
		waitOneLook()
		flaky.expectRoute("orders", onLocal)
	})
}

func TestRegistrarTakesNoOtherBrokersName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		local, p := newLocal(t), startPiped(t, nil)
		other := p.join(identity("b", 0, "h:1"), "orders", "x")
		register(t, local, p.dial, "ns:1")
		waitOneLook()
		p.expectRoute("orders", "b 8/8/6 [0:h:1]")
		must(t, other.conn.Close())
		synctest.Wait()
		waitOneLook()
		p.expectRoute("orders", onLocal)
	})
}

func TestBrokerMayListItsOwnNameServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		local := newLocal(t)
		p := startPiped(t, local)
		register(t, local, p.dial, "self:1")
		p.expectRoute("orders", onLocal)
	})
}

// spy hands each frame that is written to it to saw, and may claim to reach another host.
type spy struct {
	net.Conn
	saw    func(*remoting.Command)
	remote net.Addr
}

func (s spy) RemoteAddr() net.Addr { return s.remote }

func (s spy) Write(frame []byte) (int, error) {
	var cmd remoting.Command
	_, _ = cmd.Decode(slices.Clone(frame))
	s.saw(&cmd)
	return s.Conn.Write(frame)
}

func (p *piped) dialSpying(remote net.Addr, saw func(*remoting.Command)) DialFunc {
	return func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := p.dial(ctx, "", "")
		return spy{conn, saw, remote}, err
	}
}

func TestLoopbackAddressIsNotGivenToAnotherHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		local, p := newLocal(t), startPiped(t, nil)
		dial := p.dialSpying(&net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}, func(*remoting.Command) {})
		register(t, local, dial, "ns:1")
		p.expectRoute("orders", "")
		register(t, &Local{Model: local.Model, Port: 7, AdvertiseHost: "mq.example"}, dial, "ns:1")
		p.expectRoute("orders", "b 4/4/6 [0:mq.example:7]")
	})
}

// Upstream's NameServer would undo a wipe for every topic that came with a new version.
func TestNewVersionComesWithTheChangedTopicsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		local, p := newLocal(t), startPiped(t, nil)
		sent := make(chan string, 16)
		register(t, local, p.dialSpying(nil, func(cmd *remoting.Command) {
			if table, _ := decodeTopics(cmd.Body, false); cmd.Code == remoting.RegisterBroker {
				sent <- fmt.Sprint(table.Version.Counter, slices.Sorted(maps.Keys(table.Topics)))
			}
		}), "ns:1")
		const all = "[RMQ_SYS_TRACE_TOPIC TBW102 b c c_REPLY_TOPIC orders"
		expect(t, <-sent, "1 "+all+"]")
		began := time.Now()
		expect(t, <-sent, "1 "+all+"]")
		expect(t, time.Since(began), registerEvery)
		_, err := local.Model.EnsureTopic("z", 0)
		must(t, err)
		expect(t, <-sent, "2 [z]")
		expect(t, <-sent, "2 "+all+" z]")
	})
}
