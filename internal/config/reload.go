package config

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"
)

// Reread returns the settings that a start would now have, with the command
// line that set running and the file at path. It also returns the flags among
// them that differ from running, which it leaves as it is.
func Reread(running *pflag.FlagSet, path string) (next *Config, changed []*pflag.Flag, err error) {
	// A second read of a pipe would block, or find it empty and undo every setting.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("%s is not a regular file, so it cannot be read again", path)
	}
	next = Default()
	next.Cluster.ReadEnv(os.Getenv)
	flags := next.Flags()
	running.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			err = errors.Join(err, flags.Set(flag.Name, flag.Value.String()))
		}
	})
	if err != nil {
		return nil, nil, err
	}
	if err := ApplyFile(flags, path); err != nil {
		return nil, nil, err
	}
	if err := next.Validate(); err != nil {
		return nil, nil, err
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if !sameValue(flag.Value, running.Lookup(flag.Name).Value) {
			changed = append(changed, flag)
		}
	})
	return next, changed, nil
}

func sameValue(a, b pflag.Value) bool {
	// No port and any free port both print as 0.
	if port, ok := a.(*Port); ok && port.Number == 0 {
		return *port == *b.(*Port)
	}
	return a.String() == b.String()
}
