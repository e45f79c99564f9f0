package resource

import (
	"strings"

	"example.com/tribus/internal/yamlfile"
)

// checkScopes refuses a part that names no app, which would limit no one.
func checkScopes(entry Entry, at yamlfile.Node, isSecret bool) {
	if !strings.EqualFold(entry.Name, "publishingScopes") && !strings.EqualFold(entry.Name, "subscriptionScopes") {
		return
	}
	for scope := range strings.SplitSeq(entry.Value, ";") {
		switch {
		case strings.TrimSpace(scope) == "", strings.Count(scope, "=") == 1:
		case isSecret:
			at.Fail("its secret is not written as app=topic,topic")
		default:
			at.Fail("%q is not written as app=topic,topic", scope)
		}
	}
}

func readAccess(metadata Metadata, appID string) Access {
	setting := func(name string) string {
		value, _ := metadata.Get(name)
		return strings.Join(strings.Fields(value), "")
	}
	return Access{
		Publish:   scopedTopics(setting("publishingScopes"), appID),
		Subscribe: scopedTopics(setting("subscriptionScopes"), appID),
		Allowed:   limitingTopics(setting("allowedTopics")),
		Protected: limitingTopics(setting("protectedTopics")),
	}
}

// scopedTopics picks one app's topics from "app1=a,b;app2=".
func scopedTopics(scopes, appID string) []string {
	var topics []string
	for scope := range strings.SplitSeq(scopes, ";") {
		if app, list, ok := strings.Cut(scope, "="); ok && app == appID {
			topics = appendTopics(topics, list)
		}
	}
	return topics
}

func limitingTopics(list string) []string {
	if list == "" {
		return nil
	}
	return appendTopics(nil, list)
}

// appendTopics never returns nil.
func appendTopics(topics []string, list string) []string {
	if topics == nil {
		topics = []string{}
	}
	return append(topics, strings.FieldsFunc(list, func(r rune) bool { return r == ',' })...)
}
