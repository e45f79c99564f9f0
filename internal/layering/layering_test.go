package layering

import (
	"go/ast"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	storage = []string{"internal/store", "internal/broker", "internal/cluster"}
	engine  = append([]string{"internal/router"}, storage...)
	core    = append([]string{"internal/message", "internal/subject", "binder"}, engine...)
	codecs  = []string{"internal/door/nats/wire", "internal/door/nats/stan/codec", "internal/door/rocketmq/remoting"}
	wiring  = []string{"internal/server", "internal/config", "internal/cli", "internal/sidecar", "internal/launch", "internal/localbroker"}
)

// doorOf returns the folder of the door that pkg belongs to, or "". Packages
// door and outbox are shared, and belong to none.
func doorOf(pkg string) string {
	if within(pkg, "internal/admin") {
		return "internal/admin"
	}
	if rest, ok := strings.CutPrefix(pkg, "internal/door/"); ok && !within(pkg, "internal/door/outbox") {
		name, _, _ := strings.Cut(rest, "/")
		return "internal/door/" + name
	}
	return ""
}

// forbid fails if a package in trees imports one that is banned for it, however
// indirectly.
func forbid(t *testing.T, trees []string, banned func(pkg, imported string) bool) {
	t.Helper()
	s := readSource(t)
	for _, pkg := range s.packages(t, trees...) {
		if chain := s.chain(pkg, func(imported string) bool { return banned(pkg, imported) }); chain != nil {
			t.Error(strings.Join(chain, " imports "))
		}
	}
}

func TestDoorsNeverImportEachOther(t *testing.T) {
	forbid(t, []string{"internal/door", "internal/admin"}, func(pkg, imported string) bool {
		return doorOf(imported) != "" && doorOf(imported) != doorOf(pkg) || within(imported, wiring...)
	})
}

func TestCoreNeverImportsDoors(t *testing.T) {
	forbid(t, core, func(pkg, imported string) bool {
		// A client of RocketMQ reads and writes the same frames as the door.
		if imported == "internal/door/rocketmq/remoting" && within(pkg, "binder/rocketmq", "binder/all") {
			return false
		}
		return within(imported, "internal/door", "internal/admin") || within(imported, wiring...)
	})
}

func TestClusterKnowsNothingOfTheBroker(t *testing.T) {
	forbid(t, []string{"internal/cluster"}, func(pkg, imported string) bool {
		return within(imported, "internal/broker") && !within(pkg, "internal/cluster/sim") ||
			within(pkg, "internal/cluster/peer") && !within(imported, "internal/tlsfile") && within(imported, "internal")
	})
}

func TestCodecsImportNoBroker(t *testing.T) {
	forbid(t, codecs, func(_, imported string) bool { return within(imported, engine...) })
}

// The embedded binder imports the broker, so this also keeps the door to the
// binder interface.
func TestDaprDoorReachesTheBrokerOnlyThroughBinder(t *testing.T) {
	forbid(t, []string{"internal/door/dapr"}, func(_, imported string) bool { return within(imported, engine...) })
}

func TestProductLinksNoBrokerThatItReplaces(t *testing.T) {
	// Reading these makes the test cache notice what "go list" depends on.
	readSource(t)
	if _, err := os.ReadFile(filepath.Join(moduleRoot, "go.mod")); err != nil {
		t.Fatal(err)
	}
	list := exec.Command("go", "list", "-deps", modulePrefix+"cmd/tribus")
	list.Stderr = t.Output()
	linked, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for pkg := range strings.FieldsSeq(string(linked)) {
		if within(pkg, "github.com/nats-io/nats-server", "github.com/nats-io/nats-streaming-server",
			"github.com/dapr/dapr", "github.com/dapr/components-contrib") {
			t.Errorf("tribus links %s", pkg)
		}
	}
}

// fileAccess matches, for each package that can reach the real file system, the
// names that do.
var fileAccess = map[string]*regexp.Regexp{
	"os":                    regexp.MustCompile(`^(Ch|Copy|Create|DirFS|File$|L[cis]|Mkdir|NewFile|Open|Read|Re(move|name)|Stat|Symlink|Truncate|Write)`),
	"io/ioutil":             regexp.MustCompile(`.`),
	"path/filepath":         regexp.MustCompile(`^(EvalSymlinks|Glob|Walk)`),
	"syscall":               regexp.MustCompile(`^[^E]`), // anything but error numbers
	"golang.org/x/sys/unix": regexp.MustCompile(`^[^E]`),

	"github.com/cockroachdb/pebble/v2/vfs": regexp.MustCompile(`^Default$`),
}

// File I/O that went around package disk would escape the power-loss tests.
func TestStorageUsesFilesOnlyThroughDisk(t *testing.T) {
	s := readSource(t)
	for _, pkg := range s.packages(t, storage...) {
		if within(pkg, "internal/store/disk", "internal/cluster/peer") { // The second sets options on sockets.
			continue
		}
		for _, file := range s.files[pkg] {
			for _, use := range directFileAccess(file) {
				t.Errorf("%s: %s.%s goes around package disk", s.positions.Position(use.Pos()), use.X, use.Sel)
			}
		}
	}
}

func directFileAccess(file *ast.File) []*ast.SelectorExpr {
	banned := make(map[string]*regexp.Regexp)
	for _, spec := range file.Imports {
		name := path.Base(importPath(spec))
		if spec.Name != nil {
			name = spec.Name.Name
		}
		banned[name] = fileAccess[importPath(spec)]
	}
	var uses []*ast.SelectorExpr
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if pkg, ok := selector.X.(*ast.Ident); ok && banned[pkg.Name] != nil && banned[pkg.Name].MatchString(selector.Sel.Name) {
				uses = append(uses, selector)
			}
		}
	}
	return uses
}
