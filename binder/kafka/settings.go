package kafka

import (
	"cmp"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tribus/binder"
	"example.com/tribus/binder/metadata"
)

// settings are what a component's metadata says.
type settings struct {
	brokers                    []string
	client, producer, consumer []kgo.Opt

	group      string
	fromOldest bool
	backoff    binder.Backoff // zero leaves it to the consumer
	readAhead  int
	topicWait  time.Duration

	escapeHeaders  bool
	excludeHeaders *regexp.Regexp // or nil
}

const noSchemas = "needs a schema registry, and bodies are passed on as they are"

func parseSettings(values map[string]string) (*settings, error) {
	r := metadata.NewReader(values)
	r.Required("brokers")
	s := &settings{
		brokers: r.List("brokers"), producer: producerOptions(r), consumer: consumerOptions(r),
		group: strings.TrimSpace(r.Text("consumerGroup")), fromOldest: r.Choice("initialOffset", "oldest", "newest") == "oldest",
		backoff: readBackoff(r), readAhead: r.IntBetween("channelBufferSize", 256, 0, 1<<16), topicWait: seconds(r, "metadataTimeout", 30*time.Second),
		escapeHeaders:  r.Bool("escapeHeaders", false),
		excludeHeaders: metadata.Read(r, "excludeHeaderMetaRegex", nil, "a regular expression", regexp.Compile),
	}
	s.client = append(connectionOptions(r),
		kgo.SeedBrokers(s.brokers...), kgo.ClientID(cmp.Or(r.Text("clientID"), "tribus")), kgo.AllowAutoTopicCreation(), kgo.DisableClientMetrics(),
		kgo.RequestTimeoutOverhead(seconds(r, "readTimeout", 30*time.Second)),
		kgo.MetadataMaxAge(seconds(r, "clientConnectionTopicMetadataRefreshInterval", 8*time.Minute)),
		kgo.MetadataMinAge(250*time.Millisecond), // It is also how long a new leader may go unnoticed.
	)
	r.Refuse(noSchemas, "schemaRegistryURL")
	return s, r.Err()
}

// seconds reads a duration of which zero, too, means the default.
func seconds(r *metadata.Reader, key string, fallback time.Duration) time.Duration {
	return cmp.Or(r.Duration(key, 0, time.Second), fallback)
}

func byteCount(r *metadata.Reader, key string, fallback int) int32 {
	return int32(cmp.Or(r.IntBetween(key, 0, 0, math.MaxInt32), fallback))
}

func producerOptions(r *metadata.Reader) []kgo.Opt {
	codecs := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	options := []kgo.Opt{
		kgo.RecordPartitioner(partitioner{}), kgo.ProducerLinger(0), kgo.MaxBufferedRecords(maxUnsentBytes),
		kgo.ProducerBatchCompression(codecs[r.Choice("compression", "none", "gzip", "snappy", "lz4", "zstd")]),
		kgo.ProducerBatchMaxBytes(byteCount(r, "maxMessageBytes", 1<<20)),
		kgo.RecordRetries(1 + r.IntBetween("producerRetryMax", math.MaxInt32-1, 0, math.MaxInt32-1)), kgo.UnknownTopicRetries(-1),
		// A publish may fail with its outcome unknown, but must not wait for ever.
		kgo.RecordDeliveryTimeout(seconds(r, "writeTimeout", 30*time.Second)), kgo.AllowIdempotentProduceCancellation(),
	}
	switch r.Choice("producerRequiredAcks", "all", "local", "none") {
	case "local":
		options = append(options, kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite())
	case "none":
		r.Unsupported("producerRequiredAcks none", "would report success for messages that no broker has; use local or all")
	}
	return options
}

func consumerOptions(r *metadata.Reader) []kgo.Opt {
	balancers := map[string]kgo.GroupBalancer{"range": kgo.RangeBalancer(), "sticky": kgo.StickyBalancer(), "roundrobin": kgo.RoundRobinBalancer()}
	options := []kgo.Opt{
		kgo.Balancers(balancers[r.Choice("consumerGroupRebalanceStrategy", "range", "sticky", "roundrobin")]),
		kgo.SessionTimeout(seconds(r, "sessionTimeout", 10*time.Second)), kgo.HeartbeatInterval(seconds(r, "heartbeatInterval", time.Second)),
		kgo.FetchMinBytes(byteCount(r, "consumerFetchMin", 1)), kgo.FetchMaxPartitionBytes(byteCount(r, "consumerFetchDefault", 1<<20)),
	}
	if pause := r.Duration("consumeRetryInterval", 0, time.Millisecond); pause > 0 {
		options = append(options, kgo.RetryBackoffFn(func(int) time.Duration { return pause }))
	}
	return options
}

// readBackoff reads the keys with which Dapr's component retries a failed message.
func readBackoff(r *metadata.Reader) (b binder.Backoff) {
	const instead = "would skip a message that failed; set retries and a dead-letter topic in a Resiliency"
	if !r.Bool("consumeRetryEnabled", true) {
		r.Unsupported("consumeRetryEnabled false", instead)
	}
	if r.Int("backOffMaxRetries", -1) >= 0 {
		r.Unsupported("backOffMaxRetries", instead)
	}
	if r.Choice("backOffPolicy", "constant", "exponential") == "constant" {
		b.Initial = r.Duration("backOffDuration", 0, time.Millisecond)
		b.Max = b.Initial
		return b
	}
	if r.Duration("backOffMaxElapsedTime", 0, time.Millisecond) > 0 {
		r.Unsupported("backOffMaxElapsedTime", instead)
	}
	r.Refuse("cannot be set: the delay doubles", "backOffMultiplier", "backOffRandomizationFactor")
	return binder.Backoff{
		Initial: r.Duration("backOffInitialInterval", 500*time.Millisecond, time.Millisecond),
		Max:     r.Duration("backOffMaxInterval", time.Minute, time.Millisecond),
	}
}

// parseSubscription reads the metadata of one consumer.
func (s *settings) parseSubscription(values map[string]string) (fromOldest bool, err error) {
	r := metadata.NewReader(values)
	r.Refuse("would need wildcards, which this binder lacks", "topicsPattern")
	if schema := r.Text(schemaKey); schema != "" && !strings.EqualFold(schema, "none") {
		r.Unsupported(schemaKey, noSchemas)
	}
	if r.Text("initialOffset") == "" {
		return s.fromOldest, r.Err()
	}
	fromOldest = r.Choice("initialOffset", "oldest", "newest") == "oldest"
	return fromOldest, r.Err()
}
