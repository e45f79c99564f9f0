package api

import (
	"maps"
	"strconv"

	"example.com/tribus/internal/door/nats/wire"
)

// Level is the API level whose features exist. It goes with [wire.Version].
const Level = 4

// Account is the name of the only account.
const Account = wire.GlobalAccount

// Bounds on the text in a stream's or a consumer's config.
const (
	MaxNameBytes        = 255
	MaxDescriptionBytes = 4 << 10
	MaxMetadataBytes    = 128 << 10
)

const (
	requiredLevelKey = "_nats.req.level"
	versionKey       = "_nats.ver"
	levelKey         = "_nats.level"
)

// StoredMetadata returns a copy of a client's metadata as it is kept and compared: without what the
// server adds to responses, and with the API level that the config needs.
func StoredMetadata(metadata map[string]string, requiredLevel int) map[string]string {
	stored := map[string]string{}
	maps.Copy(stored, metadata)
	delete(stored, versionKey)
	delete(stored, levelKey)
	stored[requiredLevelKey] = strconv.Itoa(requiredLevel)
	return stored
}

// ShownMetadata returns a copy of stored metadata as responses show it.
func ShownMetadata(stored map[string]string) map[string]string {
	shown := map[string]string{}
	maps.Copy(shown, stored)
	shown[versionKey], shown[levelKey] = wire.Version, strconv.Itoa(Level)
	return shown
}

// MetadataBytes is what metadata counts for against MaxMetadataBytes.
func MetadataBytes(metadata map[string]string) (n int) {
	for key, value := range metadata {
		n += len(key) + len(value)
	}
	return n
}
