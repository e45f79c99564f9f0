// Package pb has the messages of apache.rocketmq.v2.MessagingService that Tribus serves.
//
// They are in a protobuf package of their own, whose name never reaches the wire, so that a program
// can link RocketMQ's Go client beside them.
package pb

//go:generate go build -o protoc-gen-go.exe google.golang.org/protobuf/cmd/protoc-gen-go
//go:generate protoc --plugin=protoc-gen-go=protoc-gen-go.exe -I ../../../../.. --go_out=../../../../.. --go_opt=paths=source_relative internal/door/rocketmq/grpc/pb/messaging.proto
//go:generate rm protoc-gen-go.exe

// Service is the name under which clients call.
const Service = "apache.rocketmq.v2.MessagingService"
