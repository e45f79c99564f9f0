package remoting

// Requests to a NameServer, besides those for routes.
const (
	PutKVConfig             Code = 100
	GetKVConfig             Code = 101
	DeleteKVConfig          Code = 102
	RegisterBroker          Code = 103
	UnregisterBroker        Code = 104
	WipeWritePermOfBroker   Code = 205
	GetAllTopicList         Code = 206
	DeleteTopicInNameServer Code = 216
	RegisterTopic           Code = 217
	GetKVListByNamespace    Code = 219
	GetTopicsByCluster      Code = 224
	GetSystemTopicList      Code = 304
	UpdateNameServerConfig  Code = 318
	GetNameServerConfig     Code = 319
	QueryDataVersion        Code = 322
	AddWritePermOfBroker    Code = 327
	GetBrokerMemberGroup    Code = 901
	BrokerHeartbeat         Code = 904
)

// Requests of admin tools to a broker.
const (
	QueryMessage                Code = 12
	UpdateTopic                 Code = 17
	UpdateTopicList             Code = 18
	GetAllTopicConfig           Code = 21
	UpdateBrokerConfig          Code = 25
	GetBrokerConfig             Code = 26
	GetBrokerRuntimeInfo        Code = 28
	ViewMessageByID             Code = 33
	UpdateGroup                 Code = 200
	GetAllGroupConfig           Code = 201
	GetTopicStats               Code = 202
	GetConsumerConnections      Code = 203
	GetProducerConnections      Code = 204
	DeleteGroup                 Code = 207
	GetConsumeStats             Code = 208
	DeleteTopicInBroker         Code = 215
	ResetOffset                 Code = 222
	GetConsumerStatus           Code = 223
	UpdateGroupList             Code = 225
	QueryTopicConsumers         Code = 300
	QueryConsumeTimeSpan        Code = 303
	GetBrokerSystemTopicList    Code = 305
	CleanExpiredQueues          Code = 306
	GetConsumerRunningInfo      Code = 307
	ConsumeMessageDirectly      Code = 309
	CloneGroupOffset            Code = 314
	ViewBrokerStats             Code = 315
	CleanUnusedTopics           Code = 316
	GetBrokerConsumeStats       Code = 317
	GetAllProducers             Code = 328
	DeleteExpiredCommitLog      Code = 329
	QueryTopicsByConsumer       Code = 343
	QuerySubscriptionByConsumer Code = 345
	GetTopicConfig              Code = 351
	GetGroupConfig              Code = 352
	SetMessageRequestMode       Code = 401
	GetUser                     Code = 3004
	ListUsers                   Code = 3005
	GetACL                      Code = 3009
	ListACLs                    Code = 3010
)

// Requests that a broker sends to a consumer on behalf of an admin tool. It also passes on
// GetConsumerRunningInfo and ConsumeMessageDirectly.
const (
	ResetClientOffset       Code = 220
	GetClientConsumerStatus Code = 221
)

// Responses to admin tools.
const (
	SubscriptionGroupNotExist Code = 26
	ConsumerNotOnline         Code = 206
	ConsumeMessageTimeout     Code = 207
)
