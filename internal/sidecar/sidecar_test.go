package sidecar

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/tribus/binder"
	_ "example.com/tribus/binder/jetstream"
	_ "example.com/tribus/binder/kafka"
	"example.com/tribus/binder/memory"
	_ "example.com/tribus/binder/redis"
	"example.com/tribus/internal/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// unchosen is a broker that the user did not name.
type unchosen struct{ Embedded }

func (unchosen) Chosen() bool { return false }

func componentYAML(name, spec string) string {
	return fmt.Sprintf("apiVersion: dapr.io/v1alpha1\nkind: Component\nmetadata: {name: %s}\nspec: %s\n---\n", name, spec)
}

// A folder holds an app's resources, which are read again only when a test says so.
type folder struct {
	t   *testing.T
	app config.App
}

func newFolder(t *testing.T, text string) *folder {
	f := &folder{t, config.DefaultSidecar().App}
	f.app.ID, f.app.ResourcePaths, f.app.ConfigFiles = "shop", []string{t.TempDir()}, []string{filepath.Join(t.TempDir(), "config.yaml")}
	must(t, os.WriteFile(f.app.ConfigFiles[0], []byte("spec: {features: [{name: HotReload, enabled: false}]}"), 0o600))
	f.save(text)
	return f
}

func (f *folder) save(text string) {
	must(f.t, os.WriteFile(filepath.Join(f.app.ResourcePaths[0], "r.yaml"), []byte(text), 0o600))
}

func (f *folder) open(broker Broker) *Sidecar {
	f.t.Helper()
	s, err := Open(f.t.Context(), f.app, Options{Broker: broker})
	must(f.t, err)
	f.t.Cleanup(func() { must(f.t, s.Shutdown(context.Background())) })
	return s
}

func expectComponents(t *testing.T, s *Sidecar, want string) {
	t.Helper()
	var names []string
	for _, c := range s.components {
		names = append(names, c.Name)
	}
	if !slices.Equal(names, strings.Fields(want)) {
		t.Errorf("components = %v, want %s", names, want)
	}
}

func isOpen(t *testing.T, b binder.Binder) bool {
	_, err := b.BindProducer(t.Context(), binder.ProducerConfig{Destination: "t"})
	return err == nil
}

func TestWhenTheBuiltInComponentIsThere(t *testing.T) {
	chosen := Embedded{memory.New(nil)}
	own := componentYAML("own", "{type: pubsub.in-memory}")
	for name, c := range map[string]struct {
		broker     Broker
		text, want string
	}{
		"no pub/sub component":       {unchosen{chosen}, componentYAML("state", "{type: state.redis}"), "pubsub"},
		"a broker was chosen":        {chosen, own, "own pubsub"},
		"a component uses it":        {unchosen{chosen}, componentYAML("bus", "{type: pubsub.tribus}"), "bus pubsub"},
		"nothing needs a broker":     {unchosen{chosen}, own, "own"},
		"the name is another app's":  {chosen, componentYAML("pubsub", "{type: pubsub.redis}\nscopes: [audit]"), ""},
		"the name's component fails": {chosen, componentYAML("pubsub", "{type: pubsub.redis, ignoreErrors: true}"), ""},
	} {
		t.Run(name, func(t *testing.T) { expectComponents(t, newFolder(t, c.text).open(c.broker), c.want) })
	}
}

func TestReloadReplacesOnlyWhatChanged(t *testing.T) {
	broker := memory.New(nil)
	kept, changing := componentYAML("kept", "{type: pubsub.in-memory}"), "{type: %s, metadata: [{name: allowedTopics, value: %s}]}"
	version := func(topic string) string {
		return componentYAML("own", fmt.Sprintf(changing, typeMemory, topic)) + componentYAML("bus", fmt.Sprintf(changing, typeTribus, topic))
	}
	f := newFolder(t, kept+version("a"))
	s := f.open(Embedded{broker})
	before := s.components

	f.save(version("b") + componentYAML("bad", "{type: pubsub.redis}"))
	if err := s.load(t.Context()); err == nil || !slices.Equal(s.components, before) || !isOpen(t, before[1].Binder) {
		t.Fatalf("a failed load (%v) changed something", err)
	}

	f.save(version("b") + kept)
	must(t, s.load(t.Context()))
	expectComponents(t, s, "own bus kept pubsub")
	if s.components[2] != before[0] || s.components[1].Access.Allowed[0] != "b" {
		t.Error("the wrong components were kept")
	}
	if isOpen(t, before[1].Binder) || !isOpen(t, before[0].Binder) || !isOpen(t, broker) {
		t.Error("the wrong binders were closed")
	}
}

func TestReplacedBrokersKeepTheirGroupsAndMemoryStaysPrivate(t *testing.T) {
	f := newFolder(t, componentYAML("k", "{type: pubsub.kafka, metadata: [{name: consumerGroup, value: billing}]}")+componentYAML("m", "{type: pubsub.in-memory}"))
	f.app.ReplaceBrokers = true
	s := f.open(Embedded{memory.New(nil)})
	if _, private := s.components[1].Binder.(*memory.Binder); !private || s.components[0].ConsumerID != "billing" {
		t.Errorf("%v, with the group %q", s.Backings(), s.components[0].ConsumerID)
	}
}

func TestReplacedBrokersNeedOnlyTheSecretsThatAreUsed(t *testing.T) {
	for entry, wantRefusal := range map[string]bool{"redisPassword": false, "publishingScopes": true} {
		f := newFolder(t, componentYAML("r", "{type: pubsub.redis, metadata: [{name: "+entry+", secretKeyRef: {name: elsewhere}}]}"))
		f.app.ReplaceBrokers = true
		if err := Check(f.app); (err != nil) != wantRefusal {
			t.Errorf("%s from a missing secret: %v", entry, err)
		}
	}
}

func TestUnreachableBrokerNamesTheFlag(t *testing.T) {
	hangsUp, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer hangsUp.Close()
	go func() {
		for conn, err := hangsUp.Accept(); err == nil; conn, err = hangsUp.Accept() {
			conn.Close()
		}
	}()
	for kind, metadata := range map[string]string{
		"jetstream": "{name: natsURL, value: 'nats://%s'}",
		"redis":     "{name: redisHost, value: '%s'}",
		"kafka":     "{name: brokers, value: '%s'}, {name: authType, value: none}",
	} {
		f := newFolder(t, componentYAML("c", fmt.Sprintf("{type: pubsub."+kind+", metadata: ["+metadata+"]}", hangsUp.Addr())))
		_, err = Open(t.Context(), f.app, Options{})
		for _, want := range []string{`r.yaml:4: spec.type: component "c": cannot connect`, "--replace-brokers"} {
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s: got %v, want %q in it", kind, err, want)
			}
		}
	}
}

// openedWith has the metadata of the last pubsub.third-party to be opened.
var openedWith map[string]string

func init() {
	binder.Register(func(_ context.Context, metadata map[string]string, logger *slog.Logger) (binder.Binder, error) {
		openedWith = metadata
		return memory.New(logger), nil
	}, "pubsub.third-party")
}

func TestRegisteredBinderIsToldItsGroup(t *testing.T) {
	f := newFolder(t, componentYAML("c", "{type: pubsub.Third-Party, metadata: [{name: url, value: there}, {name: CONSUMERID, value: ''}]}"))
	f.app.ID, f.app.Namespace = "shop", "eu"
	f.open(Embedded{memory.New(nil)})
	if want := map[string]string{"url": "there", "consumerID": "eu.shop"}; !maps.Equal(openedWith, want) {
		t.Errorf("got %v, want %v", openedWith, want)
	}
}

func TestUnixSocketReplacesOnlyADeadOne(t *testing.T) {
	t.Chdir(t.TempDir()) // A socket's path must be short.
	first, err := listenUnix("s")
	if err != nil {
		t.Skip(err)
	}
	if _, err := listenUnix("s"); err == nil {
		t.Fatal("a live socket was replaced")
	}
	first.(*net.UnixListener).SetUnlinkOnClose(false)
	must(t, first.Close())
	second, err := listenUnix("s")
	must(t, err)
	must(t, second.Close())

	must(t, os.WriteFile("s", nil, 0o600))
	if _, err := listenUnix("s"); err == nil {
		t.Error("a file was replaced")
	}
}
