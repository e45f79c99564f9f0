package remoting

import (
	"encoding/json"
	"fmt"
)

// TopicConfig is a topic as brokers describe it to NameServers and admin tools.
type TopicConfig struct {
	Name        string            `json:"topicName"`
	ReadQueues  int               `json:"readQueueNums"`
	WriteQueues int               `json:"writeQueueNums"`
	Perm        int               `json:"perm"`
	FilterType  string            `json:"topicFilterType,omitempty"`
	SysFlag     int               `json:"topicSysFlag,omitempty"`
	Order       bool              `json:"order,omitempty"`
	Attributes  map[string]string `json:"attributes,omitempty"`
}

// DataVersion names one state of a broker's topics.
type DataVersion struct {
	// StateVersion rises when a controller elects a master.
	StateVersion int64 `json:"stateVersion"`
	Timestamp    int64 `json:"timestamp"`
	Counter      int64 `json:"counter"`
}

// TopicTable is some or all of a broker's topics.
type TopicTable struct {
	Topics  map[string]TopicConfig `json:"topicConfigTable"`
	Version DataVersion            `json:"dataVersion"`
	// Mappings place the queues of static topics. Only clients look inside them.
	Mappings map[string]json.RawMessage `json:"topicQueueMappingInfoMap,omitempty"`
}

// MaxPacketBodyBytes leaves room in a frame for a packet's header.
const MaxPacketBodyBytes = MaxFrameBytes - 16<<10

// BodyPacket returns a packet whose code is Success, unless the body fits no frame.
func BodyPacket(body []byte) (Packet, error) {
	if len(body) > MaxPacketBodyBytes {
		return Packet{}, fmt.Errorf("a body of %d bytes does not fit in a frame", len(body))
	}
	return Packet{Body: body}, nil
}

// JSONPacket is BodyPacket for a value. Its JSON is compact, as it must be: the Go client cuts addresses
// out of the raw text.
func JSONPacket(value any) (Packet, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return Packet{}, err
	}
	return BodyPacket(body)
}
