package dapr

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"example.com/tribus/binder"
)

// bulkLimits bound one bulk publish. It outgrows its request, as each entry is
// decoded, and gets an envelope and the shared metadata.
type bulkLimits struct{ entries, bytes int }

func newBulkLimits(maxBodyBytes int) bulkLimits {
	const leastBytes, bytesPerEntry = 64 << 20, 512
	bytes := max(leastBytes, 4*maxBodyBytes)
	return bulkLimits{entries: bytes / bytesPerEntry, bytes: bytes}
}

// publishAll stores the entries. If one is unfit, none is stored. If the broker
// fails, it returns the outcome of each beside the error.
func (p *publication) publishAll(ctx context.Context, scratch *scratch, entries []entry, limits bulkLimits) ([]error, *apiError) {
	messages := make([]binder.Message, len(entries))
	ids := make(map[string]struct{}, len(entries))
	size := 0
	for i := range entries {
		e, m := &entries[i], &messages[i]
		if ids[e.id] = struct{}{}; e.id == "" || len(ids) <= i {
			return nil, p.errEntries(errors.New("entryId is duplicated or not present for entry"))
		}
		// Earlier messages would pin every array that one growing buffer left behind.
		if len(scratch.event) > maxPooledBytes*7/8 {
			scratch.event = make([]byte, 0, maxPooledBytes)
		}
		e.metadata = e.metadata.over(p.metadata)
		if refusal := p.compose(m, &scratch.event, e); refusal != nil {
			return nil, refusal
		}
		if size += len(m.Key) + metadata(m.Headers).size() + len(m.Body); size > limits.bytes {
			return nil, p.errEntries(fmt.Errorf("with their envelopes and metadata, the entries are larger than %d MiB", limits.bytes>>20))
		}
	}
	if len(messages) == 0 {
		return nil, nil
	}
	if outcomes := p.component.publishAll(ctx, p.topic, messages); outcomes != nil {
		return outcomes, p.errPublish(cmp.Or(outcomes...))
	}
	return nil, nil
}

func (p *publication) errTooMany(limits bulkLimits) *apiError {
	return p.errEntries(fmt.Errorf("there are more than %d entries", limits.entries))
}

func (p *publication) errEntries(err error) *apiError {
	return p.blame(faultBulkEntries.because("error marshaling events to bytes for topic %s pubsub %s. error: %v", p.topic, p.component.Name, err), err)
}
