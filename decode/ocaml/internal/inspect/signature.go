package inspect

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/argflow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/stack"
)

// A signature is what a function takes and returns.
type signature struct {
	arity  int             // of its static closure: negative if tupled, 0 if it has none
	least  int             // how many arguments its code shows that it has
	places []argflow.Place // where the arguments arrive
	flow   *argflow.Flow   // nil except on amd64

	source cmi.Function // empty without a .cmt file
}

func (p *Program) signatureOf(fn *function) *signature {
	if fn.signature != nil {
		return fn.signature
	}
	s := &signature{}
	if fn.signature = s; fn.isTopLevel() {
		return s
	}
	s.arity, s.least, s.source = p.staticArity(fn), 1, p.sourceOf(fn)
	// With no static closure it may take more than is known, and its own closure after them.
	const likelyMost = 16
	s.places = p.Runtime.ArgumentPlaces(cmp.Or(max(s.arity, -s.arity), max(likelyMost, len(s.source.Params))) + 1)
	if p.Process.Arch() == core.AMD64 {
		s.flow = argflow.Analyse(p.machineCode(fn, s.places))
		s.least = max(s.least, s.flow.Used)
	}
	return s
}

// sourceOf finds fn in its unit's .cmt file. It returns nothing rather than a guess.
func (p *Program) sourceOf(fn *function) cmi.Function {
	demangled, _ := repr.Demangle(fn.Name)
	unit := strings.TrimSuffix(regexp.MustCompile(`^(\p{Lu}[^.]*\.)+`).FindString(demangled), ".")
	name, line := strings.TrimPrefix(demangled, unit+"."), p.Source(fn.Addr).Line
	exact := len(fn.lines) > 0 && fn.lines[0].PC == fn.Addr
	if name == "fun" && !exact || p.hasTwin(fn, line) {
		return cmi.Function{}
	}
	if source, ok := p.Scope().Function(unit, name, line); ok {
		return source
	}
	wrapper, isInner := strings.CutSuffix(name, innerSuffix)
	if !isInner {
		return cmi.Function{}
	}
	source, _ := p.Scope().Function(unit, wrapper, line)
	for i, param := range source.Params {
		if param.HasDefault && param.Type != nil && len(param.Type.Args) == 1 {
			source.Params[i].Type = param.Type.Args[0] // no longer an option
		}
	}
	return source
}

// hasTwin reports whether another function has the name and line of fn, or just its name if the line is 0.
func (p *Program) hasTwin(fn *function, line int) bool {
	stem := strings.TrimRight(fn.Name, "0123456789")
	for s := range fn.Module.Symbols() {
		if s.Kind != core.Func || s.Addr == fn.Addr || strings.TrimRight(s.Name, "0123456789") != stem {
			continue
		}
		if line == 0 || p.Source(s.Addr).Line == line {
			return true
		}
	}
	return false
}

// machineCode describes fn for analysis.
func (p *Program) machineCode(fn *function, args []argflow.Place) argflow.Function {
	return argflow.Function{
		Entry: fn.Addr, Code: p.code(fn.Symbol), Args: args, Call: p.Runtime.Callee,
		// A call has a place in the source; the jump that closes a loop has none.
		IsTailCall: func(pc core.Addr) bool {
			return slices.ContainsFunc(fn.lines, func(l stack.Frame) bool { return l.PC == pc })
		},
		Int32: func(a core.Addr) (int32, bool) {
			n, err := p.Process.Uint32(a)
			return int32(n), err == nil
		},
	}
}

// staticArity looks for the closure that the compiler lays out for a function that captures nothing.
func (p *Program) staticArity(fn *function) int {
	section, start, _ := fn.Module.Section(".data")
	data, _ := p.Process.Bytes(start, len(section)) // as relocated
	pointer := binary.LittleEndian.AppendUint64(nil, uint64(fn.Addr))
	for at := 0; ; at++ {
		i := bytes.Index(data[at:], pointer)
		if i < 0 {
			return 0
		}
		at += i
		for _, field := range []int{0, 2} { // field 0 has the code of a unary function, and else a stub
			if c, ok := p.closureOf(fn, start.Add(int64(at-field*repr.WordSize))); ok {
				return c.Arity
			}
		}
	}
}

// params returns what the source says of each argument, if it agrees with the
// arity of the compiled function. That is 0 if it is unknown.
func (s *signature) params(arity int) []cmi.Variable {
	params := s.source.Params
	switch {
	case len(params) == 1 && len(params[0].Parts) > 0 && (arity == -len(params[0].Parts) || arity == 0):
		return params[0].Parts
	case arity == 0 && len(params) > 0:
		return params
	case arity == 0:
		return make([]cmi.Variable, s.least)
	case arity > 0 && len(params) >= arity: // the rest are those of a closure that it returns
		return params[:arity]
	}
	return make([]cmi.Variable, max(arity, -arity))
}

// result returns the type of what the compiled function returns, or nil.
func (s *signature) result() *types.Type {
	if s.arity > 0 && s.arity != len(s.source.Params) {
		return nil
	}
	return s.source.Result
}
