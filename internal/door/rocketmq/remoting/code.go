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
	GetConsumerListByGroup   Code = 38
	NotifyConsumerIDsChanged Code = 40
	LockBatchMQ              Code = 41
	CheckClientConfig        Code = 46
	GetRouteInfoByTopic      Code = 105
	GetBrokerClusterInfo     Code = 106
	SendMessageV2            Code = 310
	SendBatchMessage         Code = 320
	LitePullMessage          Code = 361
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
	IllegalOperation        Code = 604
)

// otherRequests names the requests that have no handler, so that a refusal
// tells users which feature they reached for.
var otherRequests = map[Code]string{
	12:                  "QUERY_MESSAGE (look-up by key)",
	17:                  "UPDATE_AND_CREATE_TOPIC (administration)",
	21:                  "GET_ALL_TOPIC_CONFIG (administration)",
	25:                  "UPDATE_BROKER_CONFIG (administration)",
	26:                  "GET_BROKER_CONFIG (administration)",
	28:                  "GET_BROKER_RUNTIME_INFO (administration)",
	33:                  "VIEW_MESSAGE_BY_ID (look-up by id)",
	ConsumerSendMsgBack: "CONSUMER_SEND_MSG_BACK (retry through the broker)",
	37:                  "END_TRANSACTION (transactions)",
	LockBatchMQ:         "LOCK_BATCH_MQ (orderly consumption)",
	42:                  "UNLOCK_BATCH_MQ (orderly consumption)",
	103:                 "REGISTER_BROKER (other brokers)",
	104:                 "UNREGISTER_BROKER (other brokers)",
	200:                 "UPDATE_AND_CREATE_SUBSCRIPTIONGROUP (administration)",
	201:                 "GET_ALL_SUBSCRIPTIONGROUP_CONFIG (administration)",
	202:                 "GET_TOPIC_STATS_INFO (administration)",
	203:                 "GET_CONSUMER_CONNECTION_LIST (administration)",
	204:                 "GET_PRODUCER_CONNECTION_LIST (administration)",
	206:                 "GET_ALL_TOPIC_LIST_FROM_NAMESERVER (administration)",
	207:                 "DELETE_SUBSCRIPTIONGROUP (administration)",
	208:                 "GET_CONSUME_STATS (administration)",
	215:                 "DELETE_TOPIC_IN_BROKER (administration)",
	216:                 "DELETE_TOPIC_IN_NAMESRV (administration)",
	222:                 "INVOKE_BROKER_TO_RESET_OFFSET (administration)",
	324:                 "SEND_REPLY_MESSAGE (request-reply)",
	325:                 "SEND_REPLY_MESSAGE_V2 (request-reply)",
	370:                 "RECALL_MESSAGE (timers)",
	400:                 "QUERY_ASSIGNMENT (rebalancing on the broker)",
	401:                 "SET_MESSAGE_REQUEST_MODE (pop consumption)",
	200050:              "POP_MESSAGE (pop consumption)",
	200051:              "ACK_MESSAGE (pop consumption)",
	200053:              "CHANGE_MESSAGE_INVISIBLETIME (pop consumption)",
	200151:              "BATCH_ACK_MESSAGE (pop consumption)",
}

// UnsupportedRemark is the remark that goes with RequestCodeNotSupported.
func UnsupportedRemark(request Code) string {
	if name, ok := otherRequests[request]; ok {
		return fmt.Sprintf("request %d, %s, is not supported", request, name)
	}
	return fmt.Sprintf("request %d is not supported", request)
}
