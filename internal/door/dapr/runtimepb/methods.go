// Package runtimepb holds the messages and method names of Dapr's gRPC API that
// the door serves or calls.
package runtimepb

//go:generate protoc -I ../../../.. --go_out=../../../.. --go_opt=paths=source_relative internal/door/dapr/runtimepb/runtime.proto

// Service is what the sidecar serves.
const Service = "dapr.proto.runtime.v1.Dapr"

// The methods that an app serves.
const (
	ListTopicSubscriptions = "/dapr.proto.runtime.v1.AppCallback/ListTopicSubscriptions"
	OnTopicEvent           = "/dapr.proto.runtime.v1.AppCallback/OnTopicEvent"
	OnBulkTopicEvent       = "/dapr.proto.runtime.v1.AppCallback/OnBulkTopicEvent"
	OnBulkTopicEventAlpha1 = "/dapr.proto.runtime.v1.AppCallbackAlpha/OnBulkTopicEventAlpha1"
	HealthCheck            = "/dapr.proto.runtime.v1.AppCallbackHealthCheck/HealthCheck"
)
