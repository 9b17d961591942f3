package command

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/pflag"
)

// demoFiles are a snapshot of testdata/demo and its .cmi files, made by scripts/make-snapshots.
//
//go:embed demo
var demoFiles embed.FS

const demoSnapshot = "shop.zst"

// A stop is one command of the tour.
type stop struct{ why, command, args string }

var tour = []stop{
	{"This is a snapshot of a small OCaml 5 web shop. Its executable was stripped.", "info", ""},
	{"Where is every thread, and every parked fiber?", "stack", ""},
	{"Values print as in the toplevel, using the types in the build's .cmi files.", "print", "Server.sessions"},
	{"Memory itself holds no types. This is all there is of the first session:", "print", "'Server.sessions.(0)' --raw"},
	{"And this is one string, word by word.", "explain", "Server.banner"},
	{"The shop keeps growing. Who holds the memory?", "top", "--limit 5"},
	{"It also crashes now and then. Did C code break the collector's rules?", "verify", ""},
}

func demoCommand() *Command {
	return &Command{
		Name:    "demo",
		Summary: "Take a short tour of a built-in snapshot",
		Help: `Run the main commands on a built-in snapshot of a small OCaml 5 program, which
has a leak and a faulty C stub. It needs no OCaml installed.`,
		Examples:   []string{"demo", "demo --save shop"},
		Standalone: true, NoReport: true,
		Flags: func(flags *pflag.FlagSet) Action {
			save := flags.String("save", "", "instead of the tour, put its files in a new folder `DIR`")
			return func(ctx context.Context, s *Session, _ []string) (Report, error) {
				if *save == "" {
					return nil, s.demo(ctx)
				}
				if err := saveDemo(*save); err != nil {
					return nil, err
				}
				s.notef("saved; try: cd %s && camlscope shell %s", *save, demoSnapshot)
				return nil, nil
			}
		},
	}
}

func saveDemo(dir string) error {
	files, err := fs.Sub(demoFiles, "demo")
	if err != nil {
		return err
	}
	if err = os.CopyFS(dir, files); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w; name a new folder", err)
	}
	return err
}

func (s *Session) demo(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "camlscope-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := saveDemo(dir); err != nil {
		return err
	}
	s.options.Observer.Note = nil // that the standard library's type files are not here is no news
	shop, err := s.open(ctx, filepath.Join(dir, demoSnapshot))
	if err != nil {
		return err
	}
	defer shop.proc.Close()

	// The whole tour is run before any is shown, so that the folder is gone
	// even if the reader closes the pipe.
	var text bytes.Buffer
	page := newPage(ctx, &text, s.streams.Out)
	for _, stop := range tour {
		page.Printf("%s\n", dim("# "+stop.why))
		page.Printf("%s\n", bold(strings.TrimSpace("$ camlscope "+stop.command+" "+demoSnapshot+" "+stop.args)))
		args, _ := shellquote.Split(stop.args) // the tour's own
		report, err := shop.report(ctx, stop.command, args...)
		if err != nil {
			return err
		}
		report.WriteText(page)
		page.Printf("\n")
	}
	page.Printf("%s\n", dim("# To go on by yourself: camlscope demo --save shop && cd shop && camlscope web "+demoSnapshot))
	if err := errors.Join(page.flush(), os.RemoveAll(dir)); err != nil {
		return err
	}
	_, err = text.WriteTo(s.streams.Out)
	return err
}
