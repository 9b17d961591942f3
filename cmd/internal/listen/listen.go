// Package listen runs the HTTP servers of commands.
package listen

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
)

// A Server is what a command serves, and what it says about that.
type Server struct {
	Address string
	Path    string // is added to the address that is printed
	Hint    string // is said once it listens
	Warning string // is said if it listens beyond loopback
	// AnyHost answers, beyond loopback, to names that are not this machine's, as a service's is.
	AnyHost bool
}

// Flag declares --listen.
func (srv *Server) Flag(flags *pflag.FlagSet, initial string) {
	flags.StringVar(&srv.Address, "listen", initial, "serve on this `HOST:PORT`; port 0 takes a free one")
}

// Check returns a usage error for an address that is not HOST:PORT.
func (srv *Server) Check() error {
	if _, _, err := net.SplitHostPort(srv.Address); err != nil {
		return cli.Usagef("--listen wants HOST:PORT, such as 127.0.0.1:8080: %w", err)
	}
	return nil
}

// Run prints the server's URL and serves until ctx is done. It returns once every
// handler has, so they may use what the caller closes afterwards.
func (srv *Server) Run(ctx context.Context, s *cli.Session, handler http.Handler) error {
	listener, err := net.Listen("tcp", srv.Address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	host, _, _ := net.SplitHostPort(srv.Address) // Listen has parsed it
	bound := listener.Addr().(*net.TCPAddr).AddrPort()
	hosts, shown := []string{host}, bound.String()
	if !bound.Addr().IsLoopback() {
		s.Say("warning: listening beyond loopback. " + srv.Warning)
		machine, _ := os.Hostname() // without a name, its addresses still work
		hosts = append(hosts, machine)
	}
	if bound.Addr().IsLoopback() || !srv.AnyHost {
		handler = guard(handler, hosts)
	}
	if bound.Addr().IsUnspecified() {
		shown = fmt.Sprintf("127.0.0.1:%d", bound.Port())
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, BaseContext: func(net.Listener) context.Context { return ctx }}
	if _, err := fmt.Fprintf(s.Streams.Out, "http://%s%s\n", shown, srv.Path); err != nil {
		return errors.Join(err, listener.Close())
	}
	s.Say(srv.Hint)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	return errors.Join(err, server.Shutdown(context.Background()))
}
