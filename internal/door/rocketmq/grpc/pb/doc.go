// Package pb has the messages of apache.rocketmq.v2.MessagingService that Tribus serves.
//
// They are in a protobuf package of their own, whose name never reaches the wire, so that a program
// can link RocketMQ's Go client beside them.
package pb

//go:generate protoc -I ../../../../.. --go_out=../../../../.. --go_opt=paths=source_relative internal/door/rocketmq/grpc/pb/messaging.proto

// Service is the name under which clients call.
const Service = "apache.rocketmq.v2.MessagingService"
