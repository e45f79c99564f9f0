// Package server builds Tribus and its peers, and runs them as processes on loopback.
package server

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Spec is one server in one configuration.
type Spec struct {
	Name string
	// Durability says what an acknowledgement from it means.
	Durability string

	program *program
	// configure prepares to run the program in an empty folder.
	configure func(dir string, profiling bool) (launch, error)
}

// Endpoints are the addresses of a running server. Those it lacks are empty.
type Endpoints struct {
	NATS string
}

// launch is how to start one server, and how to reach it afterwards.
type launch struct {
	args      []string
	endpoints Endpoints
	admin     *Admin
	ready     func(context.Context) error
}

// program is a Go command, which specs may share.
type program struct {
	name   string
	module string // relative to the working directory, which is the benchmark's module
	pkg    string
}

// Lab builds and starts servers inside one scratch folder.
type Lab struct {
	Dir string
	// Profiling makes Tribus serve profiles.
	Profiling bool
}

func (l *Lab) binary(spec *Spec) string { return filepath.Join(l.Dir, spec.program.name) }

// Build compiles the spec's program, and returns its name and version. Every
// program is built by the same toolchain with the same settings.
func (l *Lab) Build(ctx context.Context, spec *Spec) (string, error) {
	build := exec.CommandContext(ctx, "go", "build", "-o", l.binary(spec), spec.program.pkg)
	build.Dir = spec.program.module
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", spec.program.name, err, output)
	}
	info, err := buildinfo.ReadFile(l.binary(spec))
	if err != nil {
		return "", err
	}
	return spec.program.name + " " + info.Main.Version, nil
}
