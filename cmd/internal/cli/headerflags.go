package cli

import (
	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cfile"
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/cstruct"
	"github.com/camlscope/camlscope/decode/lang"
)

// headerFlags name the C headers that --ctype and hints take types from.
type headerFlags struct {
	paths   []string
	options cstruct.Options

	files []*cstruct.File // parsed from paths,
	flags int             // when this many flags had been given
	user  lang.CReader    // the runtime that has been handed files
}

func (h *headerFlags) declare(flags *pflag.FlagSet) {
	flags.Var(pathList{&h.paths}, "header", "take C types from the header `FILE` before the target's DWARF (repeatable)")
	PreprocessorFlags(flags, &h.options)
}

// load parses the headers for p, unless no flag has been added since it last did.
func (h *headerFlags) load(p *core.Process) error {
	flags := len(h.paths) + len(h.options.IncludeDirs) + len(h.options.Defines)
	if flags == h.flags {
		return nil
	}
	h.options.ABI = cstruct.ABIOf(p)
	var files []*cstruct.File
	for i, path := range h.paths {
		file, err := cfile.Open(nil, path, h.options)
		if err != nil {
			h.paths = h.paths[:i] // so that a shell's next command can work
			return err
		}
		files = append(files, file)
	}
	h.files, h.flags, h.user = files, flags, nil
	return nil
}

// apply hands the headers to a runtime that can use them.
func (h *headerFlags) apply(p *core.Process, runtime lang.Runtime) error {
	user, ok := runtime.(lang.CReader)
	if !ok {
		return nil
	}
	err := h.load(p)
	if err == nil && user != h.user {
		user.UseHeaders(h.files...)
		h.user = user
	}
	return err
}

// CType returns the C type of that name, from the headers or else the target's DWARF.
func (s *Session) CType(name string) (*cstruct.Type, error) {
	if err := s.types.headers.load(s.proc); err != nil {
		return nil, err
	}
	return cstruct.Find(s.proc, name, s.types.headers.files...)
}

// PreprocessorFlags declares a compiler's -I and -D.
func PreprocessorFlags(flags *pflag.FlagSet, o *cstruct.Options) {
	flags.VarP(pathList{&o.IncludeDirs}, "include-dir", "I", "look for included C headers in `DIR` (repeatable)")
	flags.VarP(pathList{&o.Defines}, "define", "D", "define the C macro `NAME[=VALUE]` (repeatable)")
}
