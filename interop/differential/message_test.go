//go:build interop

package differential

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

type object = map[string]any

type request struct {
	subject string
	headers []string
	body    string
	// endsWithStatus is set if there may be several answers.
	endsWithStatus bool
}

// api returns a request to the JetStream API. A nil body is an empty one.
func api(body object, tokens ...string) request {
	q := request{subject: "$JS.API." + strings.Join(tokens, ".")}
	if body != nil {
		q.body = encode(body)
	}
	return q
}

func (q request) String() string {
	return strings.Join(slices.Concat([]string{q.subject}, q.headers, []string{q.body}), " | ")
}

func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSpace(text.String())
}

type message struct{ subject, reply, header, body string }

func (m message) isStatus() bool { return strings.HasPrefix(m.header, "NATS/1.0 ") }

// bytes is what a delivery counts for against max_bytes.
func (m message) bytes() int { return len(m.subject) + len(m.reply) + len(m.header) + len(m.body) }

// decode fills what it can of value, and reports whether the message is an answer without an error.
func (m message) decode(value any) bool {
	var outcome struct{ Error *struct{} }
	return json.Unmarshal([]byte(m.body), &outcome) == nil && outcome.Error == nil && json.Unmarshal([]byte(m.body), value) == nil
}

// These are the timestamps, ids and versions, which are all that is normalised.
// The zero time is no timestamp, and is compared.
var (
	timestamp   = regexp.MustCompile(`[12]\d{3}-\d\d-\d\dT[\d:.]+Z`)
	ackTime     = regexp.MustCompile(`\.\d{19}\.`)
	idOrVersion = regexp.MustCompile(`"(leader|_nats\.ver|_nats\.level)":"[^"]+"`)
)

// fields is messages taken apart: each header block, subject and JSON value, under its path.
type fields map[string]string

func fieldsOf(messages []message) fields {
	f := fields{}
	for i, m := range messages {
		f.add(fmt.Sprint(i), object{
			"subject": m.subject,
			"reply":   ackTime.ReplaceAllString(m.reply, ".TIME."),
			"header":  timestamp.ReplaceAllString(m.header, "TIME"),
			"body":    parse(idOrVersion.ReplaceAllString(timestamp.ReplaceAllString(m.body, "TIME"), `"$1":"ID"`)),
		})
	}
	return f
}

func parse(body string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(body))
	if decoder.UseNumber(); !strings.HasPrefix(body, "{") || decoder.Decode(&value) != nil {
		return body
	}
	return value
}

func (f fields) add(path string, value any) {
	if members, ok := value.(object); ok && len(members) > 0 {
		for name, member := range members {
			f.add(path+"/"+name, member)
		}
	} else if items, ok := value.([]any); ok && len(items) > 0 && isObject(items[0]) {
		for i, item := range items {
			f.add(fmt.Sprint(path, "/", i), item)
		}
	} else {
		f[path] = encode(value)
	}
}

func isObject(value any) bool {
	_, is := value.(object)
	return is
}

// A difference is a path at which the two servers' messages disagree.
type difference struct {
	request   request
	path      string
	want, got fields
}

func differences(q request, reference, candidate []message) (all []difference) {
	want, got := fieldsOf(reference), fieldsOf(candidate)
	paths := maps.Clone(want)
	maps.Copy(paths, got)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if want[path] != got[path] {
			all = append(all, difference{q, path, want, got})
		}
	}
	return all
}

// is reports whether the path ends in one of some names.
func (d difference) is(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(d.path, "/"+name) })
}

// sibling returns the path of another member of the same object.
func (d difference) sibling(name string) string {
	return d.path[:strings.LastIndex(d.path, "/")+1] + name
}

// text returns nats-server's string at a path.
func (d difference) text(path string) string { return strings.Trim(d.want[path], `"`) }

func (d difference) String() string {
	return fmt.Sprintf("%s at %s: nats-server has [%s], Tribus has [%s]", d.request.subject, d.path, d.want[d.path], d.got[d.path])
}
