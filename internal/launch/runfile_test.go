package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// project makes a folder with text as its dapr.yaml.
func project(t *testing.T, text string) string {
	t.Helper()
	dir := t.TempDir()
	for _, folder := range []string{"shared", "shop/own", "till.v2/.dapr/resources", "audit"} {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "dapr.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestAppsInheritFromCommon(t *testing.T) {
	const clean = `version: 1
common:
  resourcesPath: ./shared
  appProtocol: grpc
  env: {DEBUG: true, RELEASE: 1.10}
apps:
  - appID: store
    appDirPath: ./shop/
    appPort: 3000
    appProtocol: http
    appSSL: yes
    maxBodySize: 16Mi
    resourcesPaths: [own]
    env: {DEBUG: no}
    command: [sleep, 010]
  - appDirPath: till.v2
    daprHTTPPort: 3510
    appPorts: 1
  - appDirPath: audit
    appPort: -1
`
	const want = `store in shop: [sleep 010] map[DEBUG:no RELEASE:1.10] https 3000 0 16777216 [shop/own]
till-v2 in till.v2: [] map[DEBUG:true RELEASE:1.10] grpc 0 3510 4194304 [till.v2/.dapr/resources]
audit in audit: [] map[DEBUG:true RELEASE:1.10] grpc 0 0 4194304 [shared]
[dapr.yaml:18: apps[1].appPorts]`
	for _, text := range []string{clean, "\uFEFF" + strings.ReplaceAll(clean, "\n", " # why\r\n") + "---\r\n"} {
		dir := project(t, text)
		apps, ignored, err := ReadRunFile(dir)
		var read strings.Builder
		for _, a := range apps {
			s := a.Sidecar.App
			fmt.Fprintln(&read, s.ID, "in", a.Dir+":", a.Command, a.Env, s.Protocol, s.Port.Number, a.Sidecar.HTTPPort.Number, s.MaxBodyBytes, s.ResourcePaths)
		}
		fmt.Fprint(&read, ignored)
		if got := filepath.ToSlash(strings.ReplaceAll(read.String(), dir+string(os.PathSeparator), "")); err != nil || got != want {
			t.Errorf("got %v and\n%s\nwant\n%s", err, got, want)
		}
	}
}

func TestRunFileMistakes(t *testing.T) {
	const start = "version: 1\napps:\n- appDirPath: shop\n"
	for text, want := range map[string]string{
		"":                                     "dapr.yaml is empty",
		"apps: []":                             "dapr.yaml:1: version: is missing",
		"version: 1":                           "dapr.yaml:1: apps: lists no app",
		start + "---\n" + start:                "dapr.yaml:5: a second YAML document",
		start + "- appID: b":                   "dapr.yaml:4: apps[1].appDirPath: is missing",
		start + "- appDirPath: shop":           `dapr.yaml:4: apps[1].appID: "shop" is the id of an earlier app`,
		start + "  command: node app.js":       "dapr.yaml:4: apps[0].command: expected a list",
		start + "  appPort: 70000":             `dapr.yaml:4: apps[0].appPort: invalid value "70000"`,
		start + "  resourcesPaths: [typo]":     "dapr.yaml:4: apps[0].resourcesPaths[0]:",
		start + "  appLogDestination: printer": "dapr.yaml:4: apps[0].appLogDestination:",
		start + "  appProtocol: ftp":           `dapr.yaml:3: apps[0]: --app-protocol "ftp"`,
		start + "  appPort: 1\n- {appDirPath: audit, appPort: 1}": `dapr.yaml:5: apps[1].appPort: app "shop" has that port already`,
	} {
		if _, _, err := ReadRunFile(project(t, text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngot error %v, want one with %q", text, err, want)
		}
	}
}
