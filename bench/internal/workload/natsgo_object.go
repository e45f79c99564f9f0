package workload

import (
	"context"
	"fmt"
	"io"

	"github.com/nats-io/nats.go/jetstream"
)

// objectBodies is how many large bodies make one object. Each counts as a message.
const objectBodies = 2048

// objects is an Object Store that holds count bodies, end to end.
type objects struct {
	store  jetstream.ObjectStore
	bodies *bodies
	count  int
	buf    []byte // holds one object
}

func createObjects(ctx context.Context, t *Trial) (*objects, error) {
	js, err := connectJetStream(ctx, t)
	if err != nil {
		return nil, err
	}
	store, err := js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: bucketName, Storage: jetstream.FileStorage})
	if err != nil {
		return nil, fmt.Errorf("create object store: %w", err)
	}
	return &objects{store: store, bodies: newBodies(largeBytes, t.Seed), count: t.Messages, buf: make([]byte, objectBodies*largeBytes)}, nil
}

// each visits every object, with the number of its first body and a buffer of its size.
func (o *objects) each(visit func(name string, first int, data []byte) error) error {
	for first := 0; first < o.count; first += objectBodies {
		name := fmt.Sprint("object-", first/objectBodies)
		if err := visit(name, first, o.buf[:min(objectBodies, o.count-first)*largeBytes]); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (o *objects) putAll(ctx context.Context) error {
	return o.each(func(name string, first int, data []byte) error {
		for i := range len(data) / largeBytes {
			o.bodies.write(data[i*largeBytes:], first+i)
		}
		_, err := o.store.PutBytes(ctx, name, data)
		return err
	})
}

func (o *objects) getAll(ctx context.Context) error {
	return o.each(func(name string, first int, data []byte) error {
		object, err := o.store.Get(ctx, name)
		if err != nil {
			return err
		}
		defer object.Close()
		if _, err := io.ReadFull(object, data); err != nil {
			return err
		}
		// The library compares the digest when it reaches the end.
		if extra, err := io.Copy(io.Discard, object); err != nil {
			return err
		} else if extra > 0 {
			return fmt.Errorf("%d bytes too many", extra)
		}
		for i := range len(data) / largeBytes {
			if err := o.bodies.check(data[i*largeBytes:][:largeBytes], first+i); err != nil {
				return err
			}
		}
		return nil
	})
}

func natsgoObjectPut(ctx context.Context, t *Trial) error {
	o, err := createObjects(ctx, t)
	if err != nil {
		return err
	}
	if err := t.Measure(func() error { return o.putAll(ctx) }); err != nil {
		return err
	}
	return o.getAll(ctx)
}

func natsgoObjectGet(ctx context.Context, t *Trial) error {
	o, err := createObjects(ctx, t)
	if err != nil {
		return err
	}
	if err := o.putAll(ctx); err != nil {
		return fmt.Errorf("fill object store: %w", err)
	}
	return t.Measure(func() error { return o.getAll(ctx) })
}
