//go:build interop

package binders

import (
	"fmt"
	"os"
	"testing"

	_ "example.com/tribus/binder/all"
	"example.com/tribus/internal/binarytest"
)

func TestMain(m *testing.M) {
	if orders := os.Getenv(victimVariable); orders != "" {
		fmt.Fprintln(os.Stderr, beVictim(orders))
		os.Exit(1)
	}
	binarytest.Main(m)
}
