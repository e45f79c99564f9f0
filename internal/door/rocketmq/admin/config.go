package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const brokerPermission = "brokerPermission"

// A setting is one of upstream's that has a meaning here. Its flag is empty if it is fixed.
type setting struct {
	value any
	flag  string
}

func (s *Server) settings(r *request) map[string]setting {
	m := s.model
	id, role := 0, "ASYNC_MASTER"
	if m.Clustered() {
		role = "SYNC_MASTER"
		if i := slices.IndexFunc(m.Layout().Others, func(n model.Node) bool { return n.Self }); i >= 0 {
			id, role = i+1, "SLAVE"
		}
	}
	return map[string]setting{
		brokerPermission: {value: m.Permission()},

		"brokerClusterName":        {m.Cluster, "--rocketmq-cluster"},
		"brokerName":               {m.BrokerName, "--rocketmq-broker-name"},
		"brokerIP1":                {r.storeHost.Addr(), "--rocketmq-advertise-host"},
		"listenPort":               {r.storeHost.Port(), "--rocketmq-port"},
		"namesrvAddr":              {strings.Join(s.nameServers, ";"), "--rocketmq-nameservers"},
		"messageDelayLevel":        {model.FormatDelayLevels(m.DelayLevels), "--rocketmq-delay-levels"},
		"transactionTimeOut":       {m.FirstCheck.Milliseconds(), "--rocketmq-transaction-timeout"},
		"transactionCheckInterval": {m.CheckInterval.Milliseconds(), "--rocketmq-transaction-check-interval"},
		"transactionCheckMax":      {m.MaxChecks, "--rocketmq-transaction-check-max"},

		"brokerId":                    {value: id},
		"brokerRole":                  {value: role},
		"flushDiskType":               {value: "SYNC_FLUSH"},
		"fileReservedTime":            {value: broker.DefaultMaxAge.Hours()},
		"maxMessageSize":              {value: model.MaxBodyBytes},
		"timerMaxDelaySec":            {value: int64(model.MaxDelay.Seconds())},
		"autoCreateTopicEnable":       {value: true},
		"autoCreateSubscriptionGroup": {value: true},
		"enablePropertyFilter":        {value: true},
		"messageIndexEnable":          {value: true},
		"recallMessageEnable":         {value: true},
		"timerWheelEnable":            {value: true},
		"traceTopicEnable":            {value: true},
		"useServerSideResetOffset":    {value: true},
		"aclEnable":                   {value: false},
		"authenticationEnabled":       {value: false},
		"authorizationEnabled":        {value: false},
	}
}

func (s *Server) brokerConfig(_ context.Context, r *request) (remoting.Packet, error) {
	settings := s.settings(r)
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		text = fmt.Appendf(text, "%s=%v\n", name, settings[name].value)
	}
	return remoting.Packet{Body: text, Fields: map[string]string{"version": string(encode(currentVersion()))}}, nil
}

// updateBrokerConfig changes brokerPermission, and accepts any other setting only at the value that it has.
func (s *Server) updateBrokerConfig(r *request) error {
	settings, perm := s.settings(r), s.model.Permission()
	for line := range strings.Lines(string(r.Body)) {
		name, value, _ := strings.Cut(line, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		switch known, found := settings[name]; {
		case name == "", found && fmt.Sprint(known.value) == value:
		case name == brokerPermission:
			number, err := strconv.Atoi(value)
			if err != nil {
				return model.Refuse(remoting.InvalidParameter, "%s is a number, not %.64q", name, value)
			}
			perm = model.Perm(number)
		case !found:
			return model.Refuse(remoting.NoPermission, "the broker setting %.128q is not supported", name)
		case known.flag != "":
			return model.Refuse(remoting.NoPermission, "%s cannot change while the broker runs: restart it with %s", name, known.flag)
		default:
			return model.Refuse(remoting.NoPermission, "%s is always %v", name, known.value)
		}
	}
	if perm == s.model.Permission() {
		return nil
	}
	s.logger.Info("an admin tool is changing the broker's permission", "perm", perm)
	return s.model.SetPermission(perm)
}
