package command

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/decode/cstruct"
)

func layoutCommand() *Command {
	return &Command{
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
}

func layoutFlags(flags *pflag.FlagSet) Action {
	abi := flags.String("abi", "", "lay out for this `ABI`: x86_64, i386, aarch64, arm, metal, std140 or std430\n"+
		"(default: from FILE's name or contents, else this machine's)")
	reorder := flags.Bool("reorder", false, "print each struct in the order that makes it smallest")
	var options cstruct.Options
	preprocessorFlags(flags, &options)
	var read readFlags
	read.declare(flags)
	return func(ctx context.Context, s *Session, args []string) (Report, error) {
		if err := read.check(flags, len(args) > 1); err != nil {
			return nil, err
		}
		if *abi != "" {
			var err error
			if options.ABI, err = cstruct.ParseABI(*abi); err != nil {
				return nil, usageError{err}
			}
		}
		options.ForRecords = read.path != ""
		file, err := openTypes(s.streams.In, args[0], options)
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

// preprocessorFlags declares a compiler's -I and -D.
func preprocessorFlags(flags *pflag.FlagSet, o *cstruct.Options) {
	flags.VarP(pathList{&o.IncludeDirs}, "include-dir", "I", "look for included C headers in `DIR` (repeatable)")
	flags.VarP(pathList{&o.Defines}, "define", "D", "define the C macro `NAME[=VALUE]` (repeatable)")
}

// openInput opens a file, or stdin for "-" unless that is nil.
func openInput(stdin io.Reader, path string) (r io.ReadCloser, name string, err error) {
	if path == "-" && stdin != nil {
		return io.NopCloser(stdin), "<stdin>", nil
	}
	r, err = os.Open(path)
	return r, path, err
}

// openTypes reads declarations or DWARF, going by the file's first bytes.
func openTypes(stdin io.Reader, path string, o cstruct.Options) (*cstruct.File, error) {
	in, name, err := openInput(stdin, path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	buffered := bufio.NewReader(in)
	if magic, _ := buffered.Peek(len(elf.ELFMAG)); string(magic) == elf.ELFMAG {
		if at, ok := in.(io.ReaderAt); ok {
			return debugTypes(name, at, o.ABI)
		}
		return nil, errors.New("an ELF file cannot be read from standard input; give its name")
	}
	src, err := io.ReadAll(io.LimitReader(buffered, cstruct.MaxSourceSize+1))
	if err != nil {
		return nil, err
	}
	o.ABI = cmp.Or(o.ABI, defaultABI(name, src))
	return cstruct.Parse(name, src, o)
}

func defaultABI(name string, src []byte) cstruct.ABI {
	switch extension := strings.ToLower(filepath.Ext(name)); {
	case extension == ".metal", bytes.Contains(src, []byte("<metal_stdlib>")):
		return cstruct.Metal
	case slices.Contains([]string{".glsl", ".vert", ".frag", ".comp", ".geom", ".tesc", ".tese"}, extension),
		regexp.MustCompile(`(?m)^\x{feff}?\s*#\s*version\s+\d`).Match(src):
		return cstruct.Std140
	case runtime.GOARCH == "arm64":
		return cstruct.ARM64
	}
	return cstruct.AMD64
}

func debugTypes(name string, r io.ReaderAt, wanted cstruct.ABI) (*cstruct.File, error) {
	f, err := elf.NewFile(r)
	if err != nil {
		return nil, fmt.Errorf("%s is a damaged ELF file: %w", name, err)
	}
	abi, known := map[elf.Machine]cstruct.ABI{
		elf.EM_X86_64: cstruct.AMD64, elf.EM_386: cstruct.I386, elf.EM_AARCH64: cstruct.ARM64, elf.EM_ARM: cstruct.ARM,
	}[f.Machine]
	switch {
	case !known || f.Data != elf.ELFDATA2LSB || (f.Class == elf.ELFCLASS64) != (abi == cstruct.AMD64 || abi == cstruct.ARM64):
		return nil, fmt.Errorf("%s was compiled for an ABI that is not supported (%v, %v, %v)", name, f.Machine, f.Class, f.Data)
	case wanted != "" && wanted != abi:
		return nil, fmt.Errorf("%s was compiled for %s; for %s, give the header instead", name, abi, wanted)
	case f.Section(".debug_info") == nil && f.Section(".zdebug_info") == nil:
		return nil, fmt.Errorf("%s has no DWARF; compile it with -g, or give its debug file or the header instead", name)
	}
	d, err := f.DWARF()
	if err != nil {
		return nil, fmt.Errorf("%s has damaged DWARF: %w", name, err)
	}
	return cstruct.FromDWARF(d, abi)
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
