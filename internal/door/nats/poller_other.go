//go:build !unix

package nats

type poller struct{ input *input }

func (p *poller) attach(in *input) { p.input = in }

func (p *poller) read() (int, error) { return p.input.readPortably() }
