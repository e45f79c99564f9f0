package launch

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/yamlfile"
)

// The fields of a run file that are flags of the sidecar. The shared ones may
// also stand under common.
var (
	ownFlags = map[string]string{
		"appID": "app-id", "appPort": "app-port", "appChannelAddress": "app-channel-address",
		"daprHTTPPort": "dapr-http-port", "daprGRPCPort": "dapr-grpc-port", "unixDomainSocket": "unix-domain-socket",
		"daprInternalGRPCPort": "dapr-internal-grpc-port", "metricsPort": "metrics-port", "profilePort": "profile-port",
		"forwardTo": "forward-to",
	}
	sharedFlags = map[string]string{
		"appProtocol": "app-protocol", "appSSL": "app-ssl", "appMaxConcurrency": "app-max-concurrency",
		"apiListenAddresses": "dapr-listen-addresses", "maxBodySize": "max-body-size", "readBufferSize": "read-buffer-size",
		"enableAppHealthCheck": "enable-app-health-check", "appHealthCheckPath": "app-health-check-path", "appHealthThreshold": "app-health-threshold",
		"appHealthProbeInterval": "app-health-probe-interval", "appHealthProbeTimeout": "app-health-probe-timeout",
		"logLevel": "log-level", "enableApiLogging": "enable-api-logging", "enableProfiling": "enable-profiling",
		"placementHostAddress": "placement-host-address", "schedulerHostAddress": "scheduler-host-address",
	}

	sharedFields = slices.AppendSeq([]string{
		"resourcesPaths", "resourcesPath", "configFilePath", "runtimePath", "env", "appLogDestination", "daprdLogDestination",
	}, maps.Keys(sharedFlags))
	// Outside Kubernetes, Dapr too ignores the three about containers.
	appFields = slices.AppendSeq(append([]string{
		"appDirPath", "command", "containerImage", "containerImagePullPolicy", "createService",
	}, sharedFields...), maps.Keys(ownFlags))
)

// ReadRunFile returns the apps of a multi-app run file, or of the dapr.yaml in a
// folder. It also returns the fields that are unknown, and that Dapr ignores too.
func ReadRunFile(path string) (apps []*App, ignored []yamlfile.Position, err error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "dapr.yaml")
	}
	documents, err := yamlfile.Read(path)
	switch {
	case err != nil:
		return nil, nil, err
	case len(documents) == 0:
		return nil, nil, fmt.Errorf("%s is empty", path)
	case len(documents) > 1:
		return nil, nil, documents[1].At().Errorf("a second YAML document starts here: keep all apps in one")
	}
	base, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, nil, err
	}

	root := documents[0]
	if version := root.Field("version"); version.Required() != "1" {
		version.Fail("the only version is 1")
	}
	common, items := root.Field("common"), root.Field("apps").Items()
	if len(items) == 0 {
		root.Field("apps").Fail("lists no app")
	}
	others := append(root.Others("version", "name", "common", "apps"), common.Others(sharedFields...)...)
	for _, item := range items {
		app := readApp(item, common, base)
		for _, earlier := range apps {
			if mine, theirs := app.Sidecar.App, earlier.Sidecar.App; mine.ID == theirs.ID {
				item.Field("appID").Fail("%q is the id of an earlier app", mine.ID)
			} else if mine.Port.Number != 0 && mine.Port == theirs.Port && mine.Host == theirs.Host {
				item.Field("appPort").Fail("app %q has that port already", theirs.ID)
			}
		}
		apps, others = append(apps, app), append(others, item.Others(appFields...)...)
	}
	if err := root.Err(); err != nil {
		return nil, nil, err
	}
	for _, other := range others {
		ignored = append(ignored, other.At())
	}
	return apps, ignored, nil
}

func readApp(own, common yamlfile.Node, base string) *App {
	shared := func(field string) yamlfile.Node {
		if value := own.Field(field); value.Text() != "" {
			return value
		}
		return common.Field(field)
	}
	app := NewApp()
	own.Field("appDirPath").Required()
	app.Dir = cmp.Or(readPath(own.Field("appDirPath"), base), base)
	app.Command = own.Field("command").Texts()
	app.Env = make(map[string]string)
	maps.Copy(app.Env, readEnv(common.Field("env"), base))
	maps.Copy(app.Env, readEnv(own.Field("env"), app.Dir))
	app.RuntimePath = cmp.Or(readPath(own.Field("runtimePath"), app.Dir), readPath(common.Field("runtimePath"), base))
	app.appLog, app.sidecarLog = readDestination(shared("appLogDestination")), readDestination(shared("daprdLogDestination"))
	for _, field := range slices.Sorted(maps.Keys(ownFlags)) {
		app.setFlag(ownFlags[field], own.Field(field))
	}
	for _, field := range slices.Sorted(maps.Keys(sharedFlags)) {
		app.setFlag(sharedFlags[field], shared(field))
	}

	settings := &app.Sidecar.App
	settings.ID = cmp.Or(settings.ID, idFor(app.Dir))
	settings.ResourcePaths = firstGiven(
		readPaths(app.Dir, append(own.Field("resourcesPaths").Items(), own.Field("resourcesPath"))...),
		existing(filepath.Join(app.Dir, ".dapr", "resources")),
		readPaths(base, append(common.Field("resourcesPaths").Items(), common.Field("resourcesPath"))...))
	settings.ConfigFiles = firstGiven(
		readPaths(app.Dir, own.Field("configFilePath")),
		existing(filepath.Join(app.Dir, ".dapr", "config.yaml")),
		readPaths(base, common.Field("configFilePath")))
	if err := app.Sidecar.Settle(); err != nil {
		own.Fail("%w", err)
	}
	return app
}

func (a *App) setFlag(name string, value yamlfile.Node) {
	text := value.Text()
	switch kind := a.Flags.Lookup(name).Value; {
	case text == "", text == "-1" && kind.Type() == "port": // Dapr's way to leave a port open
	case kind.Type() == "bool":
		_ = kind.Set(strconv.FormatBool(value.Bool())) // It reads both.
	case kind.Type() == "int":
		_ = kind.Set(strconv.Itoa(value.Int(0))) // The flag itself would read 010 as octal.
	default:
		if err := kind.Set(text); err != nil {
			value.Fail("invalid value %q: %w", text, err)
		}
	}
}

// readEnv makes the data folder absolute, as it does the file's other paths.
// Otherwise the place from which the file is run would choose the messages.
func readEnv(value yamlfile.Node, dir string) map[string]string {
	env := value.TextMap()
	if data := env[config.DataVariable]; data != "" {
		var err error
		if env[config.DataVariable], err = config.Locate(data, dir); err != nil {
			value.Field(config.DataVariable).Fail("%w", err)
		}
	}
	return env
}

// readPath returns the absolute path of something that exists, or "" if none is given.
func readPath(value yamlfile.Node, dir string) string {
	if value.Text() == "" {
		return ""
	}
	path, err := config.Locate(value.Text(), dir)
	if _, statErr := os.Stat(path); err == nil && errors.Is(statErr, os.ErrNotExist) {
		err = fmt.Errorf("%s does not exist", path)
	}
	if err != nil {
		value.Fail("%w", err)
	}
	return path
}

func readPaths(dir string, values ...yamlfile.Node) []string {
	var paths []string
	for _, value := range values {
		if path := readPath(value, dir); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

func firstGiven(lists ...[]string) []string {
	for _, list := range lists {
		if len(list) > 0 {
			return list
		}
	}
	return nil
}

func readDestination(value yamlfile.Node) destination {
	d := cmp.Or(destination(value.Text()), toConsole)
	if d != toConsole && d != toFile && d != toBoth {
		value.Fail("%q is not %s, %s or %s", d, toConsole, toFile, toBoth)
	}
	return d
}
