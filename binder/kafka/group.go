package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tribus/binder/internal/running"
)

const (
	// commitGap is about what a crash repeats of finished work.
	commitGap  = 100 * time.Millisecond
	commitWait = 5 * time.Second
)

// The balancers that Dapr has are all eager: a rebalance takes every partition away,
// and then the client calls assigned, inherit and position.

func (c *consumer) assigned(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	if len(partitions[c.config.Destination]) == 0 {
		c.reportJoin(nil)
	}
}

// inherit takes up each partition where the group left it.
func (c *consumer) inherit(_ context.Context, _ *kgo.Client, fetched *kmsg.OffsetFetchResponse) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, topic := range fetched.Topics {
		for _, stored := range topic.Partitions {
			if stored.ErrorCode != 0 {
				continue // The client reports it, and does not read the partition.
			}
			start, hasStart := c.starts[stored.Partition]
			from := progress{end: start}
			if stored.Offset >= 0 {
				from.end = stored.Offset
				if stored.Metadata != nil {
					from = decodeProgress(stored.Offset, *stored.Metadata)
				}
			}
			p := newPartition(stored.Partition, from)
			// A start that is not committed would move on with the end of the log.
			p.changed = stored.Offset < 0 && hasStart
			c.partitions[p.id] = p
		}
	}
	return nil
}

// position tells the client where the partitions that have no offset start.
func (c *consumer) position(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	own := offsets[c.config.Destination]
	for id, offset := range own {
		if start, hasStart := c.starts[id]; hasStart && offset.EpochOffset().Offset < 0 {
			own[id] = kgo.NewOffset().At(start)
		}
	}
	c.reportJoin(nil)
	return offsets, nil
}

func (c *consumer) revoked(_ context.Context, client *kgo.Client, _ map[string][]int32) {
	partitions := c.surrender()
	if err := c.commit(context.Background(), client, func() map[int32]*partition { return partitions }); err != nil {
		c.warnings.Logger.Warn("cannot commit to Kafka, so finished messages will come again", "error", err)
	}
}

func (c *consumer) lost(context.Context, *kgo.Client, map[string][]int32) { c.surrender() }

// surrender gives up every partition, and returns them once no handler runs.
func (c *consumer) surrender() map[int32]*partition {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.partitions {
		p.retire()
	}
	c.ready = queue{}
	for c.busy > 0 {
		c.idle.Wait()
	}
	partitions := c.partitions
	c.partitions = make(map[int32]*partition)
	c.roomToPoll.Raise()
	c.pausesChanged.Raise()
	return partitions
}

func (c *consumer) keepCommitting(holding context.Context, client *kgo.Client) {
	for running.Sleep(holding, commitGap) {
		err := c.commit(holding, client, func() map[int32]*partition { return c.partitions })
		if err != nil && holding.Err() == nil && !errors.Is(err, kerr.RebalanceInProgress) {
			c.warnings.Warn("cannot commit to Kafka; trying again", err)
		}
	}
}

// commit stores the progress of those partitions that have changed. It calls partitions under mu.
func (c *consumer) commit(ctx context.Context, client *kgo.Client, partitions func() map[int32]*partition) error {
	c.committing.Lock()
	defer c.committing.Unlock()
	var changed []*partition
	var progresses []progress
	c.mu.Lock()
	for _, p := range partitions() {
		if p.changed {
			changed, progresses, p.changed = append(changed, p), append(progresses, p.progress()), false
		}
	}
	c.mu.Unlock()
	if len(changed) == 0 {
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, commitWait)
	defer cancel()
	err := c.send(ctx, client, changed, progresses)
	if errors.Is(err, kerr.OffsetMetadataTooLarge) {
		c.warnings.Logger.Warn("the broker's offset.metadata.max.bytes is low, so a rebalance will repeat more messages")
		c.metadataLimit = 0
		err = c.send(ctx, client, changed, progresses)
	}
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, p := range changed {
			p.changed = true
		}
	}
	return err
}

func (c *consumer) send(ctx context.Context, client *kgo.Client, partitions []*partition, progresses []progress) (failure error) {
	offsets, notes := make(map[int32]kgo.EpochOffset), make(map[int32]*string)
	for i, p := range partitions {
		offset, note := progresses[i].encode(c.metadataLimit)
		offsets[p.id], notes[p.id] = kgo.EpochOffset{Epoch: -1, Offset: offset}, &note
	}
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for _, topic := range request.Topics {
			for i, p := range topic.Partitions {
				topic.Partitions[i].Metadata = notes[p.Partition]
			}
		}
		return nil
	})
	client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{c.config.Destination: offsets},
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
			if failure = err; err != nil {
				return
			}
			for _, topic := range response.Topics {
				for _, p := range topic.Partitions {
					failure = errors.Join(failure, kerr.ErrorForCode(p.ErrorCode))
				}
			}
		})
	return failure
}
