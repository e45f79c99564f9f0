package jetstream

import (
	"time"

	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/follow"
	"example.com/tribus/internal/door/nats/jetstream/nodes"
)

// StreamReport is a stream as monitoring shows it.
type StreamReport struct {
	Name      string            `json:"name"`
	Created   time.Time         `json:"created"`
	Cluster   *nodes.Info       `json:"cluster"`
	Config    *api.StreamConfig `json:"config,omitempty"`
	State     api.StreamState   `json:"state"`
	Consumers []any             `json:"consumer_detail,omitempty"`
	Mirror    *follow.Status    `json:"mirror,omitempty"`
	Sources   []*follow.Status  `json:"sources,omitempty"`
}

// Report describes the streams that a list shows, or those of them that this node leads, in order of name.
func (s *Service) Report(onlyLed, withConsumers, withConfigs bool) (reports []StreamReport, err error) {
	for _, stream := range s.catalog.listed() {
		if onlyLed && !stream.Topic.Leads() {
			continue
		}
		info := s.storedInfo(stream.Topic)
		report := StreamReport{
			Name: info.Config.Name, Created: info.Created, Cluster: s.shownCluster(info),
			State: info.State, Mirror: info.Mirror, Sources: info.Sources,
		}
		if withConfigs {
			report.Config = info.Config
		}
		if withConsumers {
			if report.Consumers, err = s.consumers.Report(stream.Topic, withConfigs); err != nil {
				return nil, err
			}
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// Meta describes the cluster as a whole, or returns nil on a single node.
func (s *Service) Meta() *nodes.Meta { return s.nodes.Meta() }

// LeadsMeta reports whether this node is the leader that Meta names. A single node is.
func (s *Service) LeadsMeta() bool { return s.broker.Leads() }

// HasStream reports whether a stream of that name can be read.
func (s *Service) HasStream(name string) bool { return api.FindStream(s.broker, name) != nil }

// HasConsumer reports whether a stream has a consumer of that name.
func (s *Service) HasConsumer(stream, name string) bool { return s.consumers.Has(stream, name) }
