//go:build interop

package rocketmq

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestJava(t *testing.T) {
	t.Parallel()
	shared := []string{"SendingTest", "ConsumingTest", "HeldMessagesTest"}
	for _, suite := range []struct {
		name, module string
		classes      []string
		options      []string
	}{
		{name: "4.9", module: "java/v4", classes: shared},
		{name: "5.3", module: "java/v5", classes: append([]string{"Version5Test"}, shared...)},
		{name: "binary-headers", module: "java/v5", classes: shared[:1], options: []string{"-Drocketmq.serialize.type=ROCKETMQ"}},
		{name: "gRPC", module: "java/v5", classes: []string{"GrpcTest"}},
		{name: "mqadmin", module: "java/v5", classes: []string{"MqadminTest"}},
		{name: "starter", module: "java/starter", classes: []string{"StarterTest"}},
	} {
		t.Run(suite.name, func(t *testing.T) {
			t.Parallel()
			args := slices.Concat(suite.options, strings.Fields(`org.junit.platform.console.ConsoleLauncher execute
				--disable-banner --disable-ansi-colors --fail-if-no-tests
				--config junit.jupiter.execution.parallel.enabled=true
				--config junit.jupiter.execution.parallel.mode.default=concurrent
				--config junit.jupiter.execution.parallel.config.strategy=fixed
				--config junit.jupiter.execution.parallel.config.fixed.parallelism=6`))
			for _, class := range suite.classes {
				args = append(args, "--select-class", "tribus.interop."+class)
			}
			runSuite(t, serve(t, t.TempDir()).java(bounded(t), t, suite.module, args...))
		})
	}
}

func TestNode(t *testing.T) {
	t.Parallel()
	s, prefix := serve(t, t.TempDir()), uniqueName()
	s.mqadmin(t, "updateSubGroup -c DefaultCluster -o true -g "+prefix+"-fifo")
	if *upstream { // RocketMQ's proxy makes no topic on first use.
		for name, kind := range map[string]string{
			"fields": "NORMAL", "lease": "NORMAL", "push": "NORMAL", "delay": "DELAY", "transaction": "TRANSACTION",
		} {
			s.mqadmin(t, "updateTopic -c DefaultCluster -t "+prefix+"-"+name+" -a +message.type="+kind)
		}
	}
	cmd := s.command(bounded(t), t.TempDir(), "node", "--enable-source-maps", "--test-force-exit", "--test-reporter=spec", "javascript/dist/grpc.test.js")
	cmd.Env = append(cmd.Env, "NAME_PREFIX="+prefix, fmt.Sprint("UPSTREAM=", *upstream))
	runSuite(t, cmd)
}

// runSuite runs a language's own test runner.
func runSuite(t *testing.T, cmd *exec.Cmd) {
	cmd.Stdout = t.Output()
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Run())
}
