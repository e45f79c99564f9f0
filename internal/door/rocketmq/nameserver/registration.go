package nameserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"time"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const (
	// brokerLifetime is how long a silent broker stays in routes, unless it asks for another time.
	brokerLifetime    = 120 * time.Second
	maxBrokerLifetime = time.Hour

	fieldZone = "__ZONE_NAME"
	// fieldComplete is our own. Upstream ignores it.
	fieldComplete = "tribusAllTopics"
)

// plainText leaves out whatever a client would misread, since the Go client cuts a route's raw text at
// commas and quotes.
var plainText = regexp.MustCompile(`^[^\x00-\x20\x7f"\\,{}<>&]{1,255}$`)

func (s *Server) register(r *request) (remoting.Packet, error) {
	reg, err := r.registration()
	if err == nil && s.isLocal(reg.Name) {
		if reg.address == s.local.address(r.reached) {
			// The local broker was given a list of NameServers that has its own.
			return remoting.Packet{}, nil
		}
		err = fmt.Errorf("the broker name %s is that of this NameServer's own broker: give Tribus another with --rocketmq-broker-name", reg.Name)
	}
	var master replica
	if err == nil {
		r.registered = true
		master, err = s.fleet.register(reg)
	}
	if err != nil {
		s.logger.Warn("refused a broker's registration", "client", r.client, "error", err)
		return remoting.Packet{}, err
	}

	// Brokers learn from the answer which topics are ordered. They can do without it.
	answer, _ := s.kvList(orderedTopicsNamespace)
	if reg.id != masterID && master.address != "" {
		answer.Fields = map[string]string{"masterAddr": master.address, "haServerAddr": master.haAddress}
	}
	return answer, nil
}

func (r *request) registration() (*registration, error) {
	args := r.Args()
	reg := &registration{
		brokerData: brokerData{Cluster: r.text("clusterName"), Name: r.text("brokerName"), Zone: r.text(fieldZone), ActingMaster: r.isSet("enableActingMaster")},
		id:         args.Int64("brokerId"),
		replica:    replica{address: r.text("brokerAddr"), haAddress: r.text("haServerAddr"), session: r.session, lifetime: brokerLifetime},
		complete:   r.isSet(fieldComplete),
	}
	if millis := args.OptionalInt64("heartbeatTimeoutMillis"); millis > 0 {
		reg.lifetime = time.Duration(min(millis, maxBrokerLifetime.Milliseconds())) * time.Millisecond
	}
	sum := args.OptionalInt32("bodyCrc32")
	if err := args.Err(); err != nil {
		return nil, model.Invalid(err)
	}
	for _, text := range []string{reg.Cluster, reg.Name, reg.address, cmp.Or(reg.haAddress, "-"), cmp.Or(reg.Zone, "-")} {
		if !plainText.MatchString(text) {
			return nil, model.Refuse(remoting.InvalidParameter, "a broker's names and addresses are 1 to 255 bytes without spaces, quotes, commas or braces, unlike %.255q", text)
		}
	}
	if _, _, err := net.SplitHostPort(reg.address); err != nil || reg.id < 0 {
		return nil, model.Refuse(remoting.InvalidParameter, "a broker needs a host:port and an id from 0, not %s and %d", reg.address, reg.id)
	}
	if sum != 0 && sum != checksum(r.Body) {
		return nil, model.Refuse(remoting.SystemError, "the body does not match bodyCrc32")
	}
	var err error
	if reg.table, err = decodeTopics(r.Body, r.isSet("compressed")); err != nil {
		return nil, model.Refuse(remoting.InvalidParameter, "cannot read the broker's topics: %v", err)
	}
	reg.version = reg.table.Version
	return reg, nil
}

func (s *Server) unregister(r *request) (remoting.Packet, error) {
	s.fleet.drop("it unregistered", func(set *replicaSet, replica *replica) bool {
		return set.Name == r.text("brokerName") && replica.address == r.text("brokerAddr")
	})
	return remoting.Packet{}, nil
}

func (s *Server) heartbeat(r *request) (remoting.Packet, error) {
	s.fleet.renew(r.text("brokerName"), r.text("brokerAddr"))
	return remoting.Packet{}, nil
}

// queryDataVersion tells a broker whether it needs to register again.
func (s *Server) queryDataVersion(r *request) (answer remoting.Packet, err error) {
	var theirs remoting.DataVersion
	if err := json.Unmarshal(r.Body, &theirs); err != nil {
		return answer, model.Invalid(err)
	}
	ours, found := s.fleet.renew(r.text("brokerName"), r.text("brokerAddr"))
	if found {
		answer, err = remoting.JSONPacket(ours)
	}
	answer.Fields = map[string]string{"changed": strconv.FormatBool(!found || ours != theirs)}
	return answer, err
}

func (s *Server) registerTopic(r *request) (remoting.Packet, error) {
	var route struct {
		Queues []queueData `json:"queueDatas"`
	}
	if err := json.Unmarshal(quoteNumericKeys(r.Body), &route); err != nil {
		return remoting.Packet{}, model.Invalid(err)
	}
	return remoting.Packet{}, s.fleet.registerTopic(r.text("topic"), route.Queues)
}
