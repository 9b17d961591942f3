// Package explore holds the commands that keep a target open: the tour, the shell and the explorer.
package explore

import (
	"bytes"
	"context"
	_ "embed"
	"io"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/outfile"
)

// demoSnapshot is a snapshot of testdata/demo, made by scripts/make-snapshots.
//
//go:embed demo/server.zst
var demoSnapshot []byte

const demoName = "server.zst"

// state is the state of the demo's server, which is local to its main.
const state = "callback (main.ml:33) › ctx"

var tour = []struct{ why, command, args string }{
	{"This is a snapshot of a small web shop on Lwt. Its executable was stripped.", "info", ""},
	{"The shop keeps growing, and has no global variable. Who holds the memory?", "top", ""},
	{"Such a path is an expression. Values print as in the toplevel, by the types in the build's .cmt files.", "print", "'" + state + ".sessions'"},
	{"Memory itself holds no types. This is all there is of the first session:", "print", "'" + state + ".sessions.[0]' --raw"},
	{"And this is one string, word by word.", "explain", "'" + state + ".sessions.[0].user'"},
	{"What is the server waiting for?", "tasks", ""},
	{"It also crashes now and then. Did C code break the collector's rules?", "verify", ""},
}

// Demo is the demo command.
var Demo = &cli.Command{
	Name:    "demo",
	Summary: "Take a short tour of a built-in snapshot",
	Help: `Run the main commands on a built-in snapshot of a small Lwt server, which
has a leak and a faulty C stub. It needs no OCaml installed.`,
	Examples:   []string{"demo", "demo --save " + demoName},
	Standalone: true, NoReport: true,
	Flags: func(flags *pflag.FlagSet) cli.Action {
		save := flags.String("save", "", "instead of the tour, write its snapshot to `FILE`")
		return func(ctx context.Context, s *cli.Session, _ []string) (render.Report, error) {
			if *save == "" {
				return nil, demo(ctx, s)
			}
			return nil, saveDemo(s, *save)
		}
	},
}

func saveDemo(s *cli.Session, path string) error {
	err := outfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(demoSnapshot)
		return err
	})
	if err == nil {
		s.Notef("saved; try: camlscope shell %s", path)
	}
	return err
}

func demo(ctx context.Context, s *cli.Session) error {
	shop, err := core.OpenReader(ctx, bytes.NewReader(demoSnapshot), core.Options{})
	if err != nil {
		return err
	}
	defer shop.Close()
	s.Use(shop, nil)

	page := render.NewPage(ctx, s.Streams.Out, s.Streams.Out)
	for _, step := range tour {
		page.Printf("%s\n", render.Dim("# "+step.why))
		page.Printf("%s\n", render.Bold(strings.TrimSpace("$ camlscope "+step.command+" "+demoName+" "+step.args)))
		args, _ := shellquote.Split(step.args) // the tour's own
		report, err := s.Report(ctx, step.command, args...)
		if err != nil {
			return err
		}
		report.WriteText(page)
		page.Printf("\n")
	}
	page.Printf("%s\n", render.Dim("# To go on by yourself: camlscope demo --save "+demoName+" && camlscope web "+demoName))
	return page.Flush()
}
