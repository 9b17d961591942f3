// Package dump is the command that saves a snapshot.
package dump

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// Command is the dump command.
var Command = &cli.Command{
	Name:    "dump",
	Args:    "TARGET",
	Summary: "Save a snapshot that needs no other file",
	Help: `Save a process, or a core, as a snapshot: an ELF core that also carries the
executable's symbols and code, so that it opens on any machine. Memory that was
never touched is left out. A live process stops only while its memory is copied.

A snapshot holds all that the process held, passwords and keys included, so only
you can read the file.`,
	Examples: []string{
		"dump 4242 -o before.core",
		"dump core --exe ./server.exe -o crash.core.zst",
	},
	Needs: cli.SettledHeap,
	Flags: dumpFlags,
}

func dumpFlags(flags *pflag.FlagSet) cli.Action {
	output := flags.StringP("output", "o", "", "write to `FILE`; a name that ends in .zst compresses it")
	return func(ctx context.Context, s *cli.Session, _ []string) (render.Report, error) {
		if *output == "" {
			return nil, cli.Usagef("missing -o FILE")
		}
		return Save(ctx, s, *output)
	}
}

// Save snapshots the session's target, whatever its language.
func Save(ctx context.Context, s *cli.Session, path string) (render.Report, error) {
	if err := s.Process().Release(ctx); err != nil {
		return nil, err
	}
	target, err := cli.As[lang.Dumper](s, "dump")
	if err != nil {
		if s.Runtime() == nil && !s.Process().Live() && !errors.Is(err, decode.ErrNoRuntime) {
			return nil, err // such as a wrong executable, which the snapshot would keep for ever
		}
		target = s.Process()
	}
	if err := target.Dump(ctx, path); err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, err // a report could end up in the same pipe as the snapshot
	}
	return dumpReport{File: path, Bytes: info.Size(), PID: s.Process().PID()}, nil
}

type dumpReport struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
	PID   int    `json:"pid"`
}

func (r dumpReport) WriteText(p *render.Page) {
	p.Printf("Saved process %d in %s (%s).\n", r.PID, r.File, value.Bytes(r.Bytes))
}
