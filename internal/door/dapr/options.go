package dapr

import (
	"cmp"
	"log/slog"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/resource"
)

// Options configure a Server. The zero value serves publishers only.
type Options struct {
	Logger *slog.Logger

	// AppID is the source of published events, and the app's consumer group.
	AppID string
	// Namespace, unless it is empty or "default", sets the app's consumer groups
	// apart from those of an app with the same id in another namespace.
	Namespace string

	// AppPort is where the app listens. With zero only streams can subscribe.
	AppPort int
	// AppHost is the app's address, 127.0.0.1 by default.
	AppHost string
	// AppProtocol is "http" (the default), "https", "h2c", "grpc" or "grpcs".
	AppProtocol string
	// AppMaxConcurrency, if positive, bounds the calls to the app over all its
	// subscriptions.
	AppMaxConcurrency int
	// AppHealth, if set, makes the app's subscriptions follow its health.
	AppHealth *HealthCheck
	// NoProgrammaticSubscriptions keeps the app from being asked for its
	// subscriptions, as daprd's --disable-init-endpoints=subscribe does.
	NoProgrammaticSubscriptions bool

	// APIToken (DAPR_API_TOKEN) is demanded of callers, if set.
	APIToken string
	// AppAPIToken (APP_API_TOKEN) is sent to the app, if set.
	AppAPIToken string

	// MaxBodyBytes bounds a request's body or gRPC message. Zero means 4 MiB.
	MaxBodyBytes int
	// MaxHeaderBytes bounds a request's headers. It is at least 16 KiB.
	MaxHeaderBytes int

	// ForwardHTTP and ForwardGRPC are the host:port addresses of a daprd that
	// serves the other building blocks. Without one, their calls are refused.
	ForwardHTTP, ForwardGRPC string

	// Backoff spaces the attempts at a failing message that has no retry policy,
	// and those at a subscription that could not be set up.
	Backoff binder.Backoff
}

// A HealthCheck says how the app is probed. A zero field takes daprd's default.
type HealthCheck struct {
	Path      string        // of an HTTP app; /healthz
	Interval  time.Duration // 5 s
	Timeout   time.Duration // 500 ms
	Threshold int           // failures in a row that make the app unhealthy; 3
}

// Resources are what a Server is given at start, and again on each reload.
type Resources struct {
	Components    []Component
	Subscriptions []resource.Subscription
	Resiliency    resource.Resiliency
	Configuration resource.Configuration
}

// A Component is a pub/sub component and the binder that backs it. Only Name
// and Binder are required.
type Component struct {
	resource.Component
	// Binder stays the caller's to close: after the Load that leaves it out has
	// returned, or after Shutdown. A component that comes with the same Binder and
	// settings in the next Load is unchanged, and its subscriptions are not disturbed.
	Binder binder.Binder
	// Foreign is set if Binder leads to the broker that Type names, and so obeys or
	// refuses that broker's subscription metadata itself.
	Foreign bool
}

// Group returns the name of an app's consumer group.
func (c *Component) Group(appID, namespace string) string {
	group := cmp.Or(c.ConsumerID, appID)
	if group != "" && group == appID && namespace != "" && namespace != "default" {
		return namespace + "." + group
	}
	return group
}
