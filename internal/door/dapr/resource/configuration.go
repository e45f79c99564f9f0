package resource

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"example.com/tribus/internal/yamlfile"
)

const (
	hotReloadFeature    = "HotReload"
	defaultSamplingRate = 0.0001
)

// Configuration is what Dapr's Configuration resources say about pub/sub.
type Configuration struct {
	// HotReload is whether changes to the resource folders take effect.
	HotReload bool
	// Features are the names of the preview features that are enabled.
	Features []string
	// SamplingRate is the share of new traces that are sampled, from 0 to 1. It
	// is 0 unless tracing names a rate or an exporter.
	SamplingRate float64
	// AllowedAPIs and DeniedAPIs are the lists under spec.api.
	AllowedAPIs, DeniedAPIs []APIRule
	// DeniedComponents is spec.components.deny, for [App].
	DeniedComponents []string
	// Skipped lists the fields that have no effect on pub/sub.
	Skipped []Skipped

	hasRate bool
}

// APIRule names a group of the sidecar's calls.
type APIRule struct {
	Name     string // such as "publish"
	Version  string // such as "v1"
	Protocol string // "http" or "grpc"
}

// LoadConfiguration reads Configuration files, each on top of those before it.
// As in Dapr, $NAME and ${NAME} in them stand for environment variables.
func LoadConfiguration(app App, files ...string) (Configuration, error) {
	c := Configuration{Features: []string{hotReloadFeature}}
	for _, file := range files {
		text, err := yamlfile.ReadFile(file)
		if err != nil {
			return c, fmt.Errorf("read the Dapr configuration: %w", err)
		}
		roots, err := yamlfile.Parse(file, []byte(os.Expand(string(text), app.env)))
		if err != nil {
			return c, err
		}
		for _, root := range roots {
			if kind := root.Field("kind").Text(); kind == "" || kind == "Configuration" {
				c.read(document{Node: root, kind: "Configuration", name: root.Field("metadata").Field("name").Text()})
			}
			if err := root.Err(); err != nil {
				return c, err
			}
		}
	}
	c.HotReload = slices.Contains(c.Features, hotReloadFeature)
	return c, nil
}

func (c *Configuration) read(d document) {
	spec := d.Field("spec")
	for _, feature := range spec.Field("features").Items() {
		name := feature.Field("name").Required()
		c.Features = slices.DeleteFunc(c.Features, func(other string) bool { return other == name })
		if feature.Field("enabled").Bool() {
			c.Features = append(c.Features, name)
		}
	}
	if rules := spec.Field("api").Field("allowed"); rules.Exists() {
		c.AllowedAPIs = readAPIRules(rules)
	}
	if rules := spec.Field("api").Field("denied"); rules.Exists() {
		c.DeniedAPIs = readAPIRules(rules)
	}
	if types := spec.Field("components").Field("deny"); types.Exists() {
		c.DeniedComponents = types.Texts()
	}
	c.readTracing(d, spec.Field("tracing"))

	// Middleware may be what keeps strangers from publishing.
	for _, pipeline := range []string{"httpPipeline", "appHttpPipeline"} {
		if handlers := spec.Field(pipeline).Field("handlers"); len(handlers.Items()) > 0 {
			handlers.Fail("HTTP middleware is not supported")
		}
	}
	for _, other := range spec.Others("features", "api", "components", "tracing", "httpPipeline", "appHttpPipeline") {
		c.Skipped = append(c.Skipped, d.skipped(other.At(), "it has no effect on pub/sub"))
	}
}

func (c *Configuration) readTracing(d document, tracing yamlfile.Node) {
	if rate := tracing.Field("samplingRate"); rate.Text() != "" {
		share, err := strconv.ParseFloat(rate.Text(), 64)
		if err != nil || !(share >= 0) {
			rate.Fail("%q is not a number from 0 to 1", rate.Text())
		}
		c.SamplingRate, c.hasRate = min(share, 1), true
	}
	for _, exporter := range tracing.Others("samplingRate") {
		if !c.hasRate {
			c.SamplingRate = defaultSamplingRate
		}
		c.Skipped = append(c.Skipped, d.skipped(exporter.At(), "trace context is passed on, but no spans are exported"))
	}
}

func readAPIRules(list yamlfile.Node) []APIRule {
	var rules []APIRule
	for _, rule := range list.Items() {
		rules = append(rules, APIRule{Name: rule.Field("name").Text(), Version: rule.Field("version").Text(), Protocol: rule.Field("protocol").Text()})
	}
	return rules
}
