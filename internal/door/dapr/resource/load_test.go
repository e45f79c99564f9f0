package resource

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"example.com/tribus/internal/yamlfile"
)

var sampleSet = Set{
	Components: []Component{{
		Name: "orders", Type: "pubsub.redis", Version: "v1", InitTimeout: 2 * time.Second, ConsumerID: "shop-café",
		Metadata: Metadata{
			{Name: "redisHost", Value: "localhost:6379"}, {Name: "enableTLS", Value: "true"}, {Name: "redisDB", Value: "007"},
			{Name: "release", Value: "1.10"}, {Name: "consumerID", Value: "shop-café"}, {Name: "publishingScopes", Value: "shop=paid, placed;audit="},
		},
		Access: Access{Publish: []string{"paid", "placed"}},
	}},
	PubSubNames: []string{"orders"},
	Subscriptions: []Subscription{{
		Name: "placed", PubSub: "orders", Topic: "placed", DeadLetterTopic: "poison", Metadata: map[string]string{"rawPayload": "true"},
		Rules: []Rule{{Match: `event.type == "rush"`, Path: "/rush"}, {Path: "/placed"}},
		Bulk:  Bulk{Enabled: true, MaxMessagesCount: 10},
	}},
	Resiliency: Resiliency{Targets: map[string]Policies{"orders": {Inbound: Policy{
		Timeout: 1500 * time.Millisecond,
		Retry:   &Retry{Exponential: true, Interval: 5 * time.Second, MaxInterval: time.Minute, MaxRetries: 3, HTTPCodes: Codes{{429, 429}, {500, 599}}},
		Breaker: &Breaker{Name: "fuse", Trip: "consecutiveFailures > 2", Timeout: time.Minute, MaxRequests: 1},
	}}}},
}

func TestYAMLAsPeopleSaveIt(t *testing.T) {
	clean := sample(t)
	documents := strings.Split(clean, "---\n")
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, files := range map[string]map[string]string{
		"clean":            {"a.yaml": clean},
		"BOM":              {"a.yaml": "\uFEFF" + clean},
		"BOM and comment":  {"a.yaml": "\uFEFF# ours\n---\n" + clean},
		"joined with BOMs": {"a.yaml": "\uFEFF" + strings.Join(documents, "---\n\uFEFF")},
		"CRLF":             {"a.yaml": strings.ReplaceAll(clean, "\n", "\r\n")},
		"UTF-16":           {"a.yaml": string(wide)},
		"a file each":      {"a.yml": documents[2], "b.YAML": documents[1], "c.yaml": strings.TrimSpace(documents[0])},
		"empty documents":  {"a.yaml": "---\n---\n# nothing\n---\n" + clean + "...\n---\n", "b.yaml": ""},
		"comments":         {"a.yaml": strings.ReplaceAll(clean, "\n", " # --- why\n# more\n\n")},
		"unquoted":         {"a.yaml": regexp.MustCompile(`"([\d.]+|true)"`).ReplaceAllString(clean, "$1")},
		"quoted":           {"a.yaml": regexp.MustCompile(`(?m): (\d+|true)$`).ReplaceAllString(clean, `: '$1'`)},
		"repeated line":    {"a.yaml": "apiVersion: dapr.io/v1alpha1\n" + clean},
		"letter case":      {"a.yaml": strings.NewReplacer("pubsubname", "pubSubName", "deadLetterTopic", "deadlettertopic").Replace(clean)},
		"among other files": {
			"a.yaml": clean, "a.yaml.bak": clean, "a.yaml~": clean, "._a.yaml": "\x00\x05", "notes.txt": ":",
			"dapr.yaml": "version: 1\napps: []", "list.yaml": "- 1", "deploy.yaml": "apiVersion: apps/v1\nkind: Deployment",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for file, text := range files {
				write(t, dir, file, text)
			}
			set, err := Load(shop(nil), dir)
			must(t, err)
			expectSame(t, set, sampleSet)
		})
	}
}

func TestMistakesNameFileLineAndField(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"kind: Component\nspec:\n\ttype: x", "r.yaml:3: not valid YAML: found character that cannot start any token (line 3 is indented with a tab)"},
		{"apiVersion:\u00a0dapr.io/v1alpha1\nkind: Component", "(line 1 has a no-break space)"},
		{"```yaml\nkind: Component", "r.yaml:1: not valid YAML"},
		{"kind: Component\n\nspec: caf\xe9", "r.yaml:3: not valid YAML: save the file as UTF-8"},
		{component("p", "{version: v1}", ""), "r.yaml:4: spec.type: is missing"},
		{component(`""`, "{type: pubsub.redis}", ""), "r.yaml:3: metadata.name: is missing"},
		{component("p", "{type: pubsub.redis, version: v2}", ""), `r.yaml:4: spec.version: there is no version "v2"`},
		{component("p", "{type: pubsub.redis, ignoreErrors: maybe}", ""), `r.yaml:4: spec.ignoreErrors: "maybe" is not true or false`},
		{component("p", "{type: pubsub.redis, metadata: {a: b}}", ""), "r.yaml:4: spec.metadata: expected a list"},
		{withEntries("", "scopes: shop"), "r.yaml:5: scopes: expected a list"},
		{withEntries("", "") + withEntries("", ""), `r.yaml:9: metadata.name: component "p" is already defined at`},
		{withEntries("{name: a}, {value: b}", ""), "r.yaml:4: spec.metadata[1].name: is missing"},
		{withEntries("{name: consumerID, value: {uuid}}", ""), `r.yaml:4: spec.metadata[0].value: YAML reads this as a mapping: write "{uuid}" in quotes`},
		{withEntries(`{name: a, value: "{podName}"}`, ""), "r.yaml:4: spec.metadata[0].value: {podName} needs"},
		{withEntries(`{name: publishingScopes, value: "shop:a"}`, ""), `r.yaml:4: spec.metadata[0]: "shop:a" is not written as app=topic,topic`},
		{subscription("v1alpha1", "{pubsubname: p, route: /a}", ""), "r.yaml:4: spec.topic: is missing"},
		{subscription("v2alpha1", "{pubsubname: p, topic: t, routes: /a}", ""), "r.yaml:4: spec.routes: expected fields"},
		{subscription("v1alpha1", "{pubsubname: p, topic: t, bulkSubscribe: {maxMessagesCount: -1}}", ""), "r.yaml:4: spec.bulkSubscribe.maxMessagesCount: -1 is negative"},
		{resiliency("{policies: {timeouts: {t: soon}}}"), `r.yaml:4: spec.policies.timeouts.t: "soon" is not a duration`},
		{resiliency("{policies: {retries: {r: {policy: linear}}}}"), "r.yaml:4: spec.policies.retries.r.policy:"},
		{resiliency("{policies: {retries: {r: {matching: {gRPCStatusCodes: 1-17}}}}}"), "r.yaml:4: spec.policies.retries.r.matching.gRPCStatusCodes:"},
		{strings.Replace(withEntries("", ""), "---\n", "", 1) + resiliency("{}"), "r.yaml:7: kind: is already set near line 2"},
	} {
		if _, err := load(t, shop(nil), c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\ngot error %v, want one with %q", c.text, err, c.want)
		}
	}
}

func TestEveryDocumentWithAMistakeIsReported(t *testing.T) {
	_, err := load(t, shop(nil), component("a", "{}", "")+component("b", "{}", ""))
	if message := fmt.Sprint(err); !strings.Contains(message, "r.yaml:4:") || !strings.Contains(message, "r.yaml:10:") {
		t.Error(message)
	}
}

func TestWhatHasNoEffectIsReported(t *testing.T) {
	routed := subscription("v1alpha1", "{pubsubname: p, topic: t, route: /first}", "")
	for _, c := range []struct {
		text, reason string
		suspect      bool
	}{
		{component("s", "{type: state.redis}", ""), "not a pub/sub component", false},
		{component("k", "{type: pubsub.kafka}", ""), "denies its type", false},
		{"apiVersion: dapr.io/v1alpha1\nkind: Configuration", "named on the command line", false},
		{"apiVersion: dapr.io/v1\nkind: Component", `no Component of version "dapr.io/v1"`, true},
		{"apiVersion: dapr.io/v1alpha1\nkind: subscription", `no kind "subscription"`, true},
		{component("p", "{type: pubsub.redis, version: v9, ignoreErrors: true}", ""), "it has ignoreErrors, and failed", true},
		{component("p", "{type: pubsub.redis, scopes: [audit]}", ""), "no such field", true},
		{withEntries("", "scope: [audit]"), "no such field", true},
		{subscription("v2alpha1", "{pubsubname: p, topic: t}", ""), "it has no route", true},
		{routed + routed, "already subscribes", true},
		{resiliency("{targets: {components: {p: {inbound: {retry: typo}}}}}"), `named "typo"`, true},
	} {
		app := shop(nil)
		app.DeniedComponents = []string{"pubsub.kafka"}
		if notes := mustLoad(t, app, c.text).Skipped; len(notes) != 1 || !strings.Contains(notes[0].Reason, c.reason) || notes[0].Suspect != c.suspect {
			t.Errorf("%s\nskipped %+v, want one note with %q", c.text, notes, c.reason)
		}
	}
}

func TestScopesAndNamespacesChooseResources(t *testing.T) {
	const spec = "{type: pubsub.redis}"
	text := component("all", spec, "scopes: []") + component("ours", spec, "scopes: [audit, shop]") + component("theirs", spec, "scopes: [audit]") +
		component("east, namespace: east", spec, "") + component("west, namespace: west", spec, "")
	for namespace, want := range map[string]string{"": "all ours east west", "east": "all ours east"} {
		app := shop(nil)
		app.Namespace = namespace
		set := mustLoad(t, app, text)
		var names []string
		for _, c := range set.Components {
			names = append(names, c.Name)
		}
		expectSame(t, names, strings.Fields(want))
		expectSame(t, set.PubSubNames, strings.Fields("all ours theirs east west"))
	}
}

func TestFolderNamedTwiceIsReadOnce(t *testing.T) {
	dir := filepath.Dir(write(t, t.TempDir(), "a.yaml", sample(t)))
	set, err := Load(shop(nil), dir, dir+string(os.PathSeparator))
	must(t, err)
	expectSame(t, set, sampleSet)
}

func TestTemplates(t *testing.T) {
	app := shop(map[string]string{"POD_NAME": "pod-1"})
	app.Namespace = "east"
	text := withEntries(`{name: consumerID, value: "{namespace} {podName} {appID}"}, {name: ids, value: "{uuid} {uuid}"}, {name: list, value: [1, a]}`, "")
	c := mustLoad(t, app, text).Components[0]
	expectSame(t, []string{c.ConsumerID, c.TopicPrefix, c.Metadata[2].Value}, []string{"east.shop pod-1 shop", "east", `[1,"a"]`})
	if first, second, _ := strings.Cut(c.Metadata[1].Value, " "); len(first) != 36 || first == second {
		t.Errorf("ids = %q and %q", first, second)
	}
	expectSame(t, mustLoad(t, app, text).Components[0], c) // A reload keeps the ids.
}

func TestAccessTellsNoLimitFromNoTopic(t *testing.T) {
	c := mustLoad(t, shop(nil), withEntries(`{name: publishingScopes, value: "shop=;"}, {name: subscriptionScopes, value: "audit=a"},
  {name: allowedTopics, value: "a, b"}, {name: protectedTopics, value: b}`, "")).Components[0]
	expectSame(t, c.Access, Access{Publish: []string{}, Allowed: []string{"a", "b"}, Protected: []string{"b"}})
}

func TestMostSpecificDefaultPolicyWins(t *testing.T) {
	r := mustLoad(t, shop(nil), resiliency(`{policies: {timeouts: {DefaultTimeoutPolicy: 1s, DefaultPubsubComponentInboundTimeoutPolicy: 2s}},
  targets: {components: {named: {}}}}`)).Resiliency
	expectSame(t, r.For("other"), Policies{Inbound: Policy{Timeout: 2 * time.Second}, Outbound: Policy{Timeout: time.Second}})
	expectSame(t, r.For("named"), Policies{})
}

func TestConfigurationFilesStack(t *testing.T) {
	dir := t.TempDir()
	first := write(t, dir, "1.yaml", "kind: Configuration\nspec: {tracing: {samplingRate: '$RATE', zipkin: {}}, features: [{name: HotReload, enabled: false}]}")
	second := write(t, dir, "2.yaml", "spec: {components: {deny: [pubsub.kafka]}, api: {denied: [{name: publish, version: v1, protocol: http}]}}")
	c, err := LoadConfiguration(shop(map[string]string{"RATE": "0.5"}), first, second)
	must(t, err)
	if len(c.Skipped) != 1 || c.Skipped[0].At.Field != "spec.tracing.zipkin" {
		t.Errorf("skipped %+v", c.Skipped)
	}
	c.Skipped = nil
	expectSame(t, c, Configuration{Features: []string{}, SamplingRate: 0.5, DeniedComponents: []string{"pubsub.kafka"}, DeniedAPIs: []APIRule{{"publish", "v1", "http"}}})

	_, err = LoadConfiguration(shop(nil), write(t, dir, "3.yaml", "spec:\n  httpPipeline:\n    handlers: [{name: oauth}]"))
	if want := "3.yaml:3: spec.httpPipeline.handlers: HTTP middleware is not supported"; !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestTracesStartOnlyIfAskedFor(t *testing.T) {
	for tracing, want := range map[string]float64{"{}": 0, "{stdout: true}": 0.0001, "{stdout: true, samplingRate: 0}": 0} {
		c, err := LoadConfiguration(shop(nil), write(t, t.TempDir(), "c.yaml", "spec: {tracing: "+tracing+"}"))
		if err != nil || c.SamplingRate != want {
			t.Errorf("%s: the rate is %v, want %v: %v", tracing, c.SamplingRate, want, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(sample(f))
	f.Add("a: &a {<<: *a}\nkind: Resiliency\nspec: *a")
	f.Add(withEntries("{name: a, value: &v [*v]}", ""))
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "secretsfile") {
			t.Skip("it could name any file")
		}
		l := newLoader(shop(nil))
		l.add(yamlfile.Parse("r.yaml", []byte(text)))
		if _, err := l.finish(); err != nil && !strings.HasPrefix(err.Error(), "r.yaml") {
			t.Errorf("the error names no file: %v", err)
		}
	})
}
