package ingest

import (
	"errors"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // A schedule must mean the same on a machine without zone files.

	"github.com/robfig/cron/v3"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/header"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/router"
	"example.com/tribus/internal/subject"
)

// purgeSchedule, as a message's Nats-Schedule-Next, says that its Nats-Scheduler will not fire again.
const purgeSchedule = "purge"

var cronParser = cron.NewParser(cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// nextFiring returns when a schedule is next due, and whether it repeats.
func (d *directives) nextFiring(now time.Time) (at time.Time, repeats bool, err error) {
	zone, pattern := time.UTC, string(d.schedule)
	if len(d.scheduleZone) > 0 {
		if zone, err = time.LoadLocation(string(d.scheduleZone)); err != nil {
			return at, false, errScheduleTimeZone
		}
	}
	switch kind, argument, _ := strings.Cut(pattern, " "); {
	case kind == "@at" && len(d.scheduleZone) == 0:
		if at, err = time.Parse(time.RFC3339, argument); err == nil {
			return at, false, nil
		}
	case kind == "@every" && len(d.scheduleZone) == 0:
		if period, err := time.ParseDuration(argument); err == nil && period >= time.Second {
			return now.UTC().Round(time.Second).Add(period), true, nil
		}
	default:
		if schedule, ok := parseCron(pattern); ok {
			if at = schedule.Next(now.In(zone)); !at.IsZero() {
				return at, true, nil
			}
		}
	}
	return at, false, errSchedulePattern
}

// parseCron refuses what the library would take amiss: a leading "TZ=", its own "@every", and a field
// that selects nothing, for which it would try every second of five years.
func parseCron(pattern string) (cron.Schedule, bool) {
	if strings.Contains(pattern, "=") {
		return nil, false
	}
	parsed, _ := cronParser.Parse(pattern)
	s, ok := parsed.(*cron.SpecSchedule)
	return s, ok && min(s.Second, s.Minute, s.Hour) != 0
}

// wakeTime keeps a time away from zero, which means never.
func wakeTime(at time.Time) int64 {
	return max(api.UnixNanos(at), 1)
}

func (s *Stream) directSchedule(m *message.Message, d *directives, o *broker.AppendOptions) error {
	if len(d.schedule) > 0 {
		if !s.Config.AllowSchedules {
			return errSchedulesDisabled
		}
		at, _, err := d.nextFiring(time.Now())
		if err != nil {
			return err
		}
		if err := s.checkSchedule(m, d); err != nil {
			return err
		}
		// A subject has one schedule, so a new one replaces the last.
		if len(d.rollup) == 0 {
			m.Header = header.From(nil, m).Add(header.Rollup, "sub").End()
		}
		o.WakeAt, o.Rollup = wakeTime(at), broker.RollupSubject
	}
	if anySet(d.scheduler, d.scheduleNext) {
		return s.directCancel(m, d, o)
	}
	return nil
}

func (d *directives) endsSchedule(m *message.Message) bool {
	return string(d.scheduleNext) == purgeSchedule && subject.IsLiteralBytes(d.scheduler) && !slices.Equal(d.scheduler, m.Subject)
}

// EndedSchedule returns the subject of the schedule that a stored message cancelled or was the last of, or nil.
func EndedSchedule(m *message.Message) []byte {
	var d directives
	if d.read(m); d.endsSchedule(m) {
		return d.scheduler
	}
	return nil
}

// mayJudgeCancel catches up with the stream if a message ends a schedule, since that is checked against
// what is stored. It reports false if it could not.
func (in *Intake) mayJudgeCancel(p *router.Publisher, s *Stream, m *message.Message) bool {
	if in.broker.Cluster() == nil || EndedSchedule(m) == nil {
		return true
	}
	p.Dispatch()
	return in.broker.Refresh(s.Topic) == nil
}

// directCancel has a message remove the schedule on another subject, in the same step that stores it.
func (s *Stream) directCancel(m *message.Message, d *directives, o *broker.AppendOptions) error {
	switch {
	case !d.endsSchedule(m):
		return errScheduler
	case !s.Config.AllowSchedules:
		return errSchedulesDisabled
	}
	var ordinary bool
	err := s.Topic.GetLast(broker.Filter{string(d.scheduler)}, func(r *broker.Record) {
		pattern, _ := r.Get(header.Schedule)
		ordinary = len(pattern) == 0
	})
	switch {
	case ordinary:
		return errScheduler
	case err != nil && !errors.Is(err, broker.ErrNoMessage):
		return err
	}
	o.Purge = d.scheduler
	return nil
}

func (s *Stream) checkSchedule(m *message.Message, d *directives) error {
	usable := func(name []byte) bool {
		return subject.IsLiteralBytes(name) && !slices.Equal(name, m.Subject) && broker.Filter(s.Config.Subjects).Matches(name)
	}
	switch _, ttlValid := parseTTL(d.scheduleTTL); {
	case !ttlValid:
		return errScheduleTTL
	case len(d.scheduleRollup) > 0 && string(d.scheduleRollup) != "sub":
		return errScheduleRollup
	case len(d.scheduleTTL) > 0 && !s.Config.AllowMsgTTL:
		return errTTLDisabled
	case !usable(d.scheduleTarget):
		return errScheduleTarget
	case len(d.scheduleSource) > 0 && (!usable(d.scheduleSource) || slices.Equal(d.scheduleSource, d.scheduleTarget)):
		return errScheduleSource
	case len(d.rollup) > 0 && parseRollup(d.rollup) != broker.RollupSubject:
		return errScheduleRollup
	}
	return nil
}

// Fire is [broker.Listener.Woken]: it stores the message that a schedule is due to produce.
func (s *Stream) Fire(schedule *broker.Record, then *broker.Batch) (again time.Time) {
	var d directives
	d.read(&schedule.Message)
	now := time.Now()
	next, repeats, err := d.nextFiring(now)
	// A restored schedule was never checked, and its target goes into protocol lines.
	if err != nil || s.Config.Sealed || !subject.IsLiteralBytes(d.scheduleTarget) {
		return time.Time{}
	}
	m := s.produce(schedule, &d, next, repeats)
	if limit := int(s.Config.MaxMsgSize); limit > 0 && len(m.Header)+len(m.Body) > limit {
		// The schedule stays, since the limit may be raised.
		return now.Add(time.Minute)
	}
	o := s.Copied(&m)
	o.While = schedule.Seq
	then.AppendWith(s.Topic, broker.AnyQueue, &m, &o)
	if repeats {
		return time.Unix(0, wakeTime(next))
	}
	then.Remove(s.Topic, schedule.Seq, false)
	return time.Time{}
}

func (s *Stream) produce(schedule *broker.Record, d *directives, next time.Time, repeats bool) message.Message {
	var block header.Block
	var body []byte
	take := func(r *broker.Record) {
		block = header.From(nil, &r.Message, header.Schedule, header.AnyExpected, header.MsgID+":", header.TTL+":", header.Rollup+":")
		plain, _ := r.PlainBody()
		body = slices.Clone(plain)
	}
	if len(d.scheduleSource) == 0 || s.Topic.GetLast(broker.Filter{string(d.scheduleSource)}, take) != nil {
		take(schedule)
	}

	block = block.AddBytes(header.Scheduler, schedule.Subject)
	if repeats {
		block = block.Add(header.ScheduleNext, next.Format(time.RFC3339Nano))
	} else {
		block = block.Add(header.ScheduleNext, purgeSchedule)
	}
	if len(d.scheduleTTL) > 0 {
		block = block.AddBytes(header.TTL, d.scheduleTTL)
	}
	if len(d.scheduleRollup) > 0 {
		block = block.AddBytes(header.Rollup, d.scheduleRollup)
	}
	return message.Message{Subject: s.Rename(d.scheduleTarget), Header: block.End(), Body: body}
}
