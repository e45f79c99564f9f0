package nameserver

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

type fields = map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// newLocal returns the broker b of cluster c, with the topic orders.
func newLocal(t *testing.T) *Local {
	m, err := model.New(model.Options{Broker: brokertest.New(t), Cluster: "c", BrokerName: "b"})
	must(t, err)
	t.Cleanup(m.Close)
	_, err = m.EnsureTopic("orders", 4)
	must(t, err)
	return &Local{Model: m, Port: 10911}
}

// piped is a Server that is reached through memory, so that a test can run on fake time.
type piped struct {
	*Server
	t       *testing.T
	serving sync.WaitGroup
}

func startPiped(t *testing.T, local *Local) *piped {
	p := &piped{Server: New(Options{Local: local}), t: t}
	t.Cleanup(p.serving.Wait)
	return p
}

func (p *piped) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	p.serving.Go(func() {
		p.serveConn(far)
		_ = far.Close()
	})
	return near, nil
}

// peer is one connection.
type peer struct {
	t      *testing.T
	conn   net.Conn
	reader *remoting.Reader
}

func (p *piped) connect() *peer {
	conn, _ := p.dial(context.Background(), "", "")
	p.t.Cleanup(func() { _ = conn.Close() })
	return &peer{p.t, conn, remoting.NewReader(conn)}
}

// call asks on a new connection.
func (p *piped) call(code remoting.Code, f fields) remoting.Packet {
	p.t.Helper()
	c := p.connect()
	defer c.conn.Close()
	return c.call(code, f, "")
}

func (c *peer) call(code remoting.Code, f fields, body string) remoting.Packet {
	c.t.Helper()
	_, err := c.conn.Write(remoting.Packet{Code: code, Fields: f, Body: []byte(body)}.Append(nil, remoting.Header{}))
	for err == nil {
		var answer *remoting.Command
		if answer, err = c.reader.Next(); answer != nil {
			return answer.Packet()
		} else if err == nil {
			err = c.reader.Fill()
		}
	}
	c.t.Fatal(err)
	return remoting.Packet{}
}

func identity(name string, id int, address string) fields {
	return fields{"clusterName": "c", "brokerName": name, "brokerId": fmt.Sprint(id), "brokerAddr": address, "haServerAddr": "ha-" + address}
}

// topicsBody has eight queues for each topic.
func topicsBody(version remoting.DataVersion, topics ...string) string {
	table := remoting.TopicTable{Topics: map[string]remoting.TopicConfig{}, Version: version}
	for _, name := range topics {
		table.Topics[name] = remoting.TopicConfig{Name: name, ReadQueues: 8, WriteQueues: 8, Perm: 6}
	}
	body, _ := json.Marshal(registerBody{table})
	return string(body)
}

// join registers a broker on a connection of its own.
func (p *piped) join(who fields, topics ...string) *peer {
	p.t.Helper()
	c := p.connect()
	answer := c.call(remoting.RegisterBroker, who, topicsBody(remoting.DataVersion{Counter: 1}, topics...))
	expect(p.t, answer.Remark, "")
	return c
}

// expectRoute takes "name read/write/perm addresses" for each broker, with semicolons between.
func (p *piped) expectRoute(topic, want string) {
	p.t.Helper()
	var parts []string
	if answer := p.call(remoting.GetRouteInfoByTopic, fields{"topic": topic}); answer.Code != remoting.TopicNotExist {
		var route routeData
		must(p.t, json.Unmarshal(answer.Body, &route))
		for i, q := range route.Queues {
			parts = append(parts, fmt.Sprintf("%s %d/%d/%d %s", q.BrokerName, q.ReadQueues, q.WriteQueues, q.Perm, strings.TrimPrefix(fmt.Sprint(route.Brokers[i].Addresses), "map")))
		}
	}
	expect(p.t, strings.Join(parts, "; "), want)
}
