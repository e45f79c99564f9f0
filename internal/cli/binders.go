package cli

import (
	"github.com/redis/go-redis/v9/logging"

	// The command has every binder. A program that embeds Tribus has those it imports.
	_ "example.com/tribus/binder/all"
)

// The client would print, outside the log, what the binder reports anyway.
func init() { logging.Disable() }
