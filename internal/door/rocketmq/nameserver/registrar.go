package nameserver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const (
	// registerEvery is upstream's period, a quarter of the time after which a NameServer drops a broker.
	registerEvery = 30 * time.Second
	// lookEvery is how soon a change is registered, or a NameServer that was down is tried again.
	lookEvery = time.Second
	// announcePatience is well within the time that admin tools wait for an answer.
	announcePatience = 2 * time.Second
)

// RegistrarOptions configure a Registrar.
type RegistrarOptions struct {
	Local *Local
	// NameServers are each a host:port.
	NameServers []string
	// Bound is the address on which the broker listens. If that is every address, and none is advertised,
	// each NameServer is given the one from which it was dialled.
	Bound  netip.Addr
	Logger *slog.Logger
	// Dial defaults to TCP.
	Dial DialFunc
}

// A Registrar keeps the local broker registered with NameServers of either make. One that is down
// holds up no other.
type Registrar struct {
	RegistrarOptions
	// changes counts those to the broker's topics.
	changes   atomic.Uint64
	announces []chan chan struct{}

	stopListening func()
	stop          context.CancelFunc
	running       sync.WaitGroup
}

// StartRegistrar starts to register. Shutdown must follow.
func StartRegistrar(o RegistrarOptions) *Registrar {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	ctx, stop := context.WithCancel(context.Background())
	r := &Registrar{RegistrarOptions: o, stop: stop}
	r.stopListening = o.Local.Model.Broker.Listen(broker.Listener{TopicChanged: func(*broker.Topic) { r.changes.Add(1) }})
	for _, address := range o.NameServers {
		announce := make(chan chan struct{})
		r.announces = append(r.announces, announce)
		e := &enrolment{Registrar: r, nameServer: address}
		r.running.Go(func() { e.run(ctx, announce) })
	}
	return r
}

// Announce registers a change to topics or groups at once, and waits a moment for the NameServers to
// have it, since a tool that has made a topic goes on to ask for its route.
func (r *Registrar) Announce(ctx context.Context) {
	r.changes.Add(1)
	ctx, cancel := context.WithTimeout(ctx, announcePatience)
	defer cancel()
	var waiting sync.WaitGroup
	for _, announce := range r.announces {
		waiting.Go(func() {
			done := make(chan struct{})
			select {
			case announce <- done:
			case <-ctx.Done():
			}
			select {
			case <-done:
			case <-ctx.Done():
			}
		})
	}
	waiting.Wait()
}

// Shutdown unregisters the broker. It waits for no NameServer longer than one request takes to time out.
func (r *Registrar) Shutdown(context.Context) error {
	r.stopListening()
	r.stop()
	r.running.Wait()
	return nil
}

// enrolment is the broker's standing with one NameServer. One goroutine owns it.
type enrolment struct {
	*Registrar
	nameServer string

	// client is nil unless the broker is registered, at address.
	client  *client
	address string
	// table is what the NameServer was last told, and when, and what it was made from.
	table       remoting.TopicTable
	told        time.Time
	seenChanges uint64
	seenGroups  []string
	// problem is the last failure that was logged.
	problem string
}

func (e *enrolment) run(ctx context.Context, announce <-chan chan struct{}) {
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for e.keepUp(ctx); ctx.Err() == nil; {
		select {
		case done := <-announce:
			e.keepUp(ctx)
			close(done)
		case <-ticker.C:
			e.keepUp(ctx)
		case <-ctx.Done():
		}
	}
	e.withdraw(context.WithoutCancel(ctx))
}

func (e *enrolment) withdraw(ctx context.Context) {
	if e.client != nil {
		// If this fails, closing the connection has the same effect.
		_, _ = e.client.call(ctx, remoting.Packet{Code: remoting.UnregisterBroker, Fields: e.identity()})
		e.disconnect()
	}
}

func (e *enrolment) keepUp(ctx context.Context) {
	if e.client != nil && e.client.isClosed() {
		e.disconnect()
	}
	// Other NameServers know a cluster by its master alone.
	if m := e.Local.Model; !m.HasMajority() || !m.Layout().Master.Self {
		e.withdraw(ctx)
		return
	}
	changes, groups := e.changes.Load(), e.Local.Model.Consumers.Groups()
	if e.client != nil && changes == e.seenChanges && slices.Equal(groups, e.seenGroups) && time.Since(e.told) < registerEvery {
		return
	}
	e.seenChanges, e.seenGroups = changes, groups

	var err error
	isNew := e.client == nil
	if isNew {
		err = e.connect(ctx)
	}
	if err == nil {
		err = e.register(ctx)
	}
	switch {
	case err == nil && (isNew || e.problem != ""):
		e.problem = ""
		e.Logger.Info("registered with a NameServer", "nameserver", e.nameServer, "broker", e.Local.Model.BrokerName, "address", e.address)
	case err != nil && ctx.Err() == nil && err.Error() != e.problem:
		e.problem = err.Error()
		e.Logger.Error("cannot register with a NameServer; will keep trying", "nameserver", e.nameServer, "error", err)
	}
}

func (e *enrolment) connect(ctx context.Context) error {
	c, err := dial(ctx, e.Dial, e.nameServer)
	if err != nil {
		return err
	}
	e.client, e.table.Topics = c, nil
	if err = e.chooseAddress(); err == nil {
		err = e.checkNameIsFree(ctx)
	}
	if err != nil {
		c.close()
		e.client = nil
	}
	return err
}

func (e *enrolment) disconnect() {
	e.client.close()
	e.client = nil
}

func (e *enrolment) chooseAddress() error {
	host := e.Bound
	if !host.IsValid() || host.IsUnspecified() {
		host = remoting.AddrPort(e.client.conn.LocalAddr()).Addr()
	}
	e.address = e.Local.address(host)
	if e.Local.AdvertiseHost == "" && host.IsLoopback() && !remoting.AddrPort(e.client.conn.RemoteAddr()).Addr().IsLoopback() {
		return fmt.Errorf("its clients could not reach the broker at %s: set --rocketmq-host, or --rocketmq-advertise-host", e.address)
	}
	return nil
}

// checkNameIsFree keeps the broker from taking another's place in routes, which a NameServer would
// allow. Clients would then apply each broker's offsets to the other's queues.
func (e *enrolment) checkNameIsFree(ctx context.Context) error {
	answer, err := e.client.call(ctx, remoting.Packet{Code: remoting.GetBrokerClusterInfo})
	if err != nil {
		return err
	}
	var info clusterInfo
	if err := json.Unmarshal(quoteNumericKeys(answer.Body), &info); err != nil {
		return fmt.Errorf("cannot read its list of brokers: %w", err)
	}
	name := e.Local.Model.BrokerName
	for _, address := range info.Brokers[name].Addresses {
		isOurs := slices.ContainsFunc(e.Local.Model.Nodes(), func(n model.Node) bool { return n.Address == address })
		if address != e.address && !isOurs {
			return fmt.Errorf("the broker at %.255q already has the name %s: choose another with --rocketmq-broker-name", address, name)
		}
	}
	return nil
}

// register sends the topics that have changed under a new version, and then all under the same one.
// Upstream's NameServer overwrites each topic that comes with a new version, so sending all of them
// first would undo wipeWritePerm whenever a topic was made.
func (e *enrolment) register(ctx context.Context) error {
	all, changed := map[string]remoting.TopicConfig{}, map[string]remoting.TopicConfig{}
	for _, t := range e.Local.Model.Catalog() {
		if all[t.Name] = configOf(&t); !reflect.DeepEqual(all[t.Name], e.table.Topics[t.Name]) {
			changed[t.Name] = all[t.Name]
		}
	}
	if len(changed) == 0 && len(all) == len(e.table.Topics) && time.Since(e.told) < registerEvery {
		return nil
	}
	version := e.table.Version
	if len(changed) > 0 {
		version = remoting.DataVersion{Timestamp: time.Now().UnixMilli(), Counter: version.Counter + 1}
	}
	if len(changed) > 0 && len(changed) < len(all) {
		if err := e.send(ctx, remoting.TopicTable{Topics: changed, Version: version}, false); err != nil {
			return err
		}
	}
	table := remoting.TopicTable{Topics: all, Version: version}
	if err := e.send(ctx, table, true); err != nil {
		return err
	}
	e.table, e.told = table, time.Now()
	return nil
}

func (e *enrolment) send(ctx context.Context, table remoting.TopicTable, complete bool) error {
	request, err := remoting.JSONPacket(registerBody{table})
	if err == nil {
		request.Code, request.Fields = remoting.RegisterBroker, e.identity()
		request.Fields["bodyCrc32"], request.Fields[fieldComplete] = strconv.Itoa(int(checksum(request.Body))), strconv.FormatBool(complete)
		_, err = e.client.call(ctx, request)
	}
	if err != nil {
		// The next attempt starts afresh, since it is not known what the NameServer has.
		e.disconnect()
	}
	return err
}

func (e *enrolment) identity() map[string]string {
	m := e.Local.Model
	return map[string]string{
		"clusterName": m.Cluster, "brokerName": m.BrokerName, "brokerAddr": e.address, "brokerId": strconv.Itoa(masterID),
		"haServerAddr": "", "compressed": "false",
	}
}
