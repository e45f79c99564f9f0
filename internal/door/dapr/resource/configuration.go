package resource

// Configuration is what Dapr's Configuration resources say about pub/sub.
type Configuration struct {
	// HotReload is whether changes to the resource folders take effect.
	HotReload bool
	// Features are the names of the preview features that are enabled.
	Features []string
	// SamplingRate is the share of new traces that are sampled, from 0 to 1.
	SamplingRate float64
	// AllowedAPIs and DeniedAPIs are the lists under spec.api.
	AllowedAPIs, DeniedAPIs []APIRule
	// Skipped lists the fields that concern only other building blocks.
	Skipped []Skipped
}

// APIRule names a group of the sidecar's calls.
type APIRule struct {
	Name     string // such as "publish"
	Version  string // such as "v1"
	Protocol string // "http" or "grpc"
}
