package workload

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	"example.com/tribus/bench/internal/host"
	"example.com/tribus/bench/internal/rawmq"
	"example.com/tribus/bench/internal/server"
)

// RocketMQ's benchmark classes run until they are stopped, and report only every ten seconds. So the
// broker's offsets say how far they have got.

// startBenchmarkClass runs a class against the trial's topic until ctx ends.
func startBenchmarkClass(ctx context.Context, t *Trial, class string, args ...string) error {
	for rawmq.Route(ctx, t.NameServer, mqTopicName) != nil {
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	home, err := os.MkdirTemp("", "tribus-bench-java-")
	if err != nil {
		return err
	}
	client := exec.CommandContext(ctx, "java", append([]string{
		"-Xmx1g", "-XX:+UseParallelGC", "-Duser.home=" + home, "-cp", t.ClassPath,
		"org.apache.rocketmq.example.benchmark." + class, "-n", t.NameServer, "-t", mqTopicName,
	}, args...)...)
	client.Stderr, client.SysProcAttr = os.Stderr, host.DieWithParent()
	if err = client.Start(); err == nil {
		t.ClientPIDs = append(t.ClientPIDs, client.Process.Pid)
	}
	t.start(func() error {
		defer func() { _ = os.RemoveAll(home) }()
		return fmt.Errorf("%s ended: %w", class, client.Wait())
	})
	return err
}

// measureAdvance measures how long the offsets take to advance by the trial's messages.
func measureAdvance(ctx context.Context, t *Trial, topic *mqTopic, request rawmq.Code) error {
	return t.Measure(func() error {
		_, from, err := topic.offsets(request)
		if err == nil {
			_, err = topic.awaitOffsets(ctx, request, from+t.Messages)
		}
		return err
	})
}

func javaProducer(class string, args ...string) func(context.Context, *Trial) error {
	return func(ctx context.Context, t *Trial) error {
		topic, err := createTopic(ctx, t, mqTopicName)
		if err != nil {
			return err
		}
		if err := startBenchmarkClass(ctx, t, class, args...); err != nil {
			return err
		}
		if _, err := topic.awaitOffsets(ctx, rawmq.MaxOffset, 1); err != nil {
			return err
		}
		if err := pause(ctx, server.JVMWarmUp); err != nil {
			return err
		}
		return measureAdvance(ctx, t, topic, rawmq.MaxOffset)
	}
}

// javaConsumerBacklog is in multiples of the trial's messages. One warms up, one is measured, and the
// last keeps every queue busy meanwhile.
const javaConsumerBacklog = 3

func javaConsumer(ctx context.Context, t *Trial) error {
	topic, err := fillTopic(ctx, t, javaConsumerBacklog*t.Messages)
	if err != nil {
		return err
	}
	for queue := range mqQueues {
		if _, err := topic.Call(rawmq.CommitOffset, topic.queueFields(queue).Int("commitOffset", 0), nil); err != nil {
			return err
		}
	}
	if err := startBenchmarkClass(ctx, t, "Consumer", "-g", mqGroup); err != nil {
		return err
	}
	if _, err := topic.awaitOffsets(ctx, rawmq.QueryOffset, t.Messages); err != nil {
		return err
	}
	return measureAdvance(ctx, t, topic, rawmq.QueryOffset)
}
