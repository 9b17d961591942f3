package command

import (
	"fmt"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/cstruct"
	"github.com/camlscope/camlscope/decode/value"
)

// headerFlags name the C headers that --ctype and hints take types from.
type headerFlags struct {
	paths   []string
	options cstruct.Options

	files []*cstruct.File // parsed from paths,
	flags int             // when this many flags had been given
	user  cRuntime        // the runtime that has been handed files
}

// A cRuntime has values that lead into C structs, and are held by them.
type cRuntime interface {
	Process() *core.Process
	UseHeaders(headers ...*cstruct.File)
	CValue(expr string, t *cstruct.Type, o value.Options) (value.Value, error)
}

func (h *headerFlags) declare(flags *pflag.FlagSet) {
	flags.Var(pathList{&h.paths}, "header", "take C types from the header `FILE` before the target's DWARF (repeatable)")
	preprocessorFlags(flags, &h.options)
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
		file, err := openTypes(nil, path, h.options)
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
func (h *headerFlags) apply(runtime Runtime) error {
	user, ok := runtime.(cRuntime)
	if !ok {
		return nil
	}
	err := h.load(user.Process())
	if err == nil && user != h.user {
		user.UseHeaders(h.files...)
		h.user = user
	}
	return err
}

// cTypeFlags are the flags with which print reads memory through a C type.
type cTypeFlags struct{ name string }

func (c *cTypeFlags) declare(flags *pflag.FlagSet) {
	flags.StringVar(&c.name, "ctype", "", "read the memory at EXPR as this C `TYPE`, such as 'struct conn'")
}

// read returns the memory at expr as the C type that the flags name. It reports
// false if they name none.
func (c *cTypeFlags) read(s *Session, expr string) (value.Value, bool, error) {
	if c.name == "" {
		return value.Value{}, false, nil
	}
	if err := s.types.headers.load(s.proc); err != nil {
		return value.Value{}, true, err
	}
	t, err := cstruct.Find(s.proc, c.name, s.types.headers.files...)
	if err != nil {
		return value.Value{}, true, err
	}
	runtime, err := runtimeAs[cRuntime](s, "--ctype")
	if _, able := s.runtime.(cRuntime); !able { // a C struct can be read in any process
		addr, err := plainAddress(s.proc, expr)
		return t.Read(s.proc, addr, nil), true, err
	}
	if err != nil {
		return value.Value{}, true, err
	}
	v, err := runtime.CValue(expr, t, s.valueOptions())
	return v, true, err
}

// plainAddress evaluates a number or a symbol.
func plainAddress(p *core.Process, expr string) (core.Addr, error) {
	if n, err := strconv.ParseUint(expr, 0, 64); err == nil {
		return core.Addr(n), nil
	}
	if symbol, ok := p.Lookup(expr); ok {
		return symbol.Addr, nil
	}
	return 0, fmt.Errorf("%s is neither an address nor a symbol", expr)
}
