package cli

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
)

// keepPortsFile obeys --ports-file, which may be empty, until remove is called.
func keepPortsFile(path string, addresses map[string]string) (remove func(), err error) {
	if path == "" {
		return func() {}, nil
	}
	if err := writePortsFile(path, addresses); err != nil {
		return nil, fmt.Errorf("--ports-file: %w", err)
	}
	return func() { _ = os.Remove(path) }, nil // A script may have removed it already.
}

// writePortsFile lists addresses by their names. The file appears whole, so a
// script can poll for it.
func writePortsFile(path string, addresses map[string]string) error {
	// The rename would replace a link or a device, such as /dev/stdout.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	text, err := json.MarshalIndent(addresses, "", "  ")
	if err != nil {
		return err
	}
	draft := path + "." + rand.Text()
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(append(text, '\n'))
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	return nil
}
