package workload

import (
	"context"
	"sync"
)

// rawRocketMQSend shares the messages among connections, each with a window of unanswered sends.
func rawRocketMQSend(bodyBytes, connections, window int) func(context.Context, *Trial) error {
	return func(ctx context.Context, t *Trial) (err error) {
		producers := make([]*mqTopic, connections)
		if producers[0], err = createTopic(ctx, t, mqTopicName); err != nil {
			return err
		}
		for i := 1; i < connections; i++ {
			if producers[i], err = dialTopic(ctx, t, mqTopicName); err != nil {
				return err
			}
		}
		bodies, sent := newBodies(bodyBytes, t.Seed), 0
		if err := t.warmAndMeasure(func(count int) error {
			var sending sync.WaitGroup
			for i, producer := range producers {
				sending.Go(func() { t.failOn(producer.sendBodies(bodies, (count+i)/connections, window)) })
			}
			sending.Wait()
			sent += count
			return context.Cause(ctx)
		}); err != nil {
			return err
		}
		return producers[0].checkStored(ctx, sent)
	}
}

func fillTopic(ctx context.Context, t *Trial, count int) (*mqTopic, error) {
	topic, err := createTopic(ctx, t, mqTopicName)
	if err != nil {
		return nil, err
	}
	if err := topic.sendBodies(newBodies(smallBytes, t.Seed), count, publishWindow); err != nil {
		return nil, err
	}
	return topic, topic.checkStored(ctx, count)
}

func rawRocketMQPull(ctx context.Context, t *Trial) error {
	if _, err := fillTopic(ctx, t, t.Messages); err != nil {
		return err
	}
	bodies := newBodies(smallBytes, t.Seed)
	// Every round reads the whole topic.
	return t.warmAndMeasure(func(int) error {
		ctx, hangUp := context.WithCancel(ctx)
		defer hangUp()
		consumer, err := dialTopic(ctx, t, mqTopicName)
		if err != nil {
			return err
		}
		arrived := newTally(t.Messages)
		return consumer.pullAll([mqQueues]int64{}, func(body []byte) error {
			i := bodies.number(body)
			if err := bodies.check(body, i); err != nil {
				return err
			}
			return arrived.add(i)
		}, arrived.complete)
	})
}
