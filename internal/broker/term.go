package broker

// LeadingTerm is zero unless this node Leads. It differs each time that the node comes to lead, so it
// tells whether another has led since an earlier look.
func (b *Broker) LeadingTerm() uint64 { return b.shards[homeShard].leadingTerm.Load() }
