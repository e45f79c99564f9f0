package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/binder/jetstream"
)

const requestTimeout = 10 * time.Second

// A jetStreamAPI makes requests as plain JSON, so that a setting is carried even if
// nats.go does not know it.
type jetStreamAPI struct {
	js.JetStream
	binder *jetstream.Binder
	prefix string
}

func (b *Bridge) dialJetStream(ctx context.Context, e Endpoint) (*jetStreamAPI, error) {
	connected, err := jetstream.New(ctx, e.Metadata, b.opts.Logger)
	if err != nil {
		return nil, err
	}
	api := &jetStreamAPI{JetStream: connected.API(), binder: connected, prefix: js.DefaultAPIPrefix}
	if options := api.Options(); options.APIPrefix != "" {
		api.prefix = strings.TrimSuffix(options.APIPrefix, ".") + "."
	} else if options.Domain != "" {
		api.prefix = "$JS." + options.Domain + ".API."
	}
	return api, nil
}

func (api *jetStreamAPI) close() { _ = api.binder.Close(context.Background()) }

// request returns the server's refusal as a [*js.APIError]. The body and the answer may be nil.
func (api *jetStreamAPI) request(ctx context.Context, subject string, body, answer any) error {
	var data []byte
	if body != nil {
		var err error
		if data, err = json.Marshal(body); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := api.Conn().RequestWithContext(ctx, api.prefix+subject, data)
	if err != nil {
		return fmt.Errorf("%s: %w", subject, err)
	}
	var failure struct{ Error *js.APIError }
	if err := json.Unmarshal(reply.Data, &failure); err != nil {
		return fmt.Errorf("%s: %w", subject, err)
	}
	if failure.Error != nil {
		return failure.Error
	}
	if answer == nil {
		return nil
	}
	return json.Unmarshal(reply.Data, answer)
}

func hasCode(err error, code js.ErrorCode) bool {
	refusal, ok := errors.AsType[*js.APIError](err)
	return ok && refusal.ErrorCode == code
}

// refusedForGood reports whether the server found fault with a request itself.
func refusedForGood(err error) bool {
	refusal, ok := errors.AsType[*js.APIError](err)
	return ok && refusal.Code != 503 && refusal.Code != 429
}

// A settings is the config of a stream or a consumer.
type settings map[string]json.RawMessage

// field returns the zero value for a setting that is missing.
func field[T any](s settings, name string) (value T) {
	_ = json.Unmarshal(s[name], &value)
	return value
}

func (s settings) isSet(name string) bool {
	text := string(s[name])
	return text != "" && text != "null" && text != "false" && text != "[]"
}

// portable returns a copy without what belongs to the server that it came from.
func (s settings) portable() settings {
	s = maps.Clone(s)
	delete(s, "placement")
	metadata := field[map[string]string](s, "metadata")
	maps.DeleteFunc(metadata, func(name, _ string) bool { return strings.HasPrefix(name, "_nats.") })
	s["metadata"], _ = json.Marshal(metadata)
	return s
}

type streamInfo struct {
	Config  settings
	Created time.Time
	State   struct {
		First int64 `json:"first_seq"`
		Last  int64 `json:"last_seq"`
	}
}

func (api *jetStreamAPI) streamInfo(ctx context.Context, name string) (info streamInfo, err error) {
	err = api.request(ctx, "STREAM.INFO."+name, nil, &info)
	return info, err
}

type consumerInfo struct {
	Name      string
	Config    settings
	Delivered sequencePair
	AckFloor  sequencePair `json:"ack_floor"`
	Unacked   int          `json:"num_ack_pending"`
}

type sequencePair struct {
	Stream int64 `json:"stream_seq"`
}

// place returns the first sequence that the consumer has not finished. Its ack floor can
// lag behind messages that it was never to get.
func (c *consumerInfo) place() int64 {
	if c.Unacked == 0 {
		return c.Delivered.Stream + 1
	}
	return c.AckFloor.Stream + 1
}

// durables leaves out the consumers that end with their clients.
func (api *jetStreamAPI) durables(ctx context.Context, stream string) (durables []consumerInfo, _ error) {
	for offset := 0; ; {
		var page struct {
			Total     int
			Consumers []consumerInfo
			Missing   []string
		}
		if err := api.request(ctx, "CONSUMER.LIST."+stream, map[string]int{"offset": offset}, &page); err != nil {
			return nil, err
		}
		if len(page.Missing) > 0 {
			return nil, fmt.Errorf("its consumer %s does not answer", page.Missing[0])
		}
		for _, c := range page.Consumers {
			if field[string](c.Config, "durable_name") != "" && !c.Config.isSet("direct") && !c.Config.isSet("sourcing") {
				durables = append(durables, c)
			}
		}
		if offset += len(page.Consumers); offset >= page.Total || len(page.Consumers) == 0 {
			return durables, nil
		}
	}
}
