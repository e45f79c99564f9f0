package server

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"example.com/tribus/bench/internal/rawmq"
)

// JVMWarmUp is how long a JVM runs a workload before it is measured.
const JVMWarmUp = 25 * time.Second

var java = programOnPath("java")

// rocketMQJars are pinned by peers/rocketmq/pom.xml.
var rocketMQJars = &program{"rocketmq", func(ctx context.Context, _ *Lab, path string) (string, error) {
	copyJars := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", "peers/rocketmq/pom.xml",
		"dependency:copy-dependencies", "-DoutputDirectory="+path)
	if _, err := output(copyJars); err != nil {
		return "", err
	}
	brokers, err := filepath.Glob(filepath.Join(path, "rocketmq-broker-*.jar"))
	return versionNumber.FindString(filepath.Base(strings.Join(brokers, ""))), err
}}

func (l *Lab) classPath() string { return filepath.Join(l.path(rocketMQJars), "*") }

// A NameServer and a broker. The broker's replication port listens on every interface, which it has no setting for.
var (
	RocketMQ       = rocketMQWith("ASYNC_FLUSH", "Its default: it acknowledges from the page cache.")
	RocketMQSynced = rocketMQWith("SYNC_FLUSH", "It syncs before it acknowledges a send.")
)

// Its start script asks for a heap of 8 GB, all touched at once. A small one is kinder to its figures.
// Without fast failure, a send that has queued for 200 ms waits instead of being refused. It answers
// with binary headers, which cost it less than its default of JSON.
const (
	brokerHeap, nameServerHeap = "-Xmx2g", "-Xmx256m"
	brokerSettings             = `brokerName=broker-a
brokerIP1=127.0.0.1
bindAddress=127.0.0.1
haListenPort=0
brokerFastFailureEnable=false
osPageCacheBusyTimeOutMills=60000
syncFlushTimeout=30000
`
)

func rocketMQWith(flush, durability string) *Spec {
	configure := func(l *Lab, dir string) (launch, error) {
		var p ports
		names := p.next()
		broker := p.nextWithVIP()
		jvm := func(heap, class, config string, ready func(context.Context) error) command {
			return command{path: l.path(java), env: []string{"ROCKETMQ_HOME=" + dir}, ready: ready, args: []string{
				heap, "-XX:+UseG1GC", "-Duser.home=" + dir, "--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
				"-Drocketmq.serialize.type=ROCKETMQ", "-cp", l.classPath(), "org.apache.rocketmq." + class, "-c", config,
			}}
		}
		endpoints := Endpoints{NameServer: address(names), RocketMQ: address(broker), ClassPath: l.classPath(), WarmUp: JVMWarmUp}
		commands := []command{
			jvm(nameServerHeap, "namesrv.NamesrvStartup", "namesrv.conf", listening(endpoints.NameServer)),
			jvm(brokerHeap, "broker.BrokerStartup", "broker.conf", func(ctx context.Context) error {
				return rawmq.Route(ctx, endpoints.NameServer, "TBW102")
			}),
		}
		return launch{commands: commands, endpoints: endpoints}, cmp.Or(p.release(),
			os.WriteFile(filepath.Join(dir, "namesrv.conf"), fmt.Appendf(nil, "bindAddress=%s\nlistenPort=%s\n", loopback, names), 0o600),
			os.WriteFile(filepath.Join(dir, "broker.conf"),
				fmt.Appendf(nil, "%sflushDiskType=%s\nlistenPort=%s\nnamesrvAddr=%s\n", brokerSettings, flush, broker, endpoints.NameServer), 0o600))
	}
	return &Spec{Name: "RocketMQ " + flush, Durability: durability, programs: []*program{rocketMQJars, java}, configure: configure}
}
