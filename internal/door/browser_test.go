package door

import (
	"errors"
	"net"
	"testing"
)

func TestCheckBrowser(t *testing.T) {
	tests := []struct {
		host, origin string
		loopback     bool
		want         error
	}{
		{"127.0.0.1:8222", "", true, nil},
		{"LocalHost:8222", "", true, nil},
		{"localhost.", "", true, nil},
		{"[::1]:8222", "", true, nil},
		{"[::1]", "", true, nil},
		{"", "", true, nil},
		{"localhost:8222", "http://localhost:8222", true, nil},
		{"broker.example", "https://broker.example", false, nil},
		{"broker.example:8222", "", false, nil},

		{"evil.example:8222", "", true, ErrForeignHost},
		{"evil.example:8222", "http://evil.example:8222", true, ErrForeignHost},
		{"localhost.evil.example", "", true, ErrForeignHost},
		{"127.0.0.1.evil.example:8222", "", true, ErrForeignHost},

		{"localhost:8222", "http://evil.example", true, ErrForeignOrigin},
		{"localhost:8222", "http://localhost:3000", true, ErrForeignOrigin},
		{"localhost:8222", "null", true, ErrForeignOrigin},
		{"", "null", true, ErrForeignOrigin},
		{"localhost:8222", "extension://localhost:8222", true, ErrForeignOrigin},
		{"broker.example", "https://evil.example", false, ErrForeignOrigin},
	}
	for _, tt := range tests {
		if got := CheckBrowser(tt.host, tt.origin, tt.loopback); !errors.Is(got, tt.want) {
			t.Errorf("CheckBrowser(%q, %q, %v) = %v, want %v", tt.host, tt.origin, tt.loopback, got, tt.want)
		}
	}
}

func TestIsLoopback(t *testing.T) {
	for ip, want := range map[string]bool{"127.0.0.1": true, "::1": true, "0.0.0.0": false, "::": false, "192.0.2.1": false} {
		if got := IsLoopback(&net.TCPAddr{IP: net.ParseIP(ip)}); got != want {
			t.Errorf("IsLoopback(%s) = %v, want %v", ip, got, want)
		}
	}
}
