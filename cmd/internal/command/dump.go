package command

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/value"
)

func dumpCommand() *Command {
	return &Command{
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
		Flags: dumpFlags,
	}
}

// A dumper writes snapshots: a process, or a runtime that has more to add.
type dumper interface {
	Dump(ctx context.Context, path string) error
}

func dumpFlags(flags *pflag.FlagSet) Action {
	output := flags.StringP("output", "o", "", "write to `FILE`; a name that ends in .zst compresses it")
	return func(ctx context.Context, s *Session, _ []string) (Report, error) {
		if *output == "" {
			return nil, usagef("missing -o FILE")
		}
		return s.dump(ctx, *output)
	}
}

// dump snapshots the session's target, whatever its language.
func (s *Session) dump(ctx context.Context, path string) (Report, error) {
	if err := s.proc.Release(ctx); err != nil {
		return nil, err
	}
	target, err := runtimeAs[dumper](s, "dump")
	if err != nil {
		if s.runtime == nil && !s.proc.Live() && !errors.Is(err, decode.ErrNoRuntime) {
			return nil, err // such as a wrong executable, which the snapshot would keep for ever
		}
		target = s.proc
	}
	if err := target.Dump(ctx, path); err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, err // a report could end up in the same pipe as the snapshot
	}
	return dumpReport{File: path, Bytes: info.Size(), PID: s.proc.PID()}, nil
}

type dumpReport struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
	PID   int    `json:"pid"`
}

func (r dumpReport) WriteText(p *Page) {
	p.Printf("Saved process %d in %s (%s).\n", r.PID, r.File, value.Bytes(r.Bytes))
}

// unpackFlags declares the flags that bound the unpacking of a compressed core.
func unpackFlags(flags *pflag.FlagSet, o *core.Options) {
	o.MaxUnpacked = core.DefaultMaxUnpacked
	flags.Var((*sizeFlag)(&o.MaxUnpacked), "max-unpacked", "refuse a compressed core that unpacks to more than `SIZE`")
}
