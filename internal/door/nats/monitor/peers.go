package monitor

// A single server has no routes, leaf nodes or gateways, and says so.

func (m *Monitor) routez(*query) (any, error) {
	return struct {
		stamp
		Name   string `json:"server_name"`
		Count  int    `json:"num_routes"`
		Routes [0]any `json:"routes"`
	}{stamp: m.stamp(), Name: m.server.Options().ServerName}, nil
}

func (m *Monitor) leafz(*query) (any, error) {
	return struct {
		stamp
		Count int    `json:"leafnodes"`
		Leafs [0]any `json:"leafs"`
	}{stamp: m.stamp()}, nil
}

func (m *Monitor) gatewayz(*query) (any, error) {
	return struct {
		stamp
		Outbound struct{} `json:"outbound_gateways"`
		Inbound  struct{} `json:"inbound_gateways"`
	}{stamp: m.stamp()}, nil
}
