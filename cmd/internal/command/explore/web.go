package explore

import (
	"bytes"
	"context"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/command/memory"
	"github.com/camlscope/camlscope/cmd/internal/listen"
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
			server := listen.Server{
				Path: "/", Hint: "Open that address in a browser. Ctrl-C stops the explorer.",
				Warning: "The target's memory holds its secrets, and whoever can reach this port can read them.",
			}
			server.Flag(flags, "127.0.0.1:0")
			return func(ctx context.Context, s *cli.Session, _ []string) (render.Report, error) {
				if err := server.Check(); err != nil {
					return nil, err
				}
				if err := s.KeepTarget(ctx); err != nil {
					return nil, err
				}
				return nil, server.Run(ctx, s, web.Handler(ctx, explored{s}))
			}
		},
	}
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
