package server

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// program is something that specs run, and may share.
type program struct {
	name string
	// install puts it at a path, and returns its version.
	install func(ctx context.Context, l *Lab, path string) (string, error)
}

// Lab installs and starts servers inside one scratch folder.
type Lab struct {
	Dir string
	// Profiling makes Tribus serve profiles.
	Profiling bool
	// Daprd is the path of a daprd, which cannot be built as a dependency.
	Daprd string

	versions map[*program]string
}

func (l *Lab) path(p *program) string { return filepath.Join(l.Dir, p.name) }

// Build installs the spec's programs, and returns their names and versions.
func (l *Lab) Build(ctx context.Context, spec *Spec) (versions []string, err error) {
	if l.versions == nil {
		l.versions = map[*program]string{}
	}
	for _, p := range spec.programs {
		if l.versions[p] == "" {
			if l.versions[p], err = p.install(ctx, l, l.path(p)); err != nil {
				return nil, fmt.Errorf("install %s: %w", p.name, err)
			}
		}
		versions = append(versions, p.name+" "+l.versions[p])
	}
	return versions, nil
}

// goProgram is built in a module, given relative to the benchmark's. All get the same toolchain and settings.
func goProgram(name, module, pkg string) *program {
	return &program{name, func(ctx context.Context, _ *Lab, path string) (string, error) {
		build := exec.CommandContext(ctx, "go", "build", "-o", path, pkg)
		build.Dir, build.Env = module, append(os.Environ(), "CGO_ENABLED=0")
		if _, err := output(build); err != nil {
			return "", err
		}
		info, err := buildinfo.ReadFile(path)
		if err != nil {
			return "", err
		}
		return info.Main.Version, nil
	}}
}

var versionNumber = regexp.MustCompile(`\d+(\.\d+)+|$`)

// link makes path lead to a program that is already on the machine, and returns its version.
func link(ctx context.Context, program, path string) (string, error) {
	found, err := exec.LookPath(program)
	if err != nil {
		return "", err
	}
	if found, err = filepath.Abs(found); err != nil {
		return "", err
	}
	if err := os.Symlink(found, path); err != nil {
		return "", err
	}
	text, err := output(exec.CommandContext(ctx, path, "--version"))
	return versionNumber.FindString(text), err
}

func programOnPath(name string) *program {
	return &program{name, func(ctx context.Context, _ *Lab, path string) (string, error) { return link(ctx, name, path) }}
}

func output(cmd *exec.Cmd) (string, error) {
	text, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w\n%s", err, text)
	}
	return string(text), nil
}
