package running

// maxUnanswered is how many messages of one call to Pipeline are in flight at once.
const maxUnanswered = 256

// Pipeline publishes count messages in order, without a round trip for each. It
// calls send for each index, and later await for each that was sent.
func Pipeline[Answer any](count int, send func(i int) (Answer, error), await func(Answer) error) Outcomes {
	var outcomes Outcomes
	window := make([]Answer, min(count, maxUnanswered))
	for i := range count + len(window) {
		answer := &window[i%len(window)]
		if oldest := i - len(window); oldest >= 0 && (outcomes == nil || outcomes[oldest] == nil) {
			outcomes.Set(oldest, count, await(*answer))
		}
		if i < count {
			var err error
			*answer, err = send(i)
			outcomes.Set(i, count, err)
		}
	}
	return outcomes
}
