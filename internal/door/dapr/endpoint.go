package dapr

import (
	"bytes"
	"encoding/base64"
	"path"
	"strings"

	"github.com/valyala/fasthttp"

	"example.com/tribus/internal/door/dapr/resource"
)

// An endpoint is the path of an HTTP call, /version/block/rest. It is split
// before it is unescaped, so that %2F separates nothing.
type endpoint struct{ path, version, block, rest string }

// invocation stands for service invocation by a header, on any path.
var invocation = parseEndpoint(stableVersion + "/invoke")

func parseEndpoint(escapedPath string) (e endpoint) {
	e.path = strings.TrimPrefix(path.Clean(escapedPath), "/")
	e.version, e.rest, _ = strings.Cut(e.path, "/")
	e.block, e.rest, _ = strings.Cut(e.rest, "/")
	return e
}

func (e endpoint) isAPI() bool { return strings.HasPrefix(e.version, stableVersion) && e.block != "" }

// isOurs reports whether the door serves e's building block, and never forwards it.
func (e endpoint) isOurs() bool {
	switch e.block {
	case "publish", "metadata", "healthz", "shutdown", "tribus":
		return e.isAPI()
	}
	return false
}

// allowsHTTP matches a rule's version as v1alpha1, or as the path's v1.0-alpha1.
func (s *Server) allowsHTTP(e endpoint) bool {
	return s.allowsAPI("http", func(r resource.APIRule) bool {
		short := "v1" + strings.TrimPrefix(strings.TrimPrefix(e.version, stableVersion), "-")
		return r.Version == short && r.Name == e.block || strings.HasPrefix(e.path, r.Version+"/"+r.Name)
	})
}

func errNotAllowed(e endpoint) *apiError {
	return faultNoEndpoint.because("the Configuration does not allow the %q API", e.block)
}

// namesAnApp reports whether a request asks for service invocation, by a header
// of its own or as the user of basic authentication.
func namesAnApp(header *fasthttp.RequestHeader) bool {
	const name = "dapr-app-id"
	encoded, _ := bytes.CutPrefix(header.Peek("Authorization"), []byte("Basic "))
	credentials, _ := base64.StdEncoding.AppendDecode(nil, encoded) // What is not base64 names nobody.
	user, _, _ := bytes.Cut(credentials, []byte(":"))
	return len(header.Peek(name)) > 0 || bytes.EqualFold(user, []byte(name))
}
