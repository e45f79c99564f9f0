package consumer

import (
	"cmp"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
	"example.com/tribus/internal/door/nats/jetstream/nodes"
)

type info struct {
	Stream         string              `json:"stream_name"`
	Name           string              `json:"name"`
	Created        time.Time           `json:"created"`
	Config         spec.Config         `json:"config"`
	Delivered      sequences           `json:"delivered"`
	AckFloor       sequences           `json:"ack_floor"`
	NumAckPending  int                 `json:"num_ack_pending"`
	NumRedelivered int                 `json:"num_redelivered"`
	NumWaiting     int                 `json:"num_waiting"`
	NumPending     uint64              `json:"num_pending"`
	Cluster        *nodes.Info         `json:"cluster,omitempty"`
	PushBound      bool                `json:"push_bound,omitempty"`
	Paused         bool                `json:"paused,omitempty"`
	PauseRemaining time.Duration       `json:"pause_remaining,omitempty"`
	Time           time.Time           `json:"ts"`
	PriorityGroups []priorityGroupInfo `json:"priority_groups,omitempty"`
}

type sequences struct {
	Consumer   uint64     `json:"consumer_seq"`
	Stream     broker.Seq `json:"stream_seq"`
	LastActive time.Time  `json:"last_active,omitzero"`
}

type priorityGroupInfo struct {
	Group    string    `json:"group"`
	PinID    string    `json:"pinned_client_id,omitempty"`
	PinnedAt time.Time `json:"pinned_ts"`
}

func (c *consumer) info() (*info, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.infoLocked()
}

func (c *consumer) infoLocked() (*info, error) {
	state, err := c.group.State()
	if err != nil {
		return nil, err
	}
	c.now = time.Now()
	delivers := !c.ended && c.followLeadership()
	i := &info{
		Stream: c.Stream, Name: c.Consumer, Created: time.Unix(0, c.group.Created()).UTC(), Config: *c.config.Load(),
		Delivered: sequences{state.Deliveries, state.LastDelivered, c.lastDelivery.UTC()}, Time: c.now.UTC(),
		NumAckPending: state.InFlight, NumRedelivered: state.Redelivered, NumPending: state.Remaining,
		Cluster: c.service.nodes.Describe(c.group.Topic()),
	}
	if asked := i.Config.Replicas; asked > 0 && i.Cluster != nil {
		// Clients check that a consumer has no more replicas than they asked for.
		i.Cluster.Replicas = i.Cluster.Replicas[:min(asked-1, len(i.Cluster.Replicas))]
	}
	i.Config.Metadata = api.ShownMetadata(i.Config.Metadata)
	if i.Delivered.Stream == 0 {
		i.Delivered.Stream = state.Next - 1
	}
	i.AckFloor = c.ackFloor(i, state)
	i.Paused, i.PauseRemaining = pauseLeft(&i.Config, c.now)

	if delivers {
		c.audience.prepare()
	}
	c.out.Flush()
	c.audience.describe(i)
	return i, nil
}

// ackFloor returns the delivery up to which all are acknowledged. Where a filter or a hole leaves a
// choice of stream sequence, it makes nats-server's.
func (c *consumer) ackFloor(i *info, state broker.GroupState) sequences {
	floor := sequences{Consumer: i.Delivered.Consumer, Stream: i.Delivered.Stream}
	if state.InFlight > 0 {
		floor = sequences{Consumer: state.OldestNumber - 1, Stream: state.OldestInFlight - 1}
		if c.hasSettled && floor.Consumer == c.settled.Consumer && !c.lastDelivery.IsZero() {
			floor.Stream = min(floor.Stream, c.settled.Stream)
		} else if acked := broker.Seq(c.highestAck.Load()); i.Config.AckPolicy.Cumulative() && acked > 0 {
			floor.Stream = min(floor.Stream, acked)
		}
	}
	if at := c.lastAck.Load(); at != 0 {
		floor.LastActive = time.Unix(0, at).UTC()
	}
	return floor
}

func pauseLeft(config *spec.Config, now time.Time) (paused bool, left time.Duration) {
	left = max(config.PausedUntil().Sub(now), 0)
	return left > 0, left
}

func (s *Service) describe(r *api.Request) (any, error) {
	if !r.Empty() {
		return nil, api.ErrNotEmptyRequest
	}
	c, err := s.addressed(r)
	if err != nil {
		return nil, err
	}
	// Acks that other connections have sent count too.
	s.broker.Sync()
	return c.info()
}

// listing is a page of names or of infos.
type listing[T any] struct {
	api.Page
	Consumers []T `json:"consumers"`
}

func (s *Service) names(r *api.Request) (any, error) {
	consumers, page, err := s.page(r, api.NamesPerPage)
	names := make([]string, len(consumers))
	for i, c := range consumers {
		names[i] = c.Consumer
	}
	return listing[string]{page, names}, err
}

func (s *Service) list(r *api.Request) (any, error) {
	consumers, page, err := s.page(r, api.InfosPerPage)
	s.broker.Sync()
	infos, infoErr := infosOf(consumers)
	for _, i := range infos {
		// A list shows metadata as it is stored.
		i.Config.StampLevel()
	}
	return listing[*info]{page, infos}, cmp.Or(err, infoErr)
}

// infosOf leaves out a consumer that has been deleted meanwhile.
func infosOf(consumers []*consumer) ([]*info, error) {
	infos := []*info{}
	for _, c := range consumers {
		if i, err := c.info(); err == nil {
			infos = append(infos, i)
		} else if !c.group.Deleted() {
			return nil, err
		}
	}
	return infos, nil
}

func (s *Service) page(r *api.Request, limit int) ([]*consumer, api.Page, error) {
	var request struct {
		Offset int `json:"offset"`
	}
	if err := r.DecodeOptional(&request); err != nil {
		return nil, api.Page{}, err
	}
	t := api.FindStream(s.broker, r.Args[0])
	if t == nil {
		return nil, api.Page{}, api.ErrStreamNotFound
	}
	consumers, page := api.PageOf(s.registry.of(t), request.Offset, limit)
	return consumers, page, nil
}
