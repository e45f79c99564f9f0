// Bench compares Tribus with the servers it replaces, on one machine and with the
// same clients, and prints the results as Markdown. From the repository's root:
//
//	go run -C bench .
//
// The rocketmq/ workloads need Java and Maven.
//
// With -scale-check it instead stores millions of keys, messages and timers in Tribus alone,
// and reports its memory and how long it takes to restart.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"

	"example.com/tribus/bench/internal/host"
	"example.com/tribus/bench/internal/server"
)

type options struct {
	run        *regexp.Regexp
	rounds     int
	scale      float64
	seed       uint64
	only       string
	profileDir string
	dataDir    string
	daprd      string
	scaleCheck bool
}

func main() {
	signal.Ignore(syscall.SIGPIPE) // a closed stdout must not leave gigabytes of data behind
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseOptions(args []string) (options, error) {
	o := options{run: new(regexp.Regexp)}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.TextVar(o.run, "run", regexp.MustCompile(""), "run the workloads whose names match this `regex`; '128|pull' selects the three headline ones")
	flags.IntVar(&o.rounds, "rounds", 5, "times to run each server on each workload")
	flags.Float64Var(&o.scale, "scale", 1, "multiply every message count by this")
	flags.Uint64Var(&o.seed, "seed", 1, "seed for message bodies and the order of subjects")
	flags.StringVar(&o.only, "only", "", "run one `side`: tribus or peer")
	flags.StringVar(&o.profileDir, "profile", "", "save Tribus's CPU profile of each measured part in this `folder`")
	flags.StringVar(&o.dataDir, "data", "/var/tmp", "keep the servers' data under this `folder`, which must be on a disk")
	flags.StringVar(&o.daprd, "daprd", "", "compare the dapr/ workloads with this daprd `program` and the redis-server on the PATH")
	flags.BoolVar(&o.scaleCheck, "scale-check", false, "instead of comparing, check Tribus's heap and restarts with a large bucket, a large stream and many timers, and the CPU of an idle cluster; -run picks kv, stream, timers or topics")
	_ = flags.Parse(args) // exits on error
	compares := false
	flags.Visit(func(f *flag.Flag) { compares = compares || f.Name == "rounds" || f.Name == "only" })
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.scaleCheck && compares:
		return o, errors.New("-scale-check runs Tribus once, and takes neither -rounds nor -only")
	case o.rounds < 1:
		return o, errors.New("-rounds must be at least 1")
	case !(o.scale > 0 && o.scale <= 100):
		return o, errors.New("-scale must be above 0 and at most 100")
	case o.only != "" && o.only != "tribus" && o.only != "peer":
		return o, errors.New("-only must be tribus or peer")
	case o.only == "peer" && o.profileDir != "":
		return o, errors.New("-profile profiles Tribus, which -only peer leaves out")
	}
	return o, nil
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (err error) {
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	fileSystem, err := host.DiskFileSystem(o.dataDir)
	if err != nil {
		return fmt.Errorf("-data: %w", err)
	}
	if o.dataDir, err = filepath.Abs(o.dataDir); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(o.dataDir, "tribus-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	r := &runner{options: o, lab: &server.Lab{Dir: scratch, Daprd: o.daprd, Profiling: o.profileDir != ""}, log: log.New(stderr, "", 0)}
	if o.scaleCheck {
		return r.checkScale(ctx, fileSystem, stdout)
	}
	contests, err := plan(o)
	if err != nil {
		return err
	}
	versions, err := r.build(ctx, contests)
	if err != nil {
		return err
	}
	failures := r.runAll(ctx, contests)
	report := report{options: o, machine: host.Describe(), fileSystem: fileSystem, versions: versions, contests: contests}
	_, err = io.WriteString(stdout, report.markdown())
	return errors.Join(failures, err)
}
