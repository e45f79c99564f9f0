package rocketmq

import (
	"strings"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

const (
	// Upstream's defaults. Clients key their queues, and broadcast consumers
	// their offset files, by the broker's name.
	clusterName = "DefaultCluster"
	brokerName  = "broker-a"

	// templateTopic lends its route to a producer whose topic has none yet.
	templateTopic  = "TBW102"
	templateQueues = 8

	replyTopic       = clusterName + "_REPLY_TOPIC"
	retryTopicPrefix = "%RETRY%"

	maxGroupBytes = 255
)

// checkName applies upstream's rule for the name of a topic or group.
func checkName(kind, name string, maxBytes int) error {
	if name == "" || len(name) > maxBytes {
		return refuse(remoting.InvalidParameter, "a %s name must be 1 to %d bytes long", kind, maxBytes)
	}
	for _, c := range []byte(name) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9':
		case c == '%', c == '-', c == '_', c == '|':
		default:
			return refuse(remoting.InvalidParameter, "the %s name %q may hold only letters, digits and %% - _ |", kind, name)
		}
	}
	return nil
}

func checkGroupName(name string) error { return checkName("group", name, maxGroupBytes) }

func isRetryTopic(name string) bool {
	group, ok := strings.CutPrefix(name, retryTopicPrefix)
	return ok && checkGroupName(group) == nil
}
