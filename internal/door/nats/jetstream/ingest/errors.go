package ingest

import "example.com/tribus/internal/door/nats/jetstream/api"

var (
	errWrongStream       = api.NewError(400, 10060, "expected stream does not match")
	errHeaderTooLarge    = api.NewError(400, 10097, "header size exceeds maximum allowed of 64k")
	errRollup            = api.NewError(500, 10111, "%s")
	errWrongSeqInBatch   = api.NewError(400, 10164, "wrong last sequence")
	errTTLInvalid        = api.NewError(400, 10165, "invalid per-message TTL")
	errTTLDisabled       = api.NewError(400, 10166, "per-message TTL is disabled")
	errSubjectWithoutSeq = api.NewError(400, 10193, "missing sequence for expected last sequence per subject")
	errSourceHeader      = api.NewError(400, 10227, "message stream source header is not allowed")
	errDelay             = api.NewError(400, 10003, "invalid delay: %s")

	errFastDisabled    = api.NewError(400, 10205, "batch publish is disabled")
	errFastPattern     = api.NewError(400, 10206, "batch publish pattern is invalid")
	errFastID          = api.NewError(400, 10207, "batch publish ID is invalid")
	errFastUnknown     = api.NewError(400, 10208, "batch publish ID unknown")
	errTooManyFast     = api.NewError(429, 10211, "batch publish too many inflight")
	errFastUnsupported = api.NewError(400, 10003, "%s in a fast batch is not supported")

	errCountersDisabled = api.NewError(400, 10168, "message counters is disabled")
	errIncrementMissing = api.NewError(400, 10169, "message counter increment is missing")
	errIncrementPayload = api.NewError(400, 10170, "message counter has payload")
	errIncrementInvalid = api.NewError(400, 10171, "message counter increment is invalid")
	errCounterBroken    = api.NewError(400, 10172, "message counter is broken")

	errBatchDisabled   = api.NewError(400, 10174, "atomic publish is disabled")
	errBatchSeqMissing = api.NewError(400, 10175, "atomic publish sequence is missing")
	errBatchIncomplete = api.NewError(400, 10176, "atomic publish batch is incomplete")
	errBatchHeader     = api.NewError(400, 10177, "atomic publish unsupported header used: %s")
	errBatchID         = api.NewError(400, 10179, "atomic publish batch ID is invalid")
	errBatchTooLarge   = api.NewError(400, 10199, "atomic publish batch is too large: %d").With(maxBatchMessages)
	errBatchCommit     = api.NewError(400, 10200, "atomic publish batch commit is invalid")
	errTooManyBatches  = api.NewError(429, 10210, "atomic publish too many inflight")

	errSchedulesDisabled = api.NewError(400, 10188, "message schedules is disabled")
	errSchedulePattern   = api.NewError(400, 10189, "message schedules pattern is invalid")
	errScheduleTarget    = api.NewError(400, 10190, "message schedules target is invalid")
	errScheduleTTL       = api.NewError(400, 10191, "message schedules invalid per-message TTL")
	errScheduleRollup    = api.NewError(400, 10192, "message schedules invalid rollup")
	errScheduleSource    = api.NewError(400, 10203, "message schedules source is invalid")
	errScheduler         = api.NewError(400, 10212, "message schedules invalid scheduler")
	errScheduleTimeZone  = api.NewError(400, 10223, "message schedules time zone is invalid")
)
