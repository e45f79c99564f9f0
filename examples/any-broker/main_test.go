package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/tribus"
	"example.com/tribus/binder"
	"example.com/tribus/stream"
)

// interop/binders runs the other files, against their own servers.
func TestRun(t *testing.T) {
	for name, endpoint := range map[string]tribus.Endpoint{"in-memory": "", "tribus": tribus.Admin} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("BROKER", tribus.StartTest(t).Addr(endpoint))
			var out strings.Builder
			if err := run(t.Context(), "brokers/"+name+".yaml", &out); err != nil {
				t.Fatal(err)
			}
			if got := strings.Join(slices.Sorted(strings.Lines(out.String())), ""); got != "o1 costs 500\no2 was refused\no3 costs 990\n" {
				t.Errorf("it printed %q", got)
			}
		})
	}
}

func TestEveryFileNamesABinder(t *testing.T) {
	paths, _ := filepath.Glob("brokers/*.yaml")
	if len(paths) == 0 {
		t.Fatal("there are no files")
	}
	for _, path := range paths {
		if config, err := stream.Load(path); err != nil || !slices.Contains(binder.Types(), config.Binder.Type) {
			t.Errorf("%s names %q, %v", path, config.Binder.Type, err)
		}
	}
}
