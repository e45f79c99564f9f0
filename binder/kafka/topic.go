package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tribus/binder/internal/running"
)

// findTopic has the topic made, if the cluster allows that, and returns where each
// of its partitions ends.
func (b *Binder) findTopic(ctx context.Context, topic string) (map[int32]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, b.settings.topicWait)
	defer cancel()
	for cause := error(nil); ; {
		ends, err := b.listEnds(ctx, topic)
		if err == nil {
			return ends, nil
		}
		if cause == nil || ctx.Err() == nil { // An earlier answer says more than that time is up.
			cause = err
		}
		if !kerr.IsRetriable(err) || !running.Sleep(ctx, 100*time.Millisecond) {
			return nil, fmt.Errorf("cannot use the Kafka topic %s: %w", topic, cause)
		}
	}
}

func (b *Binder) listEnds(ctx context.Context, topic string) (map[int32]int64, error) {
	describe := kmsg.NewPtrMetadataRequest()
	describe.Topics, describe.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{{Topic: &topic}}, true
	described, err := describe.RequestWith(ctx, b.client)
	if err != nil {
		return nil, err
	}
	wanted := kmsg.ListOffsetsRequestTopic{Topic: topic}
	for _, t := range described.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return nil, err
		}
		for _, p := range t.Partitions {
			latest := kmsg.NewListOffsetsRequestTopicPartition()
			latest.Partition, latest.Timestamp = p.Partition, -1
			wanted.Partitions = append(wanted.Partitions, latest)
		}
	}

	list := kmsg.NewPtrListOffsetsRequest()
	list.Topics, list.IsolationLevel = []kmsg.ListOffsetsRequestTopic{wanted}, 1 // committed records
	listed, err := list.RequestWith(ctx, b.client)
	if err != nil {
		return nil, err
	}
	ends := make(map[int32]int64)
	for _, t := range listed.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, err
			}
			ends[p.Partition] = p.Offset
		}
	}
	return ends, nil
}
