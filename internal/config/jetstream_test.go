package config

import "testing"

func TestJetStreamSettingsAreChecked(t *testing.T) {
	for settings, valid := range map[JetStream]bool{
		{}: true,
		{Enabled: true, Domain: "hub-1", MaxAckPending: 1}: true,
		{Enabled: true, Domain: "a.b"}:                     false,
		{Enabled: true, Domain: "a b"}:                     false,
		{Enabled: true, Domain: "*"}:                       false,
		{Enabled: true, MaxAckPending: -1}:                 false,
		{Domain: "hub"}:                                    false,
	} {
		c := Default()
		c.JetStream = settings
		if err := c.Validate(); (err == nil) != valid {
			t.Errorf("%+v got %v", settings, err)
		}
	}
}
