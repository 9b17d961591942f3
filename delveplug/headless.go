package delveplug

import (
	"context"
	"errors"
	"net"

	"github.com/camlscope/camlscope/delveplug/internal/server"
)

// Headless says how [Headless.Serve] treats its clients.
type Headless struct {
	// Shared has the server take any number of clients, and outlive them.
	Shared bool
	// Continue lets the program run without waiting for a client.
	Continue bool
}

// Serve is Delve's headless server for the target that c.Server and c.Args name.
// All that is about OCaml happens in the client. When ctx is done or the session
// ends, a process that was started is killed, and one that was attached to runs on.
func (h Headless) Serve(ctx context.Context, listener net.Listener, c Config) error {
	s, err := server.New(c.Server, c.Args, h.Shared)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	if h.Continue {
		s.Resume()
	}
	return s.Serve(ctx, listener)
}
