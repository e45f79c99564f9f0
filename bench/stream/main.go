//go:build unix

// Stream compares package stream with a broker's own Go client, against a server that
// is already running, and prints rows of a Markdown table:
//
//	go run -C bench/stream . pubsub.redis redisHost=127.0.0.1:6379
//
// It leaves its topics on the server, so use one that can be thrown away. "make -C
// interop/binders cost" starts each broker in turn, and runs this against it.
//
// Both sides do the same work. They write and read the same JSON, each publisher waits
// for the broker's acknowledgement, and a message is acknowledged after its handler.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

var (
	rounds      = flag.Int("rounds", 3, "times to run each side, after one more to warm up")
	duration    = flag.Duration("time", 1500*time.Millisecond, "how long each side publishes in a round")
	concurrency = flag.Int("concurrency", 64, "publishers, and handlers")
	profile     = flag.String("profile", "", "write a CPU profile to this `file`; label \"side\" tells the sides apart")
)

// prefetch is how many messages a consumer asks for, where it has to say.
const prefetch = 256

var ownClients = map[string]opener{
	"pubsub.redis": openRedis, "pubsub.kafka": openKafka, "pubsub.rabbitmq": openRabbitMQ,
	"pubsub.mqtt3": openMQTT, "pubsub.jetstream": openJetStream, "pubsub.rocketmq": openRocketMQ,
}

func main() {
	flag.Parse()
	slog.SetLogLoggerLevel(slog.LevelError) // A topic's first message comes before its group, which some binders warn of.
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	kind, metadata := flag.Arg(0), make(map[string]string)
	if ownClients[kind] == nil || *rounds < 1 || *concurrency < 1 || *duration <= 0 {
		return errors.New("usage: stream [flags above zero] COMPONENT-TYPE KEY=VALUE")
	}
	for _, pair := range flag.Args()[1:] {
		key, value, _ := strings.Cut(pair, "=")
		metadata[key] = value
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	sides := []*side{{name: "own", open: ownClients[kind]}, {name: "stream", open: streamOpener(kind)}}
	for round := range 1 + *rounds {
		for turn := range sides {
			// The sides take turns to go first.
			s := sides[(round+turn)%len(sides)]
			if err := s.run(metadata, round > 0); err != nil {
				return fmt.Errorf("%s, %s: %w", kind, s.name, err)
			}
		}
	}
	printRow(kind, "publish", sides[0].published, sides[1].published)
	printRow(kind, "consume", sides[0].consumed, sides[1].consumed)
	return nil
}

// printRow gives each side's median, and how much more time stream takes for a message.
func printRow(kind, work string, own, stream []sample) {
	a, b := median(own), median(stream)
	fmt.Printf("| %s | %s | own client: %.0f/s, %v of CPU | stream: %.0f/s, %v of CPU | %+.0f%% |\n",
		kind, work, a.rate(), a.cpuEach(), b.rate(), b.cpuEach(), 100*(a.rate()/b.rate()-1))
}

func median(samples []sample) sample {
	slices.SortFunc(samples, func(a, b sample) int { return int(a.rate() - b.rate()) })
	return samples[len(samples)/2]
}
