// Package host measures processes and describes the machine. Measuring needs Linux.
package host

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
)

// Describe names the processor, memory and kernel.
func Describe() string {
	model, err := procField("/proc/cpuinfo", "model name")
	if err != nil {
		model = runtime.GOARCH // ARM kernels name no model
	}
	memory, _ := procBytes("/proc/meminfo", "MemTotal")
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	return fmt.Sprintf("%s, %d cores, %.0f GiB of memory, Linux %s, %s",
		model, runtime.NumCPU(), float64(memory)/(1<<30), strings.TrimSpace(string(kernel)), runtime.Version())
}

// Total adds up a figure of several processes.
func Total[T ~int64](pids []int, figure func(pid int) (T, error)) (total T, err error) {
	for _, pid := range pids {
		one, err := figure(pid)
		if err != nil {
			return 0, err
		}
		total += one
	}
	return total, nil
}

// PeakResidentBytes returns the most memory that a process has held since it started.
func PeakResidentBytes(pid int) (int64, error) {
	return procBytes(fmt.Sprintf("/proc/%d/status", pid), "VmHWM")
}

func procBytes(path, name string) (int64, error) {
	value, err := procField(path, name)
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseInt(strings.TrimSuffix(value, " kB"), 10, 64)
	return kib << 10, err
}

func procField(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, name)
}
