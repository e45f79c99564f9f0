//go:build interop

package dapr

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"example.com/tribus/internal/door/dapr/runtimepb"
)

// fields is a reply or a delivery, flattened so that each value has a path, such
// as "event.data.items.0". Values are JSON, so that 1 and "1" differ.
type fields map[string]string

func (f fields) set(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			f.set(path+"."+key, member)
		}
		if len(value) == 0 {
			f[path] = "{}"
		}
	case []any:
		for i, element := range value {
			f.set(fmt.Sprint(path, ".", i), element)
		}
		if len(value) == 0 {
			f[path] = "[]"
		}
	case string:
		f[path] = fmt.Sprintf("%q", value)
	case nil:
		f[path] = "null"
	default:
		f[path] = fmt.Sprint(value)
	}
}

// setText flattens text if it is JSON.
func (f fields) setText(path, text string) {
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if json.Valid([]byte(text)) && decoder.Decode(&value) == nil {
		f.set(path, value)
	} else {
		f.set(path+".text", text)
	}
}

func (f fields) setMessage(path string, message proto.Message) {
	f.setText(path, protojson.Format(message))
}

// setEvent flattens a gRPC delivery under the names that an HTTP app sees.
func (f fields) setEvent(event *runtimepb.TopicEventBulkRequest_CloudEvent) {
	f.set("event", map[string]any{
		"id": event.GetId(), "source": event.GetSource(), "type": event.GetType(),
		"specversion": event.GetSpecVersion(), "datacontenttype": event.GetDataContentType(),
	})
	f.setText("event.data", string(event.GetData()))
	var extensions structpb.Struct
	if err := proto.Unmarshal(event.GetExtensions(), &extensions); err != nil {
		f.set("error", err.Error())
	}
	for name, value := range extensions.AsMap() {
		f.set("event."+name, value)
	}
}

// setHeaders leaves out those that only the transport reads.
func (f fields) setHeaders(headers map[string][]string) {
	for name, values := range headers {
		switch name = strings.ToLower(name); name {
		case ":authority", "accept-encoding", "content-length", "grpc-accept-encoding", "user-agent":
		default:
			f.set("header."+name, strings.Join(values, ", "))
		}
	}
}

// under returns the fields at a path and below it.
func (f fields) under(path string) fields {
	found := fields{}
	for p, value := range f {
		if p == path || strings.HasPrefix(p, path+".") {
			found[p] = value
		}
	}
	return found
}

// remove deletes the fields at each path and below it.
func (f fields) remove(paths ...string) {
	for _, path := range paths {
		for p := range f.under(path) {
			delete(f, p)
		}
	}
}

// summaries gives a line for each delivery, with the fields at the paths and below them.
func summaries(deliveries []fields, paths ...string) []string {
	var lines []string
	for _, delivery := range deliveries {
		var words []string
		for _, path := range paths {
			for _, p := range slices.Sorted(maps.Keys(delivery.under(path))) {
				words = append(words, p+"="+delivery[p])
			}
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}
