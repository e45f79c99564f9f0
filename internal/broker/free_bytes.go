package broker

// FreeBytes returns how much more the data directory's disk can take.
func (b *Broker) FreeBytes() (int64, error) { return b.options.FS.FreeBytes(b.options.Dir) }
