package running

import (
	"errors"
	"testing"
)

func TestPipelineKeepsItsWindowAndEachOutcome(t *testing.T) {
	errSend, errAnswer := errors.New("not sent"), errors.New("refused")
	want := func(i int) error { return [...]error{nil, errSend, errAnswer}[i%3] }
	for _, count := range []int{0, 1, 2, maxUnanswered, 3*maxUnanswered + 1} {
		unanswered := 0
		outcomes := Pipeline(count, func(i int) (int, error) {
			if errors.Is(want(i), errSend) {
				return -1, errSend
			}
			if unanswered++; unanswered > maxUnanswered {
				t.Fatalf("%d are in flight", unanswered)
			}
			return i, nil
		}, func(i int) error {
			unanswered--
			return want(i)
		})
		if unanswered != 0 || (outcomes == nil) != (count < 2) {
			t.Errorf("%d messages left %d unanswered, and gave %v", count, unanswered, outcomes)
		}
		for i, err := range outcomes {
			if !errors.Is(err, want(i)) {
				t.Errorf("message %d of %d gave %v", i, count, err)
			}
		}
	}
}
