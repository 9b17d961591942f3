package explore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/command/memory"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/cmd/internal/web"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/value"
)

// Web returns the web command.
func Web() *cli.Command {
	return &cli.Command{
		Name:    "web",
		Args:    "TARGET",
		Summary: "Explore a target in the browser",
		Help: `Serve an explorer, and print its address: why the process stopped, a flame graph
of retained memory, histograms, values, stacks and search. Ctrl-C stops it.

It has no login, and memory holds secrets: whoever can reach the port can read
them. To look at another machine, keep it on loopback and forward the port with
ssh -L. A live process is paused once, while its memory is copied.`,
		Examples:   []string{"web core", "web 4242 --listen 127.0.0.1:8080"},
		Needs:      cli.SettledHeap,
		Standalone: true, NoReport: true,
		Flags: func(flags *pflag.FlagSet) cli.Action {
			listen := flags.String("listen", "127.0.0.1:0", "serve on this `HOST:PORT`; port 0 takes a free one")
			return func(ctx context.Context, s *cli.Session, _ []string) (render.Report, error) {
				return nil, serve(ctx, s, *listen)
			}
		},
	}
}

func serve(ctx context.Context, s *cli.Session, address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return cli.Usagef("--listen wants HOST:PORT, such as 127.0.0.1:8080: %w", err)
	}
	if err := s.KeepTarget(ctx); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	bound := listener.Addr().(*net.TCPAddr).AddrPort()
	hosts, shown := []string{host}, bound.String()
	if !bound.Addr().IsLoopback() {
		s.Say("warning: listening beyond loopback. The target's memory holds its secrets, and whoever can reach this port can read them.")
		machine, _ := os.Hostname() // without a name, its addresses still work
		hosts = append(hosts, machine)
	}
	if bound.Addr().IsUnspecified() {
		shown = fmt.Sprintf("127.0.0.1:%d", bound.Port())
	}
	server := &http.Server{Handler: web.Handler(ctx, explored{s}, hosts...), ReadHeaderTimeout: time.Minute}
	if _, err := fmt.Fprintf(s.Streams.Out, "http://%s/\n", shown); err != nil {
		return errors.Join(err, listener.Close())
	}
	s.Say("Open that address in a browser. Ctrl-C stops the explorer.")
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	// Handlers read the target's memory, so they must end before it is closed.
	return errors.Join(err, server.Shutdown(context.Background()))
}

// explored is a session as the explorer sees it.
type explored struct{ *cli.Session }

func (e explored) JSON(ctx context.Context, command string, args ...string) ([]byte, error) {
	report, err := e.Report(ctx, command, args...)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = render.NewPage(ctx, &out, &out).JSON(report, e.Partial())
	return out.Bytes(), err
}

func (e explored) Value(expr string, raw bool) (value.Value, error) {
	return e.Runtime().Value(expr, value.Options{Raw: raw})
}

func (e explored) Tree(ctx context.Context) (*heap.Tree, error) {
	_, tree, err := memory.Dominators(ctx, e.Session, "the flame graph")
	return tree, err
}
