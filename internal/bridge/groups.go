package bridge

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// moveGroups takes each group past the copies of what it has finished at the source.
// It stops at any other message, so a group never skips one that someone else has
// written to the destination.
func (l *lane) moveGroups(ctx context.Context) error {
	first, end, err := l.target.bounds(ctx)
	if err != nil {
		return err
	}
	before := make(map[string]int64)
	for _, group := range l.groups {
		if before[group], err = l.target.place(ctx, group); err != nil {
			return fmt.Errorf("group %s: %w", group, err)
		}
		before[group] = max(before[group], first)
	}
	after, err := l.passFinished(ctx, before, end)
	if err != nil {
		return err
	}
	behind := make(map[string]int64)
	for group, place := range after {
		if place > before[group] {
			if err := l.target.move(ctx, group, place); err != nil {
				return fmt.Errorf("group %s: %w", group, err)
			}
		}
		behind[group] = max(end-place, 0)
	}
	l.bridge.progress.update(l.part, func(r *TopicReport) { r.Groups = behind })
	return nil
}

// passFinished returns where the groups belong. Those that are near each other share their reads.
func (l *lane) passFinished(ctx context.Context, before map[string]int64, end int64) (map[string]int64, error) {
	placesAt := make(map[string]map[string]int64)
	for _, s := range l.sources {
		placesAt[l.origin(s)] = s.places
	}
	moving, after := maps.Clone(before), make(map[string]int64)
	for len(moving) > 0 {
		from := slices.Min(slices.Collect(maps.Values(moving)))
		var records []record
		for batch, err := range batches(ctx, l.target, from, end) {
			if err != nil {
				return nil, err
			}
			records = batch
			break
		}
		if len(records) == 0 {
			break
		}
		for _, r := range records {
			for group, place := range moving {
				switch {
				case r.position < place:
				case r.mark.position < placesAt[r.mark.origin][group]:
					moving[group] = r.position + 1
				default:
					after[group] = place
					delete(moving, group)
				}
			}
		}
	}
	maps.Copy(after, moving)
	return after, nil
}
