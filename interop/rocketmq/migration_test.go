//go:build interop

package rocketmq

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/tribus/internal/binarytest"
)

var migration = flag.Bool("migration", false, "run TestMigration, which starts a real RocketMQ and takes minutes")

// TestMigration follows docs/rocketmq-migration.md while the shop is busy, and
// kills the old broker as soon as that page says that it has drained.
func TestMigration(t *testing.T) {
	if !*migration {
		t.Skip(`run "make migration"`)
	}
	_, nameServer := server{}.startRocketMQ(t, "namesrv.NamesrvStartup")
	fleet := server{nameServer: nameServer}
	oldBroker, old := fleet.startRocketMQ(t, "broker.BrokerStartup", "brokerName=broker-a", "brokerIP1=127.0.0.1", "haListenPort=0",
		"traceTopicEnable=true", "brokerFastFailureEnable=false", "storePathRootDir="+filepath.ToSlash(t.TempDir()))
	mqadmin := func(format string, args ...any) string {
		return fleet.mqadmin(t, fmt.Sprintf(format, args...))
	}
	step := func(text string) { t.Log(time.Now().Format(time.TimeOnly), text) }

	for _, topic := range []string{"emails", "parcels", "reminders", "payments"} {
		mqadmin("updateTopic -b %s -t %s -r 4 -w 4", old, topic)
	}
	shop := openShop(t, fleet)
	load := startLoad(t, shop)
	shop.await(t, "tracked", "p0 10")

	step("add Tribus")
	tribus := serveTribus(t, "--data", t.TempDir(), "--rocketmq-broker-name", "tribus", "--rocketmq-nameservers", nameServer)
	added := tribus.tribus.Addresses["rocketmq"]
	mqadmin("updateTopic -b %s -t parcels -r 4 -w 4 -p 2", added)
	for _, topic := range []string{"emails", "reminders", "payments"} {
		mqadmin("updateTopic -b %s -t %s -r 4 -w 4", added, topic)
	}
	written := regexp.MustCompile(`(?m)^tribus +\d+ +0 +[1-9]`)
	eventually(t, "both brokers are in use", func() bool { return written.MatchString(mqadmin("topicStatus -t payments")) })

	step("stop writes to the old broker")
	mqadmin("updateBrokerConfig -b %s -k brokerPermission -v 4", old)

	step("let it drain")
	unfinished := []string{"CID_RMQ_SYS_TRANS -t RMQ_SYS_TRANS_HALF_TOPIC", "mailers", "postmasters", "trackers", "reminders", "cashiers"}
	eventually(t, "the old broker has drained", func() bool {
		before := mqadmin("brokerStatus -b %s", old)
		load.awaitRounds(t, 16) // Enough to reach every queue that producers still know.
		return !holdsDelayed(before) &&
			!slices.ContainsFunc(unfinished, func(group string) bool { return lags(t, mqadmin("consumerProgress -g %s", group)) }) &&
			logEnd(t, before) == logEnd(t, mqadmin("brokerStatus -b %s", old))
	})

	step("stop the old broker, and open the ordered topic")
	oldBroker.Kill()
	mqadmin("updateTopic -b %s -t parcels -r 4 -w 4 -p 6", added)
	load.awaitRounds(t, 16)
	load.stop()

	for verb, texts := range load.expected {
		shop.await(t, verb, texts...)
		t.Logf("%s: %d sent, %d deliveries", verb, len(texts), len(shop.logged(verb)))
	}
	shop.expectInOrder(t)
	if i := slices.IndexFunc(shop.logged("paid"), func(id string) bool { return strings.HasPrefix(id, "refused") }); i >= 0 {
		t.Errorf("payment %s was rolled back, and delivered", shop.logged("paid")[i])
	}
}

var bootAddress = regexp.MustCompile(`(?m)^.*?(127\.0\.0\.1:\d+).*boot success|boot success.*address (127\.0\.0\.1:\d+)`)

// startRocketMQ starts one of RocketMQ's own servers on a free port, and returns its address.
func (s server) startRocketMQ(t *testing.T, class string, settings ...string) (*binarytest.Process, string) {
	config := filepath.Join(t.TempDir(), "server.conf")
	must(t, os.WriteFile(config, []byte("bindAddress=127.0.0.1\nlistenPort=0\n"+strings.Join(settings, "\n")), 0o600))
	p := binarytest.Spawn(t, s.java(context.Background(), t, "java/servers",
		"--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED", "--add-exports=java.base/jdk.internal.ref=ALL-UNNAMED",
		"org.apache.rocketmq."+class, "-c", config))
	var found []string
	eventually(t, class+" is ready", func() bool {
		p.ExpectRunning()
		found = bootAddress.FindStringSubmatch(p.Stdout.String())
		return found != nil
	})
	return p, found[1] + found[2]
}

var (
	commitLogEnd = regexp.MustCompile(`commitLogMaxOffset *: \d+`)
	delayLevel   = regexp.MustCompile(`scheduleMessageOffset_\d+ *: (\d+),(\d+)`)
	oldQueueLag  = regexp.MustCompile(`(?m)^\S+ +broker-a +\d+ +\d+ +\d+ +(\d+)`)
)

// logEnd reads brokerStatus for a number that grows with whatever the broker stores.
func logEnd(t *testing.T, status string) string {
	end := commitLogEnd.FindString(status)
	if end == "" {
		t.Fatalf("no commitLogMaxOffset in:\n%s", status)
	}
	return end
}

// holdsDelayed reads brokerStatus, which gives each delay level as "released,received".
func holdsDelayed(status string) bool {
	return slices.ContainsFunc(delayLevel.FindAllStringSubmatch(status, -1), func(m []string) bool { return m[1] != m[2] })
}

// lags reads consumerProgress, for the old broker's queues alone.
func lags(t *testing.T, progress string) bool {
	queues := oldQueueLag.FindAllStringSubmatch(progress, -1)
	if len(queues) == 0 {
		t.Fatalf("no queue of the old broker in:\n%s", progress)
	}
	return slices.ContainsFunc(queues, func(m []string) bool { return m[1] != "0" })
}

// A load sends the shop rounds of every kind of message. No send may fail.
type load struct {
	rounds atomic.Int64
	stop   func()
	// expected is what the shop must log, by verb. Read it after stop.
	expected map[string][]string
}

func startLoad(t *testing.T, shop shop) *load {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	l := &load{expected: map[string][]string{}, stop: func() { cancel(); <-done }}
	t.Cleanup(l.stop)
	send := func(verb, text, format string, args ...any) {
		if err := shop.post(format, args...); err != nil {
			t.Error(err)
		} else if verb != "" {
			l.expected[verb] = append(l.expected[verb], text)
		}
	}
	go func() {
		defer close(done)
		for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
			n := l.rounds.Load()
			id := fmt.Sprint(n)
			send("mailed", id+"@example.com", "/emails?to=%s@example.com", id)
			send("tracked", fmt.Sprintf("p%d %d", n%8, n/8), "/parcels?id=p%d&step=%d", n%8, n/8)
			send("reminded", id, "/reminders?text=%s&level=4", id)
			send("paid", "small"+id, "/payments?id=small%s&cents=500", id)
			send("paid", "large"+id, "/payments?id=large%s&cents=500000", id)
			send("", "", "/payments?id=refused%s&cents=0", id)
			if n%10 == 0 {
				send("undeliverable", id, "/emails?to=%s", id)
			}
			l.rounds.Add(1)
		}
	}()
	return l
}

func (l *load) awaitRounds(t *testing.T, count int64) {
	target := l.rounds.Load() + count + 1
	eventually(t, "the shop has sent more", func() bool { return l.rounds.Load() >= target })
}
