package inspect

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/ocaml/internal/argflow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/stack"
)

// A function is what has been worked out about one function of native OCaml.
type function struct {
	core.Symbol
	lines     []stack.Frame
	start     core.Addr  // 0 until it is needed
	signature *signature // nil until it is needed
}

// isTopLevel reports whether fn is a unit's top level. Other names end in a number.
func (fn *function) isTopLevel() bool { return strings.HasSuffix(fn.Name, "entry") }

// Source implements [debuginfo.Program].
func (p *Program) Source(pc core.Addr) stack.Frame {
	loc := p.Runtime.Source(pc)
	f := stack.Frame{PC: pc, Function: loc.Name(), File: loc.File, Line: loc.Line}
	switch p.Runtime.CodeKind(pc) {
	case code.C:
		f.Lang = stack.C
	case code.OCaml:
		f.Lang, f.Function = stack.OCaml, p.unwrapped(pc, f.Function)
		own := slices.DeleteFunc(slices.Clone(p.Lines(pc)), func(l stack.Frame) bool { return l.Inlined })
		if i := slices.IndexFunc(own, func(l stack.Frame) bool { return l.PC > pc }); len(own) > 0 {
			if i < 0 {
				i = len(own)
			}
			f.File, f.Line = own[max(i-1, 0)].File, own[max(i-1, 0)].Line
		}
	default:
	}
	return f
}

// Lines implements [debuginfo.Program].
func (p *Program) Lines(pc core.Addr) []stack.Frame {
	if fn := p.functionAt(pc); fn != nil {
		return fn.lines
	}
	return nil
}

func (p *Program) functionAt(pc core.Addr) *function {
	s, ok := p.Process.SymbolAt(pc)
	if !ok || s.Kind != core.Func {
		return nil
	}
	if p.functions[s.Addr] == nil {
		fn := &function{Symbol: s, lines: p.dwarfLines(s)}
		if fn.lines == nil {
			fn.lines = p.callLines(s)
		}
		p.functions[s.Addr] = fn
	}
	return p.functions[s.Addr]
}

func (p *Program) dwarfLines(s core.Symbol) (lines []stack.Frame) {
	rows := p.Runtime.Unwinder().Lines(s.Addr, s.Addr+core.Addr(s.Size))
	isOCaml, first := p.Runtime.CodeKind(s.Addr) == code.OCaml, 0
	if len(rows) > 0 && rows[0].PC == s.Addr {
		first = rows[0].Line
	}
	home := ""
	if isOCaml {
		home = p.Runtime.Source(s.Addr).File
	}
	for i, row := range rows {
		home = cmp.Or(home, row.File)
		// The rows do not say what was inlined, but that is defined elsewhere or earlier.
		inlined := path.Base(row.File) != path.Base(home) || row.Line < first
		if row.Line > 0 && (i == 0 || row.PC != s.Addr) {
			lines = append(lines, stack.Frame{PC: row.PC, File: row.File, Line: row.Line, Inlined: inlined})
		}
	}
	return lines
}

// callLines returns the call instructions of a function, whose lines the frame tables have.
func (p *Program) callLines(s core.Symbol) (lines []stack.Frame) {
	calls := p.Runtime.Calls(s.Addr+1, s.Addr+core.Addr(s.Size)+1)
	if len(calls) == 0 || p.Process.Arch() != core.AMD64 {
		return nil
	}
	starts := map[core.Addr]core.Addr{} // by return address
	for pc, inst := range argflow.Instructions(s.Addr, p.code(s)) {
		if inst.Op == x86asm.CALL && !p.Runtime.IsSlowPath(argflow.Target(pc, inst)) {
			starts[pc.Add(int64(inst.Len))] = pc
		}
	}
	for _, call := range calls {
		if pc, ok := starts[call.Return]; ok {
			for i, loc := range call.Locations {
				lines = append(lines, stack.Frame{PC: pc, File: loc.File, Line: loc.Line, Inlined: i < len(call.Locations)-1})
			}
		}
	}
	return lines
}

// code returns a function's instructions from its file, where no breakpoint has changed them.
func (p *Program) code(s core.Symbol) []byte {
	text, start, ok := s.Module.Section(".text")
	if offset := uint64(s.Addr - start); ok && offset <= uint64(len(text)) && s.Size <= uint64(len(text))-offset {
		return text[offset : offset+s.Size]
	}
	code, _ := p.Process.Bytes(s.Addr, int(s.Size)) // without code, nothing is claimed about it
	return code
}

// Functions implements [debuginfo.Program].
func (p *Program) Functions() []stack.Frame {
	if p.listed != nil {
		return p.listed
	}
	all := p.Runtime.Functions()
	for i, fn := range all {
		if i > 0 && p.wraps(fn, all[i-1]) || i+1 < len(all) && p.wraps(fn, all[i+1]) {
			continue
		}
		if i > 0 && p.wraps(all[i-1], fn) || i+1 < len(all) && p.wraps(all[i+1], fn) {
			fn.Name = strings.TrimSuffix(fn.Name, innerSuffix)
		}
		p.listed = append(p.listed, stack.Frame{Lang: stack.OCaml, Function: fn.Name, PC: fn.Symbol.Addr})
	}
	return p.listed
}

// Start implements [debuginfo.Program].
func (p *Program) Start(pc core.Addr) core.Addr {
	fn := p.functionAt(pc)
	if fn == nil || p.Runtime.CodeKind(pc) != code.OCaml {
		return 0
	}
	if fn.start == 0 && p.Process.Arch() == core.AMD64 {
		fn.start = argflow.Analyse(p.machineCode(fn, nil)).Reentry
	}
	fn.start = cmp.Or(fn.start, fn.Addr)
	return fn.start
}

// Suggest implements [debuginfo.Program].
func (p *Program) Suggest(name string) string {
	var tails []string // as long as name
	for _, f := range p.Functions() {
		parts := strings.Split(f.Function, ".")
		tails = append(tails, strings.Join(parts[max(len(parts)-1-strings.Count(name, "."), 0):], "."))
	}
	slices.Sort(tails)
	return query.Suggest(name, slices.Values(slices.Compact(tails)))
}

// unwrapped returns the name that the user gave to the function at pc.
func (p *Program) unwrapped(pc core.Addr, name string) string {
	if plain, isInner := strings.CutSuffix(name, innerSuffix); isInner {
		fn := p.functionAt(pc)
		if fn != nil && slices.ContainsFunc(p.Functions(), func(f stack.Frame) bool { return f.PC == fn.Addr && f.Function == plain }) {
			return plain
		}
	}
	return name
}

// innerSuffix ends the name of a function whose default arguments a wrapper has filled in.
const innerSuffix = "_inner"

// wraps reports whether outer only fills in default arguments for inner.
func (p *Program) wraps(outer, inner code.Function) bool {
	if !strings.Contains(inner.Symbol.Name, innerSuffix) {
		return false
	}
	outerName, _ := repr.Demangle(outer.Symbol.Name)
	innerName, _ := repr.Demangle(inner.Symbol.Name)
	// A user may have chosen these two names too, but not for one definition.
	return innerName == outerName+innerSuffix &&
		(!strings.HasSuffix(inner.Name, innerSuffix) || p.Source(outer.Symbol.Addr).Line == p.Source(inner.Symbol.Addr).Line)
}
