// Package rocketmq drives the built tribus binary with RocketMQ's own clients and
// tools. Its tests have the build tag "interop", and the Makefile here installs
// what they need and runs them.
package rocketmq
