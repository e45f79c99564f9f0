package dapr

import (
	"cmp"
	"slices"
	"strings"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/runtimepb"
)

// runtimeVersion is the release of Dapr whose API the door follows.
const runtimeVersion = "1.18.12"

// sidecarStatus is the answer to GET /v1.0/metadata.
type sidecarStatus struct {
	ID             string               `json:"id,omitempty"`
	RuntimeVersion string               `json:"runtimeVersion"`
	Features       []string             `json:"enabledFeatures,omitempty"`
	Components     []componentStatus    `json:"components,omitempty"`
	Subscriptions  []subscriptionStatus `json:"subscriptions,omitempty"`
	App            appStatus            `json:"appConnectionProperties"`
	Extended       map[string]string    `json:"extended"`
	Actors         actorStatus          `json:"actorRuntime"`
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
	Rules           []ruleStatus      `json:"rules,omitempty"`
	DeadLetterTopic string            `json:"deadLetterTopic"`
	Type            origin            `json:"type"`
}

type ruleStatus struct {
	Match string `json:"match,omitempty"`
	Path  string `json:"path,omitempty"`
}

type appStatus struct {
	Port           int           `json:"port,omitempty"`
	Protocol       string        `json:"protocol"`
	ChannelAddress string        `json:"channelAddress"`
	MaxConcurrency int           `json:"maxConcurrency,omitempty"`
	Health         *healthStatus `json:"health,omitempty"`
}

type healthStatus struct {
	Path      string `json:"healthCheckPath,omitempty"`
	Interval  string `json:"healthProbeInterval"`
	Timeout   string `json:"healthProbeTimeout"`
	Threshold int    `json:"healthThreshold"`
}

type actorStatus struct {
	Status    string `json:"runtimeStatus"`
	HostReady bool   `json:"hostReady"`
}

// capabilityNames are Dapr's words for what a component can do.
var capabilityNames = []struct {
	binder.Capabilities
	name string
}{{binder.TTL, "MESSAGE_TTL"}, {binder.Wildcards, "SUBSCRIBE_WILDCARDS"}, {binder.Bulk, "BULK_PUBLISH"}}

func (s *Server) status() *sidecarStatus {
	catalog, state := s.catalog.Load(), s.subscriber.state.Load()
	status := &sidecarStatus{
		ID: s.opts.AppID, RuntimeVersion: runtimeVersion, Features: catalog.configuration.Features,
		App:      appStatus{Port: s.opts.AppPort, Protocol: s.opts.AppProtocol, ChannelAddress: s.opts.AppHost, MaxConcurrency: s.opts.AppMaxConcurrency},
		Extended: s.labels.clone(),
		Actors:   actorStatus{Status: runtimepb.GetMetadataResponse_DISABLED.String()},
	}
	if h := s.opts.AppHealth; h != nil {
		status.App.Health = &healthStatus{Interval: h.Interval.String(), Timeout: h.Timeout.String(), Threshold: h.Threshold}
		if !strings.HasPrefix(s.opts.AppProtocol, "grpc") {
			status.App.Health.Path = h.Path
		}
	}
	status.Extended["daprRuntimeVersion"] = runtimeVersion
	// A field of our own could upset a strict SDK, and this map cannot.
	for what, problem := range state.problems {
		status.Extended["tribus.problem: "+what] = validText(problem)
	}

	subs := slices.Clip(state.subscriptions)
	for _, c := range catalog.sortedComponents() {
		status.Components = append(status.Components, c.status())
		for _, courier := range c.liveCouriers() {
			if courier.sub.origin == streaming {
				subs = append(subs, courier.sub)
			}
		}
	}
	for _, sub := range subs {
		shown := subscriptionStatus{Pubsub: sub.PubSub, Topic: sub.Topic, Metadata: sub.Metadata, DeadLetterTopic: sub.DeadLetterTopic, Type: sub.origin}
		for _, r := range sub.Rules {
			shown.Rules = append(shown.Rules, ruleStatus{r.Match, r.Path})
		}
		status.Subscriptions = append(status.Subscriptions, shown)
	}
	return status
}

func (c *component) status() componentStatus {
	status := componentStatus{Name: c.Name, Type: cmp.Or(c.Type, "pubsub.tribus"), Version: cmp.Or(c.Version, "v1")}
	for _, known := range capabilityNames {
		if c.Binder.Capabilities().Has(known.Capabilities) {
			status.Capabilities = append(status.Capabilities, known.name)
		}
	}
	return status
}

func (s *sidecarStatus) asProto() *runtimepb.GetMetadataResponse {
	r := &runtimepb.GetMetadataResponse{
		Id: s.ID, RuntimeVersion: s.RuntimeVersion, EnabledFeatures: s.Features, ExtendedMetadata: s.Extended,
		ActorRuntime: &runtimepb.GetMetadataResponse_ActorRuntime{RuntimeStatus: runtimepb.GetMetadataResponse_DISABLED},
		AppConnectionProperties: &runtimepb.GetMetadataResponse_App{
			Port: int32(s.App.Port), Protocol: s.App.Protocol, ChannelAddress: s.App.ChannelAddress, MaxConcurrency: int32(s.App.MaxConcurrency),
		},
	}
	if h := s.App.Health; h != nil {
		r.AppConnectionProperties.Health = &runtimepb.GetMetadataResponse_Health{
			HealthCheckPath: h.Path, HealthProbeInterval: h.Interval, HealthProbeTimeout: h.Timeout, HealthThreshold: int32(h.Threshold),
		}
	}
	for _, c := range s.Components {
		r.RegisteredComponents = append(r.RegisteredComponents,
			&runtimepb.GetMetadataResponse_Component{Name: c.Name, Type: c.Type, Version: c.Version, Capabilities: c.Capabilities})
	}
	for _, sub := range s.Subscriptions {
		routes := new(runtimepb.Routes)
		for _, rule := range sub.Rules {
			routes.Rules = append(routes.Rules, &runtimepb.Routes_Rule{Match: rule.Match, Path: rule.Path})
		}
		r.Subscriptions = append(r.Subscriptions, &runtimepb.GetMetadataResponse_Subscription{
			PubsubName: sub.Pubsub, Topic: sub.Topic, Metadata: sub.Metadata, Rules: routes, DeadLetterTopic: sub.DeadLetterTopic,
			Type: runtimepb.GetMetadataResponse_SubscriptionType(runtimepb.GetMetadataResponse_SubscriptionType_value[string(sub.Type)]),
		})
	}
	return r
}

// validText keeps one bad byte from failing every gRPC call for the status.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
