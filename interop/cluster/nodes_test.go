//go:build interop && linux

package cluster

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/tribus/internal/admin"
	"example.com/tribus/internal/binarytest"
)

// nodes are the cluster's processes, on the default ports.
type nodes struct {
	network
	t              *testing.T
	binary, secret string
	folders        [size]string
	processes      [size]*binarytest.Process
}

func nameOf(node int) string { return fmt.Sprint("n", node+1) }

func startNodes(t *testing.T, n network, binary string) *nodes {
	ns := &nodes{network: n, t: t, binary: binary, secret: rand.Text() + rand.Text()}
	for node := range size {
		ns.folders[node] = t.TempDir()
	}
	for node := range size {
		ns.start(node)
	}
	ns.awaitReady()
	return ns
}

func (ns *nodes) start(node int) {
	var peers []string
	for other, address := range addresses(6222) {
		peers = append(peers, nameOf(other)+"="+address)
	}
	ns.processes[node] = ns.spawn("ip", "netns", "exec", ns.namespace(node), ns.binary, "serve",
		"--node", nameOf(node), "--peers", strings.Join(peers, ","), "--data", ns.folders[node], "--host", host(node), "--insecure",
		"--rocketmq-transaction-timeout", "2s", "--rocketmq-transaction-check-interval", "2s", "--rocketmq-transaction-check-max", "255")
}

func (ns *nodes) spawn(program string, args ...string) *binarytest.Process {
	cmd, home := exec.Command(program, args...), ns.t.TempDir()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TRIBUS_CLUSTER_SECRET=" + ns.secret}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return binarytest.Spawn(ns.t, cmd)
}

// get reports whether the answer was 200, and decodes it unless into is nil.
func get(url string, into any) bool {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	answer, err := client.Get(url)
	if err != nil {
		return false
	}
	defer answer.Body.Close()
	return answer.StatusCode == http.StatusOK && (into == nil || json.NewDecoder(answer.Body).Decode(into) == nil)
}

func (ns *nodes) awaitReady() {
	for node, address := range addresses(8222) {
		binarytest.Eventually(ns.t, nameOf(node)+" is ready", func() bool {
			ns.processes[node].ExpectRunning()
			return get("http://"+address+"/healthz", nil)
		})
	}
}

func (ns *nodes) leaderOf(topic string) (leader int) {
	binarytest.Eventually(ns.t, topic+" has a leader", func() bool {
		var topics []admin.TopicStatus
		get("http://"+addresses(8222)[0]+"/api/topics", &topics)
		for leader = range size {
			if slices.ContainsFunc(topics, func(t admin.TopicStatus) bool { return t.Name == topic && t.Leader == nameOf(leader) }) {
				return true
			}
		}
		return false
	})
	return leader
}
