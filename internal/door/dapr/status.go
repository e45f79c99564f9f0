package dapr

import (
	"bytes"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"sync"

	"github.com/valyala/fasthttp"

	"example.com/tribus/binder"
)

const (
	// runtimeVersion is the release of Dapr whose API the door follows.
	runtimeVersion = "1.18.12"
	maxLabelBytes  = 1 << 20
)

// sidecarStatus is the answer to GET /v1.0/metadata.
type sidecarStatus struct {
	ID             string               `json:"id,omitempty"`
	RuntimeVersion string               `json:"runtimeVersion"`
	Components     []componentStatus    `json:"components"`
	Subscriptions  []subscriptionStatus `json:"subscriptions,omitempty"`
	App            appStatus            `json:"appConnectionProperties,omitzero"`
	Extended       map[string]string    `json:"extended"`
}

type componentStatus struct {
	Name         string   `json:"name"`
	Type         string   `json:"type"`
	Version      string   `json:"version"`
	Capabilities []string `json:"capabilities,omitempty"`
}

type subscriptionStatus struct {
	Pubsub          string            `json:"pubsubname"`
	Topic           string            `json:"topic"`
	Metadata        map[string]string `json:"metadata,omitempty"`
	Rules           []rule            `json:"rules"`
	DeadLetterTopic string            `json:"deadLetterTopic"`
	Type            string            `json:"type"`
}

type appStatus struct {
	Port           int    `json:"port"`
	Protocol       string `json:"protocol"`
	ChannelAddress string `json:"channelAddress"`
	MaxConcurrency int    `json:"maxConcurrency,omitempty"`
}

func (s *Server) getMetadata(ctx *fasthttp.RequestCtx) *apiError {
	component := componentStatus{Name: s.component.name, Type: "pubsub.tribus", Version: "v1"}
	if s.component.binder.Capabilities().Has(binder.TTL) {
		component.Capabilities = []string{"MESSAGE_TTL"}
	}
	status := sidecarStatus{
		ID:             s.opts.AppID,
		RuntimeVersion: runtimeVersion,
		Components:     []componentStatus{component},
		Extended:       map[string]string{"daprRuntimeVersion": runtimeVersion},
	}
	s.labels.copyTo(status.Extended)
	if s.hasApp() {
		status.App = appStatus{s.opts.AppPort, "http", s.opts.AppHost, max(s.opts.AppMaxConcurrency, 0)}
	}

	state := s.subscriber.state.Load()
	for _, sub := range state.active {
		status.Subscriptions = append(status.Subscriptions, subscriptionStatus{
			Pubsub:          sub.Pubsub,
			Topic:           sub.Topic,
			Metadata:        sub.Metadata,
			Rules:           []rule{{Path: sub.path()}},
			DeadLetterTopic: sub.DeadLetterTopic,
			Type:            "PROGRAMMATIC",
		})
	}
	// A field of our own could upset a strict SDK, and this map cannot.
	for what, problem := range state.problems {
		status.Extended["tribus.problem: "+what] = problem
	}
	writeJSON(ctx, http.StatusOK, status)
	return nil
}

// putLabel serves PUT /v1.0/metadata/{key}.
func (s *Server) putLabel(ctx *fasthttp.RequestCtx, escapedKey string) *apiError {
	key, err := url.QueryUnescape(escapedKey)
	if err != nil {
		return errMalformed(err)
	}
	var value bytes.Buffer
	if err := readBody(ctx, &value); err != nil {
		return errMalformed(err)
	}
	if err := s.labels.set(key, value.String()); err != nil {
		return errMalformed(err)
	}
	ctx.SetStatusCode(http.StatusNoContent)
	return nil
}

// labels is the extended metadata that callers attach to the sidecar.
type labels struct {
	mu     sync.Mutex
	values map[string]string
	bytes  int
}

func (l *labels) set(key, value string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	size := l.bytes + len(key) + len(value)
	if old, ok := l.values[key]; ok {
		size -= len(key) + len(old)
	}
	if size > maxLabelBytes {
		return errors.New("extended metadata would be larger than 1 MiB")
	}
	if l.values == nil {
		l.values = make(map[string]string)
	}
	l.values[key], l.bytes = value, size
	return nil
}

func (l *labels) copyTo(dst map[string]string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.Copy(dst, l.values)
}
