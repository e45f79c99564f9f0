//go:build interop

package binders

import (
	"testing"

	"example.com/tribus/internal/binarytest"
)

func TestMain(m *testing.M) { binarytest.Main(m) }
