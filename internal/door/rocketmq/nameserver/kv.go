package nameserver

import (
	"strconv"
	"strings"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// orderedTopicsNamespace has a key for each topic that "updateTopic -o true" made.
const orderedTopicsNamespace = "ORDER_TOPIC_CONFIG"

// kvPrefix starts the keys of a namespace, and of no other.
func kvPrefix(namespace string) string { return strconv.Quote(namespace) }

func (s *Server) changeKV(r *request) (remoting.Packet, error) {
	args := r.Args()
	key := kvPrefix(string(args.Bytes("namespace"))) + string(args.Bytes("key"))
	switch {
	case args.Err() != nil:
		return remoting.Packet{}, model.Invalid(args.Err())
	case r.Code == remoting.DeleteKVConfig:
		if err := s.refresh(); err != nil {
			return remoting.Packet{}, err
		}
		return remoting.Packet{}, s.kv.Delete(key)
	}
	return remoting.Packet{}, s.kv.Put(key, r.text("value"))
}

func (s *Server) getKV(r *request) (remoting.Packet, error) {
	if err := s.refresh(); err != nil {
		return remoting.Packet{}, err
	}
	value, found := s.kv.Get(kvPrefix(r.text("namespace")) + r.text("key"))
	if !found {
		return remoting.Packet{}, model.Refuse(remoting.QueryNotFound, "the namespace %.255q has no key %.255q", r.text("namespace"), r.text("key"))
	}
	return remoting.Packet{Fields: map[string]string{"value": value}}, nil
}

func (s *Server) listKV(r *request) (remoting.Packet, error) {
	if err := s.refresh(); err != nil {
		return remoting.Packet{}, err
	}
	return s.kvList(r.text("namespace"))
}

// refresh brings in the keys that were put at other nodes of a cluster.
func (s *Server) refresh() error {
	if s.local == nil {
		return nil
	}
	return s.local.refresh()
}

func (s *Server) kvList(namespace string) (remoting.Packet, error) {
	table, prefix := map[string]string{}, kvPrefix(namespace)
	for _, stored := range s.kv.Keys() {
		if key, inside := strings.CutPrefix(stored, prefix); inside {
			if value, found := s.kv.Get(stored); found {
				table[key] = value
			}
		}
	}
	if len(table) == 0 {
		return remoting.Packet{}, model.Refuse(remoting.QueryNotFound, "the namespace %.255q has no keys", namespace)
	}
	return remoting.JSONPacket(map[string]any{"table": table})
}
