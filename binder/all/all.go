// Package all registers every binder of this module with [binder.Open], and so
// links every broker's client. A program that needs one imports that one alone.
package all

import (
	// Each registers its component types.
	_ "example.com/tribus/binder/jetstream"
	_ "example.com/tribus/binder/kafka"
	_ "example.com/tribus/binder/memory"
	_ "example.com/tribus/binder/mqtt"
	_ "example.com/tribus/binder/rabbitmq"
	_ "example.com/tribus/binder/redis"
	_ "example.com/tribus/binder/remote"
	_ "example.com/tribus/binder/rocketmq"
)
