package config

import (
	"os"
	"path/filepath"
	"runtime"
)

// DataVariable is the environment variable that names the data folder.
const DataVariable = "TRIBUS_DATA"

// defaultDataDir returns this user's folder for application data, or "" if the
// environment names none. os.UserConfigDir is no substitute: it roams between
// machines on Windows, and is often kept in version control on Linux.
func defaultDataDir() string {
	if dir := os.Getenv(DataVariable); dir != "" {
		return dir
	}
	variable, underHome := "XDG_DATA_HOME", ".local/share"
	switch runtime.GOOS {
	case "windows":
		variable, underHome = "LocalAppData", "AppData/Local"
	case "darwin":
		underHome = "Library/Application Support"
	}
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "tribus")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, underHome, "tribus")
}
