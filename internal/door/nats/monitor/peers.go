package monitor

// There are no leaf nodes or gateways.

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
