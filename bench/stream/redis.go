//go:build unix

package main

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

type redisClient struct {
	*redis.Client
	topic string
}

func openRedis(metadata map[string]string, topic string) (client, error) {
	c := redisClient{redis.NewClient(&redis.Options{Addr: metadata["redisHost"], Password: metadata["redisPassword"], PoolSize: *concurrency}), topic}
	return c, c.XGroupCreateMkStream(context.Background(), topic, topic, "0").Err()
}

func (c redisClient) publish(ctx context.Context, o order) error {
	return c.XAdd(ctx, &redis.XAddArgs{Stream: c.topic, Values: []any{"data", encode(o)}}).Err()
}

func (c redisClient) subscribe(handle func(order)) (func() error, error) {
	read := &redis.XReadGroupArgs{Group: c.topic, Consumer: "bench", Streams: []string{c.topic, ">"}, Count: prefetch, Block: 100 * time.Millisecond}
	return poll(handle, func(ctx context.Context, handleAll func([][]byte)) error {
		streams, err := c.XReadGroup(ctx, read).Result()
		if errors.Is(err, redis.Nil) {
			return nil
		} else if err != nil {
			return err
		}
		ids, bodies := make([]string, 0, prefetch), make([][]byte, 0, prefetch)
		for _, entry := range streams[0].Messages {
			ids, bodies = append(ids, entry.ID), append(bodies, []byte(entry.Values["data"].(string)))
		}
		handleAll(bodies)
		return c.XAck(ctx, c.topic, c.topic, ids...).Err()
	}), nil
}

func (c redisClient) close() { _ = c.Close() }
