package resource

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/tribus/internal/yamlfile"
)

const (
	v1alpha1 = "dapr.io/v1alpha1"
	v2alpha1 = "dapr.io/v2alpha1"
)

var otherKinds = []string{"HTTPEndpoint", "MCPServer", "WorkflowAccessPolicy"}

// A document is one resource that applies to the app.
type document struct {
	yamlfile.Node
	apiVersion, kind, name string
}

func (d document) skipped(at Position, reason string) Skipped {
	return Skipped{Kind: d.kind, Name: d.name, Reason: reason, At: at}
}

// A loader gathers one Set.
type loader struct {
	app       App
	set       Set
	documents map[string][]document // by kind
	stores    map[string]document   // secret stores, by name
	mistakes  []error
}

// Load reads the YAML files that lie directly in folders. Its error lists the
// first mistake of each document that has one.
func Load(app App, folders ...string) (*Set, error) {
	l := newLoader(app)
	var read []os.FileInfo
	for _, folder := range folders {
		if info, err := os.Stat(folder); err == nil {
			if slices.ContainsFunc(read, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
				continue
			}
			read = append(read, info)
		}
		files, err := yamlFiles(folder)
		l.check(err)
		for _, file := range files {
			l.add(yamlfile.Read(file))
		}
	}
	return l.finish()
}

func newLoader(app App) *loader {
	return &loader{app: app, documents: make(map[string][]document), stores: make(map[string]document)}
}

// yamlFiles follows links, as a mounted ConfigMap needs. It passes over what is
// not a file, such as the link to nowhere with which Emacs marks an open one,
// and over the "._" companions that macOS puts in archives.
func yamlFiles(folder string) ([]string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, fmt.Errorf("read the resources folder: %w", err)
	}
	var files []string
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		if ext := filepath.Ext(name); ext != ".yaml" && ext != ".yml" || strings.HasPrefix(name, "._") {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		switch info, err := os.Stat(path); {
		case err == nil && info.Mode().IsRegular():
			files = append(files, path)
		case err != nil && !strings.HasPrefix(name, "."):
			return nil, err
		}
	}
	return files, nil
}

func (l *loader) check(err error) {
	if err != nil {
		l.mistakes = append(l.mistakes, err)
	}
}

func (l *loader) add(roots []yamlfile.Node, err error) {
	l.check(err)
	for _, root := range roots {
		d, ok := l.identify(root)
		if ok && d.kind == "Component" && isPubSub(d.Field("spec").Field("type").Text()) {
			l.set.PubSubNames = append(l.set.PubSubNames, d.name)
		}
		if ok && l.applies(d) && d.Err() == nil {
			l.noteOthers(d, root, "apiVersion", "kind", "metadata", "spec", "scopes", "auth", "status")
			l.documents[d.kind] = append(l.documents[d.kind], d)
		} else {
			l.check(root.Err())
		}
	}
}

// identify reports whether root is a resource of a kind that is read here.
// Folders often hold other YAML too, such as a run file.
func (l *loader) identify(root yamlfile.Node) (d document, ok bool) {
	if !root.IsMapping() {
		return d, false
	}
	d = document{Node: root, apiVersion: root.Field("apiVersion").Text(), kind: root.Field("kind").Text()}
	isDapr := strings.HasPrefix(d.apiVersion, "dapr.io/")
	isRead := d.kind == "Component" || d.kind == "Subscription" || d.kind == "Resiliency"
	if isDapr || isRead {
		d.name = root.Field("metadata").Field("name").Text()
	}
	switch {
	case isRead && (d.apiVersion == v1alpha1 || d.apiVersion == v2alpha1 && d.kind == "Subscription"),
		d.kind == "Resiliency": // Dapr does not look at this kind's version.
		return d, true
	case isRead && (isDapr || d.apiVersion == ""):
		l.suspect(d, root.Field("apiVersion").At(), fmt.Sprintf("Dapr has no %s of version %q", d.kind, d.apiVersion))
	case d.kind == "Configuration" && isDapr:
		l.set.Skipped = append(l.set.Skipped, d.skipped(root.At(), "a Configuration counts only if it is named on the command line"))
	case slices.Contains(otherKinds, d.kind) && isDapr:
		l.set.Skipped = append(l.set.Skipped, d.skipped(root.At(), "it is not about pub/sub"))
	case isDapr:
		l.suspect(d, root.Field("kind").At(), fmt.Sprintf("Dapr has no kind %q", d.kind))
	}
	return d, false
}

func (l *loader) applies(d document) bool {
	namespace := d.Field("metadata").Field("namespace").Text()
	if l.app.Namespace != "" && namespace != "" && namespace != l.app.Namespace {
		return false
	}
	scopes := d.Field("scopes").Texts()
	return len(scopes) == 0 || slices.Contains(scopes, l.app.ID)
}

func (l *loader) finish() (*Set, error) {
	l.readComponents(l.documents["Component"])
	l.readSubscriptions(l.documents["Subscription"])
	l.readResiliency(l.documents["Resiliency"])
	if err := errors.Join(l.mistakes...); err != nil {
		return nil, err
	}
	return &l.set, nil
}

func (l *loader) suspect(d document, at Position, reason string) {
	note := d.skipped(at, reason)
	note.Suspect = true
	l.set.Skipped = append(l.set.Skipped, note)
}

// noteOthers points out the fields of a mapping that Dapr passes over in
// silence. A misplaced scopes, say, gives every app the resource.
func (l *loader) noteOthers(d document, mapping yamlfile.Node, known ...string) {
	for _, other := range mapping.Others(known...) {
		l.suspect(d, other.At(), fmt.Sprintf("a %s %s has no such field, so it is ignored", d.apiVersion, d.kind))
	}
}
