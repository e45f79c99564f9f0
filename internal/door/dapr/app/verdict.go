package app

import (
	"errors"
	"fmt"
)

var (
	errRetry    = errors.New("the app answered RETRY")
	errNoStatus = errors.New("the app's answer has no status for the message")
)

// verdict returns the outcome that a status stands for.
func verdict(status string) error {
	switch status {
	case "SUCCESS":
		return nil
	case "DROP":
		return ErrDropped
	case "RETRY":
		return errRetry
	case "":
		return errNoStatus
	}
	return fmt.Errorf("the app answered %.64q, which is not SUCCESS, RETRY or DROP", status)
}

// An entryStatus is the app's word on one entry of a bulk delivery.
type entryStatus struct{ EntryID, Status string }

// setVerdicts sets the outcome of each event. The app may answer in any order.
func setVerdicts(events []*Event, statuses []entryStatus, outcomes []error) {
	byID := make(map[string]string, len(statuses))
	for _, s := range statuses {
		byID[s.EntryID] = s.Status
	}
	for i, e := range events {
		outcomes[i] = verdict(byID[e.ID])
	}
}

// SetAll gives every event of a call the same outcome.
func SetAll(outcomes []error, err error) {
	for i := range outcomes {
		outcomes[i] = err
	}
}
