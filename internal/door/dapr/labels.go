package dapr

import (
	"maps"
	"sync"
)

const maxLabelBytes = 1 << 20

// labels is the extended metadata that callers attach to the sidecar.
type labels struct {
	mu     sync.Mutex
	values map[string]string
	bytes  int
}

func (l *labels) set(key, value string) *apiError {
	if key, value = validText(key), validText(value); key == "" {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	size := l.bytes + len(key) + len(value)
	if old, ok := l.values[key]; ok {
		size -= len(key) + len(old)
	}
	if size > maxLabelBytes {
		return faultMalformed.because("extended metadata would be larger than 1 MiB")
	}
	if l.values == nil {
		l.values = make(map[string]string)
	}
	l.values[key], l.bytes = value, size
	return nil
}

func (l *labels) clone() map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	values := make(map[string]string, len(l.values))
	maps.Copy(values, l.values)
	return values
}
