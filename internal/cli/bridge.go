package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"reflect"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	_ "example.com/tribus/binder/remote" // for tribus://
	"example.com/tribus/internal/bridge"
)

func bridgeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "bridge --from BROKER --to BROKER {TOPIC... | --all}",
		Short: "Copy topics from one broker to another",
		Long: `Copy topics from one broker to another, at least once, with their headers and in
order for each key. Stop it at any time: the next run goes on from there.

A BROKER is a Dapr component file, or an address that starts with tribus://,
rocketmq://, nats://, kafka://, redis://, amqp:// or mqtt://.

From RocketMQ to RocketMQ, and from JetStream to JetStream, groups keep their
places too. So name Tribus by its port for that protocol, and not as tribus://.`,
		Example: `  tribus bridge --from rocketmq://old:9876 --to rocketmq://127.0.0.1:9876 orders
  tribus bridge --from nats://old:4222 --to nats://127.0.0.1:4222 --all --follow
  tribus bridge --from components/kafka.yaml --to tribus://127.0.0.1:8222 orders`,
	}
	var opts bridge.Options
	flags := command.Flags()
	from := flags.String("from", "", "the `broker` to copy from")
	to := flags.String("to", "", "the `broker` to copy to")
	all := flags.Bool("all", false, "copy every topic or stream")
	appID := flags.String("app-id", bridge.DefaultName, "read component files as the app with this `id` would")
	asJSON := flags.Bool("json", false, "print each report as a line of JSON")
	flags.BoolVarP(&opts.Follow, "follow", "f", false, "go on after the backlog, until interrupted")
	flags.StringVar(&opts.Name, "name", bridge.DefaultName, "the `name` by which a run finds where the last one stopped")
	flags.BoolVar(&opts.MessagesOnly, "messages-only", false, "carry no queues or groups, even if both brokers have them")
	flags.DurationVar(&opts.Patience, "patience", time.Minute, "without --follow, give up after failing for this long")
	flags.DurationVar(&opts.Idle, "idle", 90*time.Second, "with messages only, take the source for drained after this long without one")
	flags.IntVar(&opts.Concurrency, "concurrency", 64, "with messages only, copy this `number` of keys at once")
	flags.BoolVar(&opts.DropHeaders, "drop-headers", false, "with messages only, copy bodies alone")

	command.Args = func(_ *cobra.Command, topics []string) error {
		switch {
		case *from == "" || *to == "":
			return errors.New("--from and --to are both needed")
		case *all == (len(topics) > 0):
			return errors.New("name the topics, or else pass --all")
		case opts.Concurrency < 1 || opts.Idle <= 0:
			return errors.New("--concurrency and --idle must be above zero")
		}
		return nil
	}
	command.RunE = func(_ *cobra.Command, topics []string) (err error) {
		if opts.From, err = bridge.ParseEndpoint(*from, *appID); err != nil {
			return fmt.Errorf("--from: %w", err)
		}
		if opts.To, err = bridge.ParseEndpoint(*to, *appID); err != nil {
			return fmt.Errorf("--to: %w", err)
		}
		opts.Topics, opts.Logger = topics, slog.New(slog.NewTextHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
		b, err := bridge.New(opts)
		if err != nil {
			return err
		}
		for _, name := range []string{"idle", "concurrency", "drop-headers"} {
			if flags.Changed(name) && b.Report().Mode == bridge.ModeMirror {
				return fmt.Errorf("between these brokers, --%s needs --messages-only", name)
			}
		}
		return runBridge(command, b, opts.Follow, *asJSON)
	}
	return command
}

func runBridge(command *cobra.Command, b *bridge.Bridge, follow, asJSON bool) error {
	ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	ended := make(chan error, 1)
	go func() { ended <- b.Run(ctx) }()

	shown := b.Report()
	if shown.Mode == bridge.ModeRelay && !asJSON {
		command.PrintErrln("Copying messages only: groups start afresh at the destination.")
	}
	for tick := time.Tick(time.Second); ; {
		select {
		case <-tick:
			report := b.Report()
			if reflect.DeepEqual(report, shown) {
				continue
			}
			if shown = report; !asJSON {
				command.PrintErrln(bridgeProgress(report))
			} else if err := printJSON(command.OutOrStdout(), report); err != nil {
				return err
			}
		case err := <-ended:
			if errors.Is(err, context.Canceled) && ctx.Err() != nil {
				if err = nil; !follow {
					err = errors.New("interrupted; run it again to go on")
				}
			}
			if asJSON {
				return errors.Join(err, printJSON(command.OutOrStdout(), b.Report()))
			}
			return errors.Join(err, printBridgeReport(command.OutOrStdout(), b.Report()))
		}
	}
}
