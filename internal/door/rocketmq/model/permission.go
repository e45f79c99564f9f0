package model

import (
	"sync"
	"sync/atomic"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const permissionKey = "permission"

// permission is what the broker as a whole allows RocketMQ's clients.
type permission struct {
	changing sync.Mutex
	stored   *Table[Perm]
	current  atomic.Int64 // spares each send the table's lock
}

func (p *permission) open(b *broker.Broker) (err error) {
	if p.stored, err = OpenTable[Perm](b, "broker"); err != nil {
		return err
	}
	perm, found := p.stored.Get(permissionKey)
	if !found {
		perm = permReadWrite
	}
	p.current.Store(int64(perm))
	return nil
}

// Permission returns upstream's brokerPermission, which limits that of every topic.
func (m *Model) Permission() Perm { return Perm(m.permission.current.Load()) }

// SetPermission durably changes what Permission returns.
func (m *Model) SetPermission(perm Perm) error {
	if perm&^permReadWrite != 0 {
		return Refuse(remoting.InvalidParameter, "brokerPermission is 6 (read and write), 4 (read), 2 (write) or 0, not %d", perm)
	}
	p := &m.permission
	p.changing.Lock()
	defer p.changing.Unlock()
	if err := p.stored.Put(permissionKey, perm); err != nil {
		return err
	}
	p.current.Store(int64(perm))
	return nil
}
