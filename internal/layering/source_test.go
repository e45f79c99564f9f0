package layering

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	modulePrefix = "example.com/tribus/"
	moduleRoot   = "../.."
)

// A source is the module's code without its tests. Packages go by their folder,
// as in "internal/broker".
type source struct {
	positions *token.FileSet
	files     map[string][]*ast.File
	imports   map[string][]string // within the module
}

// readSource parses the files itself. "go list" would skip those of other
// systems, and would hide changes from the test cache.
func readSource(t *testing.T) *source {
	t.Helper()
	s := &source{token.NewFileSet(), make(map[string][]*ast.File), make(map[string][]string)}
	err := fs.WalkDir(os.DirFS(moduleRoot), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == "bench" || name == ".git" || entry.Name() == "testdata":
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(s.positions, filepath.Join(moduleRoot, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		pkg := path.Dir(name)
		s.files[pkg] = append(s.files[pkg], file)
		for _, spec := range file.Imports {
			if imported, ok := strings.CutPrefix(importPath(spec), modulePrefix); ok {
				s.imports[pkg] = append(s.imports[pkg], imported)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func importPath(spec *ast.ImportSpec) string {
	unquoted, _ := strconv.Unquote(spec.Path.Value)
	return unquoted
}

// packages returns the packages in the given trees. An empty tree fails the
// test, so that a rule cannot lapse when a package is renamed.
func (s *source) packages(t *testing.T, trees ...string) []string {
	t.Helper()
	var found []string
	for _, tree := range trees {
		before := len(found)
		for pkg := range s.files {
			if within(pkg, tree) {
				found = append(found, pkg)
			}
		}
		if len(found) == before {
			t.Errorf("a rule names %s, which has no code", tree)
		}
	}
	slices.Sort(found)
	return found
}

// chain returns a shortest chain of imports from pkg to a package that is
// banned, or nil.
func (s *source) chain(pkg string, banned func(string) bool) []string {
	seen := map[string]bool{pkg: true}
	for queue := [][]string{{pkg}}; len(queue) > 0; queue = queue[1:] {
		for _, next := range s.imports[queue[0][len(queue[0])-1]] {
			if seen[next] {
				continue
			}
			seen[next] = true
			longer := append(slices.Clone(queue[0]), next)
			if banned(next) {
				return longer
			}
			queue = append(queue, longer)
		}
	}
	return nil
}

func within(pkg string, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool {
		return pkg == tree || strings.HasPrefix(pkg, tree+"/")
	})
}
