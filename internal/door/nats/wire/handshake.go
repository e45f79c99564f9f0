package wire

import (
	"encoding/json"
	"fmt"
)

// Version is the nats-server version that Tribus advertises. Clients choose
// features by it, so it is a promise and not Tribus's own version.
const Version = "2.14.0"

// ProtocolAsyncInfo is the protocol level whose clients accept an INFO at any
// time. It is the highest there is.
const ProtocolAsyncInfo = 1

// GlobalAccount is nats-server's name for the account that every client is in
// when none is configured.
const GlobalAccount = "$G"

// Info is the body of an INFO frame.
type Info struct {
	ServerID      string   `json:"server_id"`
	ServerName    string   `json:"server_name"`
	Version       string   `json:"version"`
	Proto         int      `json:"proto"`
	Go            string   `json:"go"`
	Host          string   `json:"host"`
	Port          int      `json:"port"`
	Headers       bool     `json:"headers"`
	MaxPayload    int      `json:"max_payload"`
	JetStream     bool     `json:"jetstream,omitempty"`
	APILevel      int      `json:"api_lvl,omitempty"`
	Domain        string   `json:"domain,omitempty"`
	ClientID      uint64   `json:"client_id,omitempty"`
	ClientIP      string   `json:"client_ip,omitempty"`
	Cluster       string   `json:"cluster,omitempty"`
	ConnectURLs   []string `json:"connect_urls,omitempty"`
	ConnectInfo   bool     `json:"connect_info,omitempty"`
	RemoteAccount string   `json:"remote_account,omitempty"`
	LameDuck      bool     `json:"ldm,omitempty"`
}

// Frame returns the INFO frame.
func (i *Info) Frame() []byte {
	body, _ := json.Marshal(i) // strings, numbers and booleans cannot fail
	return fmt.Appendf(nil, "INFO %s \r\n", body)
}

// ConnectOptions is the body of a CONNECT frame.
type ConnectOptions struct {
	Verbose      bool   `json:"verbose"`
	Pedantic     bool   `json:"pedantic"`
	Echo         bool   `json:"echo"`
	Headers      bool   `json:"headers"`
	NoResponders bool   `json:"no_responders"`
	Protocol     int    `json:"protocol"`
	Name         string `json:"name"`
	Lang         string `json:"lang"`
	Version      string `json:"version"`
	Account      string `json:"account"`
	NewAccount   bool   `json:"new_account"`
}

// DefaultConnectOptions are in force until a client says otherwise.
func DefaultConnectOptions() ConnectOptions {
	return ConnectOptions{Verbose: true, Pedantic: true, Echo: true}
}

// Update applies the text of a CONNECT frame. Absent fields keep their values.
func (o *ConnectOptions) Update(text []byte, headersOffered bool) error {
	if err := json.Unmarshal(text, o); err != nil {
		return fmt.Errorf("malformed CONNECT: %w", err)
	}
	o.Headers = o.Headers && headersOffered
	switch {
	case o.Account != "" || o.NewAccount:
		return ErrAuthorization
	case o.Protocol < 0 || o.Protocol > ProtocolAsyncInfo:
		return ErrClientProtocol
	case o.NoResponders && !o.Headers:
		return ErrNoRespondersHeaders
	}
	return nil
}
