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
}

func (h *headerFlags) declare(flags *pflag.FlagSet) {
	flags.StringArrayVar(&h.paths, "header", nil, "take C types from this header `FILE` before the target's DWARF (repeatable)")
	preprocessorFlags(flags, &h.options)
}

// load parses the headers for the session's target.
func (h *headerFlags) load(s *Session) ([]*cstruct.File, error) {
	h.options.ABI = cstruct.ABIOf(s.proc)
	files := make([]*cstruct.File, len(h.paths))
	for i, path := range h.paths {
		var err error
		if files[i], err = openTypes(s, path, h.options); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// A cReader is a runtime whose values can lead into C structs, and be held by them.
type cReader interface {
	UseHeaders(headers ...*cstruct.File)
	CValue(expr string, t *cstruct.Type, o value.Options) (value.Value, error)
}

// cTypeFlags are the flags with which print reads memory through a C type.
type cTypeFlags struct {
	name    string
	headers headerFlags
}

func (c *cTypeFlags) declare(flags *pflag.FlagSet) {
	flags.StringVar(&c.name, "ctype", "", "read the memory at EXPR as this C `TYPE`, such as 'struct conn'")
	c.headers.declare(flags)
}

// read returns the memory at expr as the C type that the flags name. It reports
// false if they name none.
func (c *cTypeFlags) read(s *Session, expr string) (value.Value, bool, error) {
	headers, err := c.headers.load(s)
	if err != nil {
		return value.Value{}, false, err
	}
	runtime, runtimeErr := runtimeAs[cReader](s, "--ctype")
	if runtimeErr == nil {
		runtime.UseHeaders(headers...)
	}
	if c.name == "" {
		return value.Value{}, false, nil
	}
	t, err := cstruct.Find(s.proc, c.name, headers...)
	if err != nil {
		return value.Value{}, true, err
	}
	if runtimeErr == nil {
		v, err := runtime.CValue(expr, t, s.valueOptions())
		return v, true, err
	}
	// A C struct can be read in any process.
	addr, err := plainAddress(s.proc, expr)
	return t.Read(s.proc, addr, nil), true, err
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
