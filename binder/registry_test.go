package binder

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
)

type fakeBinder struct{ Binder }

func init() {
	Register(func(_ context.Context, metadata map[string]string, logger *slog.Logger) (*fakeBinder, error) {
		if logger.Info("opening"); metadata["host"] == "" {
			return nil, errors.New("host is missing")
		}
		return &fakeBinder{}, nil
	}, "pubsub.Fake", "pubsub.alias")
}

func TestOpenChoosesByType(t *testing.T) {
	if b, err := Open(t.Context(), "PubSub.fake", map[string]string{"host": "h"}, nil); err != nil || b == nil {
		t.Errorf("got %v, %v", b, err)
	}
	if b, err := Open(t.Context(), "pubsub.alias", nil, nil); err == nil || b != nil {
		t.Errorf("a binder that failed gave %#v, %v", b, err)
	}
	_, err := Open(t.Context(), "pubsub.other", nil, nil)
	if !errors.Is(err, ErrUnknownType) || !strings.Contains(err.Error(), "pubsub.other in this program, which has pubsub.alias, pubsub.fake") {
		t.Errorf("got %v", err)
	}
}

func TestRegisteringATypeTwicePanics(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("it did not")
		}
	}()
	Register[Binder](nil, "pubsub.fake")
}
