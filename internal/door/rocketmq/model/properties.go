package model

// Properties with a meaning of their own.
const (
	PropertyTags = "TAGS"
	// PropertyShardingKey is a message's group, within which pops keep order.
	PropertyShardingKey = "__SHARDINGKEY"

	PropertyDelayLevel   = "DELAY"
	PropertyDelaySeconds = "TIMER_DELAY_SEC"
	PropertyDelayMillis  = "TIMER_DELAY_MS"
	PropertyDeliverAt    = "TIMER_DELIVER_MS"
	// PropertyTimerDue says when a timer was due. A message that has it is not delayed by that timer again.
	PropertyTimerDue = "TIMER_OUT_MS"

	PropertyTransaction   = "TRAN_MSG"
	PropertyProducerGroup = "PGROUP"
	PropertyCheckImmunity = "CHECK_IMMUNITY_TIME_IN_SECONDS"
	PropertyCheckTimes    = "TRANSACTION_CHECK_TIMES"
	PropertyRealTopic     = "REAL_TOPIC"

	// These three are not stored: see BrokerProperties.
	PropertyRegion  = "MSG_REGION"
	PropertyTraceOn = "TRACE_ON"
	PropertyCluster = "CLUSTER"

	PropertyReplyTo = "REPLY_TO_CLIENT"

	PropertyRetryTopic = "RETRY_TOPIC"
	PropertyOriginID   = "ORIGIN_MESSAGE_ID"
	PropertyPopReceipt = "POP_CK"

	// PropertyDeduplicationID makes a send a repeat of any other with that id in the topic's window.
	// It is not delivered, so that a consumer can send the message on.
	PropertyDeduplicationID = "TRIBUS_DEDUP_ID"
	// foreignDelay is refused, since whoever sets it expects a delay.
	foreignDelay = "Tribus-Delay"
	// propertyOmitted counts the properties that a message lost in order to fit.
	propertyOmitted = "TRIBUS_OMITTED_PROPERTIES"
)
