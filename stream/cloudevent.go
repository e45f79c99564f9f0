package stream

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"example.com/tribus/binder"
)

const cloudEventType = "application/cloudevents+json"

// unwrapCloudEvent gives a message from a Dapr app the body, content type and trace
// that the app sent.
func unwrapCloudEvent(m *binder.Message) error {
	if len(m.ContentType) < len(cloudEventType) || mediaType(m.ContentType) != cloudEventType {
		return nil
	}
	var event struct {
		ContentType string          `json:"datacontenttype"`
		Data        json.RawMessage `json:"data"`
		Binary      []byte          `json:"data_base64"`
		TraceParent string          `json:"traceparent"`
		TraceState  string          `json:"tracestate"`
	}
	if err := json.Unmarshal(m.Body, &event); err != nil {
		return fmt.Errorf("the body is not a CloudEvent: %w", err)
	}
	m.ContentType, m.Body = cmp.Or(event.ContentType, jsonType), event.Data
	var text string
	if event.Binary != nil {
		m.Body = event.Binary
	} else if !isJSON(mediaType(m.ContentType)) && json.Unmarshal(event.Data, &text) == nil {
		m.Body = []byte(text)
	}
	if event.TraceParent != "" {
		m.Headers = slices.Clone(m.Headers) // A dead letter has the originals.
		setHeader(m, "traceparent", event.TraceParent)
		setHeader(m, "tracestate", event.TraceState)
	}
	return nil
}
