package inspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/locals"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// Definitions implements [debuginfo.Program].
func (p *Program) Definitions(name string) (found []stack.Frame) {
	last := name[strings.LastIndexAny(name, ".#")+1:]
	for _, f := range p.Functions() {
		s, _ := p.Process.SymbolAt(f.PC)
		symbol := repr.ParseSymbol(s.Name)
		if symbol.Name != "fun" && strings.TrimSuffix(strings.TrimPrefix(symbol.Name, "method_"), innerSuffix) != last || !p.isOwn(s) {
			continue
		}
		source, unit := p.Locals.Source(f.PC)
		if source == nil || source.Name != last {
			continue
		}
		for _, path := range pathsOf(source, unit) {
			found = append(found, stack.Frame{Lang: stack.OCaml, Function: path, PC: f.PC})
		}
	}
	return found
}

// pathsOf returns the names that a user may call a function by. One in a functor also
// goes by the name of each module that the unit makes with that.
func pathsOf(fn *typedtree.Func, unit *typedtree.Unit) (paths []string) {
	if fn.Parent == nil {
		return []string{repr.UnitName(unit.Name)}
	}
	separator, names := ".", []string{cmp.Or(fn.Name, "(fun)")}
	switch fn.Kind {
	case typedtree.Method:
		separator = "#"
	case typedtree.Class:
		names[0] = cmp.Or(fn.Name, "(object)")
	case typedtree.Functor:
		for _, v := range fn.Parent.Vars {
			if v.Value != nil && v.Value.Kind == typedtree.Apply {
				if functor, _ := v.Value.Call(); functor.Var != nil && functor.Var == fn.Var {
					names = append(names, v.Name)
				}
			}
		}
	default:
	}
	if fn.Var != nil && fn.Parent.Parent == nil {
		if path, ok := pathOf(fn.Var, fn.Parent.Body); ok { // it has the submodules
			names[0] = path
		}
	}
	for _, outer := range pathsOf(fn.Parent, unit) {
		for _, name := range names {
			paths = append(paths, outer+separator+name)
		}
	}
	return paths
}

// methodName returns that of the method at pc. Its symbol may call it "fun".
func (p *Program) methodName(pc core.Addr, name string) string {
	if fn := p.functionAt(pc); fn != nil && (strings.HasSuffix(name, "(fun)") || strings.Contains(name, ".method_")) {
		if source, unit := p.Locals.Source(fn.Addr); source != nil && source.Kind == typedtree.Method {
			return pathsOf(source, unit)[0]
		}
	}
	return name
}

// Continuations implements [debuginfo.Program].
func (p *Program) Continuations(pc core.Addr) (list []debuginfo.Continuation) {
	fn := p.Locals.Function(pc)
	for i := 0; fn != nil && i < len(fn.Continuations); i++ {
		c := fn.Continuations[i]
		if entry := p.codeOf(c.Func, fn); entry != 0 {
			result := typeName(c.Func.Result()) + " " + typeName(fn.Source.Result())
			isDeferred := slices.ContainsFunc([]string{"Lwt.t", "Lwt_result.t", "Deferred", "Promise.t"}, func(t string) bool { return strings.Contains(result, t) })
			list = append(list, debuginfo.Continuation{Entry: entry, Line: c.Line(), Built: c.Built, IsDeferred: isDeferred})
		}
	}
	return list
}

// codeOf finds the code of a nested function among the addresses that its parent mentions.
func (p *Program) codeOf(source *typedtree.Func, parent *locals.Function) core.Addr {
	for _, v := range parent.Flow.Values {
		entry := core.Addr(v.N)
		if v.Op != flow.Const || p.Process.ModuleAt(entry) == nil {
			continue
		}
		if block, err := p.Runtime.Reader().Block(entry); err == nil && block.Tag().IsFunction() && p.functionAt(entry) == nil {
			closure, _ := p.Runtime.Reader().Closure(block) // a damaged one has no code
			entry = closure.Code
		}
		if found, _ := p.Locals.Source(entry); found == source {
			return entry
		}
	}
	return 0
}

func (f *frame) Closure() (core.Addr, bool) {
	reader := f.scope().reader
	if reader == nil {
		return 0, false
	}
	for _, c := range reader.Continuations {
		if c.Built == reader.PC {
			content, ok := reader.Value(c.Closure)
			return content.Word.Addr(), ok
		}
	}
	content, ok := reader.Value(reader.OwnClosure())
	return content.Word.Addr(), ok
}

func (f *frame) IsRejected(callee debuginfo.Frame) bool {
	// A promise is a record of its state, whose second constructor is Rejected.
	const rejected = 1
	reader := f.program.Runtime.Reader()
	state, _ := reader.Word(f.Result(callee).Value.Addr) // a failure shows as a bad block
	b, err := reader.Block(core.Addr(state))
	return err == nil && b.Tag() == rejected && b.Wosize() == 1 && strings.Contains(f.Result(callee).Type, "Lwt")
}
