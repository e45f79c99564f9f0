package consumer

import (
	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
)

// Report returns the info of each of a topic's consumers, for monitoring to encode as JSON.
func (s *Service) Report(t *broker.Topic, withConfigs bool) (reports []any, err error) {
	infos, err := infosOf(s.registry.of(t))
	for _, i := range infos {
		report := struct {
			*info
			Config *spec.Config `json:"config,omitempty"`
		}{info: i}
		if withConfigs {
			report.Config = &i.Config
		}
		reports = append(reports, report)
	}
	return reports, err
}

// Has reports whether a stream has a consumer of that name.
func (s *Service) Has(stream, name string) bool {
	return s.registry.find([]byte(identity{stream, name}.dotted())) != nil
}
