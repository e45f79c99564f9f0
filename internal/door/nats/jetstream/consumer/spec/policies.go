package spec

import (
	"fmt"

	"example.com/tribus/internal/door/nats/jetstream/api"
)

type (
	// DeliverPolicy says where a consumer starts.
	DeliverPolicy string
	// AckPolicy says what ends a delivery.
	AckPolicy string
	// ReplayPolicy says how fast old messages are delivered.
	ReplayPolicy string
	// PriorityPolicy says which of several pulls is served.
	PriorityPolicy string
	// Action says whether a request may create a consumer, update one, or do either.
	Action string
)

// The values of those settings.
const (
	DeliverAll            DeliverPolicy = "all"
	DeliverLast           DeliverPolicy = "last"
	DeliverNew            DeliverPolicy = "new"
	DeliverFromSeq        DeliverPolicy = "by_start_sequence"
	DeliverFromTime       DeliverPolicy = "by_start_time"
	DeliverLastPerSubject DeliverPolicy = "last_per_subject"

	AckNone        AckPolicy = "none"
	AckAll         AckPolicy = "all"
	AckExplicit    AckPolicy = "explicit"
	AckFlowControl AckPolicy = "flow_control"

	ReplayInstant  ReplayPolicy = "instant"
	ReplayOriginal ReplayPolicy = "original"

	NoPriority   PriorityPolicy = ""
	Overflow     PriorityPolicy = "overflow"
	PinnedClient PriorityPolicy = "pinned_client"
	Prioritized  PriorityPolicy = "prioritized"

	CreateOrUpdate Action = ""
	Create         Action = "create"
	Update         Action = "update"
)

// Cumulative reports whether an ack also covers every earlier message.
func (p AckPolicy) Cumulative() bool { return p == AckAll || p == AckFlowControl }

// answersEach reports whether a subscriber answers deliveries, which can therefore time out or fail.
func (p AckPolicy) answersEach() bool { return p == AckAll || p == AckExplicit }

// UnmarshalJSON refuses an unknown value.
func (p *DeliverPolicy) UnmarshalJSON(data []byte) error {
	if string(data) == `"undefined"` {
		*p = DeliverAll
		return nil
	}
	return api.DecodeChoice(data, p, DeliverAll, DeliverLast, DeliverNew, DeliverFromSeq, DeliverFromTime, DeliverLastPerSubject)
}

// UnmarshalJSON refuses an unknown value.
func (p *AckPolicy) UnmarshalJSON(data []byte) error {
	return api.DecodeChoice(data, p, AckNone, AckAll, AckExplicit, AckFlowControl)
}

// UnmarshalJSON refuses an unknown value.
func (p *ReplayPolicy) UnmarshalJSON(data []byte) error {
	return api.DecodeChoice(data, p, ReplayInstant, ReplayOriginal)
}

// UnmarshalJSON refuses an unknown value.
func (p *PriorityPolicy) UnmarshalJSON(data []byte) error {
	if string(data) == `"none"` {
		*p = NoPriority
	} else if api.DecodeChoice(data, p, Overflow, PinnedClient, Prioritized) != nil {
		return fmt.Errorf("unknown priority policy: %s", data)
	}
	return nil
}

// UnmarshalJSON refuses an unknown value.
func (a *Action) UnmarshalJSON(data []byte) error {
	if api.DecodeChoice(data, a, CreateOrUpdate, Create, Update) != nil {
		return fmt.Errorf("unknown consumer action: %s", data)
	}
	return nil
}
