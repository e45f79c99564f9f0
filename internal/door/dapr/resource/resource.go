// Package resource reads Dapr's YAML resources into plain values: pub/sub
// components, subscriptions, resiliency policies and the configuration.
//
// What comes out is what one app sees. Scopes and namespaces have been
// applied, templates and secrets resolved, and defaults filled in. CEL
// expressions stay text, each with the position to blame if it does not
// compile.
package resource

import (
	"os"
	"strings"
	"time"

	"example.com/tribus/internal/yamlfile"
)

// App is the application for which resources are read.
type App struct {
	ID string
	// Namespace is the value of NAMESPACE. If it is not empty, resources of
	// other namespaces are left out.
	Namespace string
	// LookupEnv reads the sidecar's environment. Nil means os.LookupEnv.
	LookupEnv func(name string) (string, bool)
	// Dir is where a relative secretsFile starts. Empty means the working
	// directory.
	Dir string
	// DeniedComponents are types, each with an optional "/version", to leave out.
	DeniedComponents []string
	// NeedsSecret, if set, says whether an entry of a component of that type will be
	// used. If not, its secret is not looked up, and need not exist.
	NeedsSecret func(componentType, entry string) bool
}

func (a App) env(name string) string {
	if a.LookupEnv == nil {
		return os.Getenv(name)
	}
	value, _ := a.LookupEnv(name)
	return value
}

// Set is everything that the resource folders hold for one app.
type Set struct {
	// Components are the pub/sub components, in the order they were read.
	// Their names are distinct.
	Components []Component
	// Subscriptions are in the order they were read. Of several for one
	// component and topic, only the first is here. Each has a rule or a
	// dead-letter topic.
	Subscriptions []Subscription
	Resiliency    Resiliency
	// Skipped lists what was read and has no effect on pub/sub.
	Skipped []Skipped
	// PubSubNames are the names of all pub/sub components in the folders, including
	// those that are skipped or are for other apps.
	PubSubNames []string
}

// Component is a pub/sub component.
type Component struct {
	Name    string
	Type    string // such as "pubsub.redis"
	Version string
	// Metadata holds every entry, those behind the fields below included.
	Metadata Metadata
	// IgnoreErrors lets the sidecar start although the component does not.
	IgnoreErrors bool
	// InitTimeout bounds the time it may take to reach the broker.
	InitTimeout time.Duration

	// ConsumerID is the entry of that name, or empty for the app's own id.
	ConsumerID string
	// TopicPrefix goes before each topic's name at the broker, unseen by the
	// app. It is the namespace if any entry used the {namespace} template.
	TopicPrefix string
	Access      Access

	At Position
}

// Failed describes a component that is left out for err, as IgnoreErrors allows.
func (c Component) Failed(err error) Skipped {
	return Skipped{Kind: "Component", Name: c.Name, Type: c.Type, Reason: "it has ignoreErrors, and failed: " + err.Error(), Suspect: true, Failed: true, At: c.At}
}

// Access says which topics of a component the app may use. In each list, nil
// means that the component sets no such limit for this app, and an empty list
// names no topic.
type Access struct {
	Publish   []string // the app's part of publishingScopes
	Subscribe []string // the app's part of subscriptionScopes
	Allowed   []string // allowedTopics
	Protected []string // protectedTopics
}

// Metadata is a component's settings, in the order they were written.
type Metadata []Entry

// Entry is one setting of a component. Its value may be a secret.
type Entry struct {
	Name, Value string
	At          Position
}

// Get returns the value of the last entry of that name, in any letter case.
func (m Metadata) Get(name string) (value string, ok bool) {
	for _, e := range m {
		if strings.EqualFold(e.Name, name) {
			value, ok = e.Value, true
		}
	}
	return value, ok
}

// Map returns the entries by their names as written.
func (m Metadata) Map() map[string]string {
	values := make(map[string]string, len(m))
	for _, e := range m {
		values[e.Name] = e.Value
	}
	return values
}

// Subscription is a declarative subscription of either API version.
type Subscription struct {
	Name     string
	PubSub   string
	Topic    string
	Metadata map[string]string
	// Rules are tried in order. The default route, or the one route of
	// v1alpha1, comes last and has an empty Match.
	Rules           []Rule
	DeadLetterTopic string
	Bulk            Bulk

	At Position
}

// Rule sends the events for which Match holds to Path.
type Rule struct {
	Match string // CEL; empty matches every event
	Path  string
	At    Position // of Match
}

// Bulk is a subscription's bulkSubscribe. A zero limit was not given.
type Bulk struct {
	Enabled            bool
	MaxMessagesCount   int
	MaxAwaitDurationMs int
}

// Skipped is a resource, or a part of one, that has no effect on pub/sub.
type Skipped struct {
	Kind   string // such as "Component"
	Name   string
	Type   string // of a component
	Reason string
	// Suspect marks what was probably meant to have an effect.
	Suspect bool
	// Failed marks a component that only its ignoreErrors kept from being an error.
	Failed bool
	At     Position
}

// Position is a place in a YAML file. Its Errorf blames that place.
type Position = yamlfile.Position
