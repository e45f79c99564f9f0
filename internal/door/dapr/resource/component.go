package resource

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"example.com/tribus/internal/yamlfile"
)

// DefaultInitTimeout is that of a component that names none.
const DefaultInitTimeout = 5 * time.Second

// uuidSeed makes each {uuid} random for a process, yet the same at each reload.
// A new one would start a new consumer group whenever any file is saved.
var uuidSeed = uuid.New()

func (d document) componentType() string { return d.Field("spec").Field("type").Required() }

func isPubSub(kind string) bool { return strings.HasPrefix(strings.ToLower(kind), "pubsub.") }

func (l *loader) readComponents(documents []document) {
	var pubsubs []document
	named := make(map[string]Position)
	for _, d := range documents {
		name := d.Field("metadata").Field("name")
		if first, ok := named[name.Required()]; ok {
			name.Fail("component %q is already defined at %s:%d", d.name, first.File, first.Line)
		}
		named[d.name] = name.At()

		kind := d.componentType()
		note := d.skipped(d.At(), "")
		note.Type = kind
		switch version := d.Field("spec").Field("version").Text(); {
		case d.Err() != nil:
			l.check(d.Err())
			continue
		case slices.Contains(l.app.DeniedComponents, kind), slices.Contains(l.app.DeniedComponents, kind+"/"+version):
			note.Reason = "the Configuration denies its type"
		case isPubSub(kind):
			pubsubs = append(pubsubs, d)
			continue
		case strings.HasPrefix(strings.ToLower(kind), "secretstores."):
			l.stores[d.name] = d
			note.Reason = "only secretKeyRef can use it"
		default:
			note.Reason = "it is not a pub/sub component"
		}
		l.set.Skipped = append(l.set.Skipped, note)
	}

	// Every secret store is known by now, whatever the order of the files.
	for _, d := range pubsubs {
		switch c := l.readComponent(d); {
		case d.Err() == nil:
			l.set.Components = append(l.set.Components, c)
		case !c.IgnoreErrors:
			l.check(d.Err())
		default:
			l.set.Skipped = append(l.set.Skipped, c.Failed(d.Err()))
		}
	}
}

func (l *loader) readComponent(d document) Component {
	spec := d.Field("spec")
	l.noteOthers(d, spec, "type", "version", "metadata", "ignoreErrors", "initTimeout")
	c := Component{
		Name: d.name, Type: strings.ToLower(d.componentType()), Version: spec.Field("version").Text(),
		IgnoreErrors: spec.Field("ignoreErrors").Bool(),
		InitTimeout:  DefaultInitTimeout,
		At:           spec.Field("type").At(),
	}
	// Dapr takes the default in place of a timeout that it cannot read.
	if timeout, err := time.ParseDuration(spec.Field("initTimeout").Text()); err == nil && timeout > 0 {
		c.InitTimeout = timeout
	}
	if !slices.Contains([]string{"", "v0", "v1"}, strings.ToLower(c.Version)) {
		spec.Field("version").Fail("there is no version %q of %s: use v1", c.Version, c.Type)
	}

	for _, item := range spec.Field("metadata").Items() {
		isSecret := item.Field("secretKeyRef").Exists() || item.Field("envRef").Exists()
		if isSecret && l.app.NeedsSecret != nil && !l.app.NeedsSecret(c.Type, item.Field("name").Text()) {
			continue
		}
		entry := l.readEntry(item)
		if ref := item.Field("secretKeyRef"); ref.Exists() {
			entry.Value = l.secret(d, ref)
		}
		if strings.Contains(entry.Value, "{namespace}") {
			c.TopicPrefix = l.namespace()
		}
		entry.Value = l.expand(entry.Value, d.name+" "+entry.Name, item.Field("value"))
		checkScopes(entry, item, isSecret)
		c.Metadata = append(c.Metadata, entry)
	}
	consumerID, _ := c.Metadata.Get("consumerID")
	c.ConsumerID = strings.TrimSpace(consumerID)
	c.Access = readAccess(c.Metadata, l.app.ID)
	return c
}

// readEntry reads an item of spec.metadata, all but its secretKeyRef.
func (l *loader) readEntry(item yamlfile.Node) Entry {
	entry := Entry{Name: item.Field("name").Required(), At: item.At()}
	switch value, envRef := item.Field("value"), item.Field("envRef"); {
	case value.IsList(), value.IsMapping():
		entry.Value = structuredValue(value)
	case value.Exists():
		entry.Value = value.Text()
	case envRef.Text() != "":
		entry.Value = l.secretFromEnv(envRef.Text(), envRef)
	}
	return entry
}

// structuredValue returns a list or mapping as JSON, which is how Dapr hands it
// to a component.
func structuredValue(value yamlfile.Node) string {
	if value.IsMapping() {
		if members := value.Members(); len(members) == 1 && !members[0].Exists() {
			value.Fail(`YAML reads this as a mapping: write "{%s}" in quotes`, members[0].Name)
		}
	}
	var decoded any
	value.Decode(&decoded)
	text, err := json.Marshal(decoded)
	if err != nil {
		value.Fail("cannot be written as JSON: %v", err)
	}
	return string(text)
}

func (l *loader) namespace() string { return cmp.Or(l.app.Namespace, "default") }

// expand fills in the templates of the value that place names.
func (l *loader) expand(value, place string, at yamlfile.Node) string {
	var withIDs strings.Builder
	for i, part := range strings.Split(value, "{uuid}") {
		if i > 0 {
			withIDs.WriteString(uuid.NewSHA1(uuidSeed, fmt.Appendf(nil, "%q %q %d", l.app.ID, place, i)).String())
		}
		withIDs.WriteString(part)
	}
	podName := l.app.env("POD_NAME")
	if podName == "" && strings.Contains(value, "{podName}") {
		at.Fail("{podName} needs the environment variable POD_NAME")
	}
	return strings.NewReplacer("{podName}", podName, "{namespace}", l.namespace()+"."+l.app.ID, "{appID}", l.app.ID).Replace(withIDs.String())
}
