package inspect

import (
	"fmt"
	"strconv"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// readC returns the memory at expr as the C type of that name.
func readC(s *cli.Session, expr, name string) (value.Value, error) {
	t, err := s.CType(name)
	if err != nil {
		return value.Value{}, err
	}
	runtime, err := cli.As[lang.CReader](s, "--ctype")
	if err == nil {
		return runtime.CValue(expr, t, s.ValueOptions())
	}
	if _, able := s.Runtime().(lang.CReader); able {
		return value.Value{}, err
	}
	// A C struct can be read in any process.
	addr, err := plainAddress(s.Process(), expr)
	return t.Read(s.Process(), addr, nil), err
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
