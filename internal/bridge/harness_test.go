package bridge_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"example.com/tribus"
	_ "example.com/tribus/binder/remote"
	"example.com/tribus/internal/binarytest"
	"example.com/tribus/internal/bridge"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func address(b *tribus.Broker, scheme string) string {
	return scheme + "://" + b.Addr(map[string]tribus.Endpoint{"rocketmq": tribus.NameServer, "nats": tribus.NATS, "tribus": tribus.Admin}[scheme])
}

func options(t *testing.T, from, to string, topics ...string) bridge.Options {
	t.Helper()
	opts := bridge.Options{Topics: topics, Name: bridge.DefaultName, Concurrency: 8, Patience: binarytest.Patience}
	var err error
	opts.From, err = bridge.ParseEndpoint(from, "")
	must(t, err)
	opts.To, err = bridge.ParseEndpoint(to, "")
	must(t, err)
	return opts
}

func try(t *testing.T, opts bridge.Options) (bridge.Report, error) {
	b, err := bridge.New(opts)
	if err != nil {
		return bridge.Report{}, err
	}
	ctx, cancel := context.WithTimeout(t.Context(), binarytest.Patience)
	defer cancel()
	err = b.Run(ctx)
	return b.Report(), err
}

// run expects a bridge to copy a number of messages, and finish.
func run(t *testing.T, opts bridge.Options, copied int64) bridge.Report {
	t.Helper()
	report, err := try(t, opts)
	must(t, err)
	if !report.Done || report.Copied != copied || report.Remaining != 0 {
		t.Fatalf("want %d copied, got %+v", copied, report)
	}
	return report
}

func expectFailure(t *testing.T, opts bridge.Options, text string) {
	t.Helper()
	if report, err := try(t, opts); err == nil || !strings.Contains(err.Error(), text) || report.Done {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

// follow runs a bridge until stop is called.
func follow(t *testing.T, opts bridge.Options) (b *bridge.Bridge, stop func()) {
	t.Helper()
	opts.Follow, opts.Idle = true, time.Second
	b, err := bridge.New(opts)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := b.Run(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("the bridge ended with %v", err)
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return b, stop
}

func awaitCopied(t *testing.T, b *bridge.Bridge, count int64) {
	t.Helper()
	binarytest.Eventually(t, "the bridge has copied enough", func() bool { return b.Report().Copied >= count })
}
