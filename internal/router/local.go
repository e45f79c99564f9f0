package router

// Local gives each Publisher a value of its own, in which handlers gather the
// work of one read, and a hook that finishes that work at Flush.
type Local[T any] struct {
	hook func(*Publisher, *T)
}

// local is one Publisher's side of a Local.
type local struct {
	key   any
	value any
	hook  func()
	due   bool
}

// NewLocal returns a Local with the given hook. The hook runs on the
// publisher's goroutine after its output has been written: at the end of a
// read, before a PING is answered, and when the connection ends. It may block,
// which holds back only that connection, and may send through p. Calling Of
// makes it run again.
func NewLocal[T any](hook func(p *Publisher, value *T)) *Local[T] {
	return &Local[T]{hook: hook}
}

// Of returns p's value, and has the hook run at p's next Flush. The value
// starts as zero and lives as long as p, so the hook should leave no buffer in
// it for an idle connection to hold.
func (l *Local[T]) Of(p *Publisher) *T {
	for i := range p.locals {
		if own := &p.locals[i]; own.key == any(l) {
			own.due = true
			return own.value.(*T)
		}
	}
	value := new(T)
	p.locals = append(p.locals, local{key: l, value: value, hook: func() { l.hook(p, value) }, due: true})
	return value
}

func (p *Publisher) hasCallbacks() bool {
	for i := range p.locals {
		if p.locals[i].due {
			return true
		}
	}
	return len(p.notices) > 0 || p.advertised
}

func (p *Publisher) runHooks() {
	for i := range p.locals {
		if own := &p.locals[i]; own.due {
			own.due = false
			own.hook()
		}
	}
}
