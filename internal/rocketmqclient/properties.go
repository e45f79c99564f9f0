package rocketmqclient

import "strings"

// IsDelay reports whether a property asks the broker to hold a message back.
func IsDelay(name string) bool {
	return name == "DELAY" || name == "TIMER_DELIVER_MS" || name == "TIMER_DELAY_MS" || name == "TIMER_DELAY_SEC"
}

// IsTransient reports whether a property is about one message's way through one
// broker. A copy that had it could be held back, or misread.
func IsTransient(name string) bool {
	switch name {
	case "TRAN_MSG", "TRANSACTION_CHECK_TIMES", "TRAN_PREPARED_QUEUE_OFFSET", "CHECK_IMMUNITY_TIME_IN_SECONDS", "__transactionId__",
		"REAL_TOPIC", "REAL_QID", "CLUSTER", "MSG_REGION", "TRACE_ON", "WAIT", "MIN_OFFSET", "MAX_OFFSET", "CONSUME_START_TIME",
		"POP_CK", "1ST_POP_TIME", "RECONSUME_TIME", "MAX_RECONSUME_TIMES", "TRIBUS_DEDUP_ID", "Tribus-Delay", "__CRC32#":
		return true
	}
	return IsDelay(name) || strings.HasPrefix(name, "TIMER_") || strings.HasPrefix(name, "INNER_")
}
