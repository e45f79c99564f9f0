package model

import "example.com/tribus/internal/door/rocketmq/remoting"

const permissionKey = "permission"

// Permission returns upstream's brokerPermission, which limits that of every topic.
func (m *Model) Permission() Perm {
	if perm, found := m.permission.Get(permissionKey); found {
		return perm
	}
	return permReadWrite
}

// SetPermission durably changes what Permission returns.
func (m *Model) SetPermission(perm Perm) error {
	if perm&^permReadWrite != 0 {
		return Refuse(remoting.InvalidParameter, "brokerPermission is 6 (read and write), 4 (read), 2 (write) or 0, not %d", perm)
	}
	return m.permission.Put(permissionKey, perm)
}
