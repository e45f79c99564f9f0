package dapr

import (
	"crypto/subtle"
	"fmt"
	"slices"
	"strings"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/resource"
)

func (s *Server) acceptsToken(token []byte) bool {
	return s.opts.APIToken == "" || subtle.ConstantTimeCompare(token, []byte(s.opts.APIToken)) == 1
}

// allowsAPI applies the Configuration's lists of allowed and denied calls.
// Each protocol has its own, and names is true of the rules that cover the call.
func (s *Server) allowsAPI(protocol string, names func(resource.APIRule) bool) bool {
	config := &s.catalog.Load().configuration
	applies := func(r resource.APIRule) bool { return strings.EqualFold(r.Protocol, protocol) }
	covers := func(r resource.APIRule) bool { return applies(r) && names(r) }
	return !slices.ContainsFunc(config.DeniedAPIs, covers) &&
		(!slices.ContainsFunc(config.AllowedAPIs, applies) || slices.ContainsFunc(config.AllowedAPIs, covers))
}

// mayUse reports whether the app may use a topic, given its scope for that use.
func (c *component) mayUse(topic string, scope []string) bool {
	if len(c.Access.Allowed) > 0 && !slices.Contains(c.Access.Allowed, topic) {
		return false
	}
	return scope == nil && !c.isProtected(topic) || slices.Contains(scope, topic)
}

// isProtected extends a topic's protection to the messages parked from it.
func (c *component) isProtected(topic string) bool {
	return slices.ContainsFunc(c.Access.Protected, func(protected string) bool {
		rest, ok := strings.CutPrefix(topic, protected)
		return ok && (rest == "" || strings.HasPrefix(rest, binder.ParkedInfix))
	})
}

func (c *component) checkPublish(topic string) error {
	if !c.mayUse(topic, c.Access.Publish) {
		return fmt.Errorf("topic %s is not allowed for app id %s", topic, c.appID)
	}
	return nil
}

// checkSubscribe also refuses a pattern that could reach past the limits.
func (c *component) checkSubscribe(sub *subscription) error {
	a := &c.Access
	isLimited := len(a.Allowed) > 0 || len(a.Protected) > 0 || a.Subscribe != nil
	isWildcard := strings.ContainsAny(sub.Topic, "*#+>") || strings.HasPrefix(sub.Topic, "$share/")
	if !c.mayUse(sub.Topic, a.Subscribe) ||
		isLimited && sub.setting("topicsPattern") != "" ||
		isWildcard && len(a.Protected) > 0 && !slices.Contains(a.Subscribe, sub.Topic) {
		return fmt.Errorf("subscription to topic '%s' on pubsub '%s' is not allowed", sub.Topic, c.Name)
	}
	return nil
}

// mayReceive reports whether a message that a wildcard matched is for the app.
func (c *component) mayReceive(topic string) bool {
	return !c.isProtected(topic) || slices.Contains(c.Access.Subscribe, topic)
}
