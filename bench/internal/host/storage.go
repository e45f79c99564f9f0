package host

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
)

// ReadBytes returns how much a process has read through system calls, from files
// and sockets alike, whether or not the page cache had it.
func ReadBytes(pid int) (int64, error) {
	value, err := procField(fmt.Sprintf("/proc/%d/io", pid), "rchar")
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(value, 10, 64)
}

// FolderBytes adds up the files under dir, which a process may be changing.
func FolderBytes(dir string) (total int64, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				total += info.Size()
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return total, err
}
