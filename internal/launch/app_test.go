package launch

import (
	"path/filepath"
	"testing"
)

func TestDataFolderInARunFileDoesNotDependOnWhereItIsRun(t *testing.T) {
	t.Setenv("TRIBUS_BROKER", "")
	dir := project(t, `version: 1
common:
  env: {TRIBUS_DATA: data}
apps:
  - appDirPath: shop
  - {appDirPath: audit, env: {TRIBUS_DATA: own}}
`)
	apps, _, err := ReadRunFile(dir)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{filepath.Join(dir, "data"), filepath.Join(dir, "audit", "own")} {
		apps[i].RuntimePath = dir
		if err := apps[i].complete(); err != nil || apps[i].Sidecar.DataDir != want {
			t.Errorf("got %s and %v, want %s", apps[i].Sidecar.DataDir, err, want)
		}
	}
}
