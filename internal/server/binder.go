package server

import "example.com/tribus/binder/embedded"

// NewBinder returns a binder for code in this process. Close it before Shutdown.
func (s *Server) NewBinder() *embedded.Binder { return embedded.New(s.broker, s.logger) }
