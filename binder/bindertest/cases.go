package bindertest

import (
	"errors"
	"strconv"
)

type testCase struct {
	name string
	run  func(*fixture)
	// stored marks a test that needs groups and stored messages.
	stored bool
}

var cases = []testCase{
	{name: "MessageArrivesIntact", run: messageArrivesIntact},
	{name: "DestinationsAreSeparate", run: destinationsAreSeparate},
	{name: "BulkKeepsItsOrder", run: bulkKeepsItsOrder},
	{name: "BulkReportsEachOutcome", run: bulkReportsEachOutcome},
	{name: "ExpiredMessageReachesItsHandler", run: expiredMessageReachesItsHandler},
	{name: "HandlerChoosesItsDelay", run: handlerChoosesItsDelay},
	{name: "HandingBackCostsNoAttempt", run: handingBackCostsNoAttempt},
	{name: "KeysStayInOrderThroughFailures", run: keysStayInOrderThroughFailures},
	{name: "ClosingBinderLetsHandlersPublish", run: closingBinderLetsHandlersPublish},
	{name: "ClosedBinderRefuses", run: closedBinderRefuses},
	{name: "BadConfigIsRefused", run: badConfigIsRefused},
	{name: "MissingCapabilityIsRefusedByName", run: missingCapabilityIsRefusedByName},
	{name: "EndedContextPublishesNothing", run: endedContextPublishesNothing},

	{name: "DelayedMessageWaitsItsTime", run: delayedMessageWaitsItsTime, stored: true},
	{name: "EachGroupStartsAtTheFirstMessage", run: eachGroupStartsAtTheFirstMessage, stored: true},
	{name: "ConsumersOfAGroupShare", run: consumersOfAGroupShare, stored: true},
	{name: "GroupKeepsItsBacklog", run: groupKeepsItsBacklog, stored: true},
	{name: "GroupKeepsItsPlaceAcrossARestart", run: groupKeepsItsPlaceAcrossARestart, stored: true},
	{name: "SlowHandlerIsNotDoubled", run: slowHandlerIsNotDoubled, stored: true},
	{name: "ConcurrencyIsBounded", run: concurrencyIsBounded, stored: true},
	{name: "GatheredMessagesHaveTheirOwnOutcomes", run: gatheredMessagesHaveTheirOwnOutcomes, stored: true},
	{name: "FailureIsRetriedWithBackoff", run: failureIsRetriedWithBackoff, stored: true},
	{name: "FailuresHoldUpNothing", run: failuresHoldUpNothing, stored: true},
	{name: "AttemptsAreCountedAcrossRestarts", run: attemptsAreCountedAcrossRestarts, stored: true},
	{name: "FailureHoldsUpOnlyItsKey", run: failureHoldsUpOnlyItsKey, stored: true},
	{name: "GroupKeepsItsPlaceWhenItsOrderChanges", run: groupKeepsItsPlaceWhenItsOrderChanges, stored: true},
	{name: "CloseLetsHandlersFinish", run: closeLetsHandlersFinish, stored: true},
	{name: "ForcedCloseLosesNothing", run: forcedCloseLosesNothing, stored: true},
	{name: "VerdictDecidesATransaction", run: verdictDecidesATransaction, stored: true},
	{name: "GroupAnswersForAProducerThatIsGone", run: groupAnswersForAProducerThatIsGone, stored: true},
}

var errHandler = errors.New("the handler failed")

func numbered(prefix string, n int) []string {
	bodies := make([]string, n)
	for i := range bodies {
		bodies[i] = prefix + strconv.Itoa(i)
	}
	return bodies
}
