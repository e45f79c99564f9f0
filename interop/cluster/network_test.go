//go:build interop && linux

package cluster

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

const size = 3

// A network is named after the clients' namespace, which holds a bridge to that of each node.
type network string

func (n network) namespace(node int) string { return fmt.Sprintf("%s-%d", n, node) }

func host(node int) string { return fmt.Sprint("10.77.0.", 11+node) }

// addresses returns one port of every node.
func addresses(port int) (all []string) {
	for node := range size {
		all = append(all, fmt.Sprint(host(node), ":", port))
	}
	return all
}

func ip(t *testing.T, format string, args ...any) {
	t.Helper()
	command := fmt.Sprintf(format, args...)
	if output, err := exec.Command("ip", strings.Fields(command)...).CombinedOutput(); err != nil {
		t.Fatalf("ip %s: %v\n%s", command, err, output)
	}
}

// newNetwork makes namespaces that last as long as the test.
func newNetwork(t *testing.T) network {
	add := func(name string) {
		ip(t, "netns add %s", name)
		t.Cleanup(func() { ip(t, "netns delete %s", name) })
		ip(t, "-n %s link set lo up", name)
	}
	n := network("tribus-" + rand.Text()[:8])
	add(string(n))
	ip(t, "-n %s link add hub up type bridge", n)
	ip(t, "-n %s address add 10.77.0.1/24 dev hub", n)
	for node := range size {
		add(n.namespace(node))
		ip(t, "-n %s link add cable%d type veth peer name eth0 netns %s", n, node, n.namespace(node))
		ip(t, "-n %s link set cable%d master hub up", n, node)
		ip(t, "-n %s address add %s/24 dev eth0", n.namespace(node), host(node))
		ip(t, "-n %s link set eth0 up", n.namespace(node))
	}
	return n
}

// unplug cuts a node off from everything, so that nothing tells the others of its fate.
func (n network) unplug(t *testing.T, node int) (heal func()) {
	ip(t, "-n %s link set cable%d down", n, node)
	return func() { ip(t, "-n %s link set cable%d up", n, node) }
}

// block drops what one node sends to another.
func (n network) block(t *testing.T, from, to int) (heal func()) {
	ip(t, "-n %s route add blackhole %s", n.namespace(from), host(to))
	return func() { ip(t, "-n %s route delete blackhole %s", n.namespace(from), host(to)) }
}
