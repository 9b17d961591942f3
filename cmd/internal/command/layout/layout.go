// Package layout is the command that shows how a struct lies in memory.
package layout

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cfile"
	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/cstruct"
)

// Command is the layout command.
var Command = &cli.Command{
	Name:    "layout",
	Args:    "FILE [NAME]",
	Summary: "Show, shrink or read through the layout of a C or shader struct",
	Help: `Show where each field of a struct lies: offsets, sizes, alignments, holes and
cache lines. No compiler is needed.

FILE holds C, Metal or GLSL declarations ("-" is standard input), or is an ELF
file with DWARF. Without NAME, every type that FILE defines is shown. A shader's
loose uniforms are gathered into a struct called Uniforms.

With --read, the records in a binary file are decoded through the type. An array
declared as "char text[len]" or "char text[]" takes its length from the record.`,
	Examples: []string{
		"layout conn.h 'struct conn' -I include -D NDEBUG",
		"layout /usr/include/netinet/ip.h iphdr --abi i386",
		"layout scene.frag --abi std140",
		"layout stubs.o --reorder",
		"layout log.h entry --read log.bin",
	},
	Flags: layoutFlags,
}

func layoutFlags(flags *pflag.FlagSet) cli.Action {
	abi := flags.String("abi", "", "lay out for this `ABI`: x86_64, i386, aarch64, arm, metal, std140 or std430\n"+
		"(default: from FILE's name or contents, else this machine's)")
	reorder := flags.Bool("reorder", false, "print each struct in the order that makes it smallest")
	var options cstruct.Options
	cli.PreprocessorFlags(flags, &options)
	var read readFlags
	read.declare(flags)
	return func(ctx context.Context, s *cli.Session, args []string) (render.Report, error) {
		if err := read.check(flags, len(args) > 1); err != nil {
			return nil, err
		}
		if *abi != "" {
			var err error
			options.ABI, err = cstruct.ParseABI(*abi)
			if err != nil {
				return nil, cli.Usagef("%w", err)
			}
		}
		options.ForRecords = read.path != ""
		file, err := cfile.Open(s.Streams.In, args[0], options)
		if err != nil {
			return nil, err
		}
		types, refused := selectTypes(file, args[1:])
		switch {
		case len(types) == 0:
			return nil, errors.Join(refused...)
		case read.path != "":
			return read.records(ctx, s, types[0])
		}
		return newLayoutReport(ctx, types, refused, *reorder)
	}
}

// selectTypes returns the named type, or all, and why any cannot be laid out.
// If there are no types there is a reason.
func selectTypes(file *cstruct.File, names []string) (types []*cstruct.Type, refused []error) {
	if len(names) > 0 {
		t, err := file.Lookup(names[0])
		if errors.Is(err, cstruct.ErrNoType) {
			err = fmt.Errorf("%w; without NAME, layout lists the file's types", err)
		}
		if err != nil {
			return nil, []error{err}
		}
		return []*cstruct.Type{t}, nil
	}
	seen := map[string]bool{}
	for t, err := range file.Types() {
		if err == nil {
			types = append(types, t)
		} else if !seen[err.Error()] { // one fault spoils every type that holds it
			seen[err.Error()], refused = true, append(refused, err)
		}
	}
	if len(types)+len(refused) == 0 {
		return nil, []error{errors.New("the file defines no types itself; give the NAME of one that it includes, or -D the macro that hides them")}
	}
	return types, refused
}
