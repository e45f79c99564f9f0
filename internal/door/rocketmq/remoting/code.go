package remoting

import "fmt"

// Code says what a request asks for, or how a response turned out. The two
// sets of numbers overlap.
type Code int32

// Requests.
const (
	SendMessage              Code = 10
	PullMessage              Code = 11
	QueryConsumerOffset      Code = 14
	UpdateConsumerOffset     Code = 15
	SearchOffsetByTimestamp  Code = 29
	GetMaxOffset             Code = 30
	GetMinOffset             Code = 31
	GetEarliestMsgStoreTime  Code = 32
	HeartBeat                Code = 34
	UnregisterClient         Code = 35
	ConsumerSendMsgBack      Code = 36
	EndTransaction           Code = 37
	GetConsumerListByGroup   Code = 38
	CheckTransactionState    Code = 39
	NotifyConsumerIDsChanged Code = 40
	LockBatchMQ              Code = 41
	UnlockBatchMQ            Code = 42
	CheckClientConfig        Code = 46
	GetRouteInfoByTopic      Code = 105
	GetBrokerClusterInfo     Code = 106
	SendMessageV2            Code = 310
	SendBatchMessage         Code = 320
	SendReplyMessage         Code = 324
	SendReplyMessageV2       Code = 325
	PushReplyMessage         Code = 326
	LitePullMessage          Code = 361
	RecallMessage            Code = 370
	QueryAssignment          Code = 400
	PopMessage               Code = 200050
	AckMessage               Code = 200051
	ChangeInvisibleTime      Code = 200053
	BatchAckMessage          Code = 200151
)

// Responses.
const (
	Success                 Code = 0
	SystemError             Code = 1
	RequestCodeNotSupported Code = 3
	MessageIllegal          Code = 13
	ServiceNotAvailable     Code = 14
	NoPermission            Code = 16
	TopicNotExist           Code = 17
	PullNotFound            Code = 19
	PullRetryImmediately    Code = 20
	PullOffsetMoved         Code = 21
	QueryNotFound           Code = 22
	SubscriptionParseFailed Code = 23
	SubscriptionNotExist    Code = 24
	SubscriptionNotLatest   Code = 25
	InvalidParameter        Code = 29
	NoMessage               Code = 208
	PollingTimeout          Code = 210
	IllegalOperation        Code = 604
)

// UnsupportedRemark is the remark that goes with RequestCodeNotSupported.
func UnsupportedRemark(request Code) string {
	return fmt.Sprintf("request %d is not supported", request)
}
