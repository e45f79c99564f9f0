package router

// Forwarding is what goes with a message to a service of another node.
type Forwarding struct {
	Service string
	// Lane stands for the client that published the message. The server's own
	// publishers share lane 0.
	Lane uint32
	// NoResponders is that client's [Client.NoResponders].
	NoResponders bool
}

type service struct {
	name    string
	handler Handler
}

// tally is how much a client has forwarded over one link.
type tally struct {
	link  *Link
	bytes int
}

// Serve gives h the messages that other nodes forward to a service. They name it,
// since by their subject they would also reach the streams that have captured
// them already.
//
// Each client of another node has a Publisher and a goroutine of its own here, so
// a [Local] works as it does for a client of this one.
func (r *Router) Serve(name string, h Handler) (stop func()) {
	return enlist(r, &r.services, &service{name, h})
}

// Forward sends m to a service of another node, and reports whether there is a
// link to that node. No subscriber sees it. A message that was forwarded to this
// node goes no further.
//
// A client's messages keep their order, whatever their services, and so do those
// of the server's own publishers. They are lost only if the link breaks.
func (p *Publisher) Forward(node, service string, m *Message) (sent bool) {
	l := p.router.linkTo(node)
	if l == nil || p.origin != "" {
		return false
	}
	f := Forwarding{Service: service, Lane: p.lane, NoResponders: p.owner != nil && p.owner.NoResponders}
	if p.lane != 0 {
		p.tally(l).bytes += m.Weight()
	}
	w := p.workspace()
	w.message = *m
	parcel := w.parcelFor(&l.outlet)
	w.pack(parcel, l.carrier.AppendForward(parcel.unlend(), f, &w.message), m)
	w.returnLoans()
	return true
}

// Weight is about how much memory m takes while it waits for a service.
func (m *Message) Weight() int {
	const overheadBytes = 32
	return overheadBytes + len(m.Subject) + len(m.Reply) + len(m.Header) + len(m.Body)
}

// Deputy returns a Publisher for another goroutine, which forwards in p's lane.
func (p *Publisher) Deputy() *Publisher { return &Publisher{router: p.router, lane: p.lane} }

func (p *Publisher) tally(l *Link) *tally {
	for i := range p.forwarded {
		if p.forwarded[i].link == l {
			return &p.forwarded[i]
		}
	}
	p.forwarded = append(p.forwarded, tally{link: l})
	return &p.forwarded[len(p.forwarded)-1]
}

func (p *Publisher) awaitServices() {
	for _, t := range p.forwarded {
		t.link.carrier.AwaitService(p.lane, t.bytes)
	}
	clear(p.forwarded)
	p.forwarded = p.forwarded[:0]
}

// Origin returns the node that forwarded the message that a [Handler] has been
// given, or "" if it was published here.
func (p *Publisher) Origin() string { return p.origin }

// NewLane returns a Publisher for the messages that the other node forwards in one
// lane. It may be called from any goroutine.
func (l *Link) NewLane() *Publisher { return &Publisher{router: l.arrived.router, origin: l.node} }

// Call gives a forwarded message to a service, and reports whether that took it.
func (p *Publisher) Call(service []byte, m *Message) (taken bool) {
	for _, s := range p.router.services.load() {
		if s.name == string(service) {
			return s.handler(p, m)
		}
	}
	return false
}
