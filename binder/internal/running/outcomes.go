package running

import "slices"

// Outcomes builds what [binder.Producer.PublishAll] returns. It stays nil until
// a message fails.
type Outcomes []error

// Set records the outcome of message i of count.
func (o *Outcomes) Set(i, count int, err error) {
	if err == nil {
		return
	}
	if *o == nil {
		*o = make(Outcomes, count)
	}
	(*o)[i] = err
}

// First returns the outcome of a single message.
func (o Outcomes) First() error {
	if o == nil {
		return nil
	}
	return o[0]
}

// FailAll gives count messages the same error.
func FailAll(count int, err error) Outcomes {
	if count == 0 {
		return nil
	}
	return slices.Repeat(Outcomes{err}, count)
}
