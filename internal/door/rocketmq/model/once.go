package model

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"time"
)

// echoWindow is how long an admin tool may take to go through the names in a route.
const echoWindow = 10 * time.Second

// echoes are the repeats that are still to come of one request.
type echoes struct {
	Left  int
	Until time.Time
}

// Once calls do for a request that tools send to each broker name in a route, and passes over the repeats
// that the aliases bring. Without that, a reset would have consumers start again once for each node.
func (m *Model) Once(request string, do func() error) error {
	if !m.Clustered() {
		return do()
	}
	table, key := m.nodes.echoes, fmt.Sprintf("%x", sha256.Sum256([]byte(request)))
	for _, other := range table.Keys() {
		if e, _ := table.Get(other); time.Now().After(e.Until) {
			if err := table.Delete(other); err != nil {
				return err
			}
		}
	}
	isEcho := false
	err := table.Change(key, func(e echoes, found bool) (*echoes, error) {
		if isEcho = found && e.Left > 0; isEcho {
			return &echoes{e.Left - 1, e.Until}, nil
		}
		return &echoes{len(m.Layout().Aliases), time.Now().Add(echoWindow)}, nil
	})
	if err != nil || isEcho {
		return err
	}
	if err := do(); err != nil {
		return errors.Join(err, table.Delete(key))
	}
	return nil
}
