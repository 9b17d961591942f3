package decode

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/argflow"
	"github.com/camlscope/camlscope/decode/internal/repr"
	"github.com/camlscope/camlscope/decode/internal/rt"
	"github.com/camlscope/camlscope/decode/stack"
)

// debugging is what a Target keeps for a debugger. All of it is about code, so
// it holds from one stop of the process to the next.
type debugging struct {
	functions map[core.Addr]*function // by entry
	listed    []stack.Frame           // the result of Functions
}

// A function is what has been worked out about one function of native OCaml.
type function struct {
	core.Symbol
	lines     []stack.Frame
	signature *signature // nil until it is needed
}

// Later returns the target for p, which is t's process after it has run on. It
// saves reading the program's code and types again. Close t's process only afterwards.
func (t *Target) Later(p *core.Process) (*Target, error) {
	later, err := New(p)
	if err != nil {
		return nil, err
	}
	if later.scope = t.scope; later.scope != nil {
		later.scope.Rebind(later.rt)
	}
	sameModule := func(a, b *core.Module) bool { return a.Path == b.Path && a.Bias == b.Bias }
	if slices.EqualFunc(p.Modules(), t.proc.Modules(), sameModule) { // else it has loaded a plugin
		later.rt.Inherit(t.rt)
		later.debugging = t.debugging
	}
	return later, nil
}

// Source describes the machine instruction at pc. Its Lang is empty for the
// runtime's assembly code, which is neither OCaml nor C.
func (t *Target) Source(pc core.Addr) stack.Frame {
	loc := t.rt.Source(pc)
	f := stack.Frame{PC: pc, Function: loc.Name(), File: loc.File, Line: loc.Line}
	switch t.rt.CodeKind(pc) {
	case rt.CCode:
		f.Lang = stack.C
	case rt.OCamlCode:
		f.Lang = stack.OCaml
		own := slices.DeleteFunc(slices.Clone(t.Lines(pc)), func(l stack.Frame) bool { return l.Inlined })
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

// Lines returns where each stretch of a source line starts in the function
// around pc, in address order. A stripped program knows only the lines of its calls.
func (t *Target) Lines(pc core.Addr) []stack.Frame {
	if fn := t.functionAt(pc); fn != nil {
		return fn.lines
	}
	return nil
}

func (t *Target) functionAt(pc core.Addr) *function {
	s, ok := t.proc.SymbolAt(pc)
	if !ok || s.Kind != core.Func {
		return nil
	}
	if t.functions == nil {
		t.functions = map[core.Addr]*function{}
	}
	if t.functions[s.Addr] == nil {
		fn := &function{Symbol: s, lines: t.dwarfLines(s)}
		if fn.lines == nil {
			fn.lines = t.callLines(s)
		}
		t.functions[s.Addr] = fn
	}
	return t.functions[s.Addr]
}

func (t *Target) dwarfLines(s core.Symbol) (lines []stack.Frame) {
	rows := t.rt.Unwinder().Lines(s.Addr, s.Addr+core.Addr(s.Size))
	isOCaml, first := t.rt.CodeKind(s.Addr) == rt.OCamlCode, 0
	if len(rows) > 0 && rows[0].PC == s.Addr {
		first = rows[0].Line
	}
	home := ""
	if isOCaml {
		home = t.rt.Source(s.Addr).File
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
func (t *Target) callLines(s core.Symbol) (lines []stack.Frame) {
	calls := t.rt.Calls(s.Addr+1, s.Addr+core.Addr(s.Size)+1)
	if len(calls) == 0 || t.proc.Arch() != core.AMD64 {
		return nil
	}
	starts := map[core.Addr]core.Addr{} // by return address
	for pc, inst := range argflow.Instructions(s.Addr, t.code(s)) {
		if inst.Op == x86asm.CALL && !t.rt.IsSlowPath(argflow.Target(pc, inst)) {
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
func (t *Target) code(s core.Symbol) []byte {
	text, start, ok := s.Module.Section(".text")
	if offset := uint64(s.Addr - start); ok && offset <= uint64(len(text)) && s.Size <= uint64(len(text))-offset {
		return text[offset : offset+s.Size]
	}
	code, _ := t.proc.Bytes(s.Addr, int(s.Size)) // without code, nothing is claimed about it
	return code
}

// Functions returns the name and first instruction of each function of native
// OCaml. Where the compiler has split off a function's default arguments, it is
// the start of the part that every call reaches.
func (t *Target) Functions() []stack.Frame {
	if t.listed != nil {
		return t.listed
	}
	all := t.rt.Functions()
	for i, fn := range all {
		if i > 0 && t.wraps(fn, all[i-1]) || i+1 < len(all) && t.wraps(fn, all[i+1]) {
			continue
		}
		if i > 0 && t.wraps(all[i-1], fn) || i+1 < len(all) && t.wraps(all[i+1], fn) {
			fn.Name = strings.TrimSuffix(fn.Name, innerSuffix)
		}
		t.listed = append(t.listed, stack.Frame{Lang: stack.OCaml, Function: fn.Name, PC: fn.Symbol.Addr})
	}
	return t.listed
}

// innerSuffix ends the name of a function whose default arguments a wrapper has filled in.
const innerSuffix = "_inner"

// wraps reports whether outer only fills in default arguments for inner.
func (t *Target) wraps(outer, inner rt.Function) bool {
	if !strings.Contains(inner.Symbol.Name, innerSuffix) {
		return false
	}
	outerName, _ := repr.Demangle(outer.Symbol.Name)
	innerName, _ := repr.Demangle(inner.Symbol.Name)
	// A user may have chosen these two names too, but not for one definition.
	return innerName == outerName+innerSuffix &&
		(!strings.HasSuffix(inner.Name, innerSuffix) || t.Source(outer.Symbol.Addr).Line == t.Source(inner.Symbol.Addr).Line)
}
