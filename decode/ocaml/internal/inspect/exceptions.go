package inspect

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// Exceptions implements [debuginfo.Program]. The compiler keeps the name of each as a
// string in static data, also for those that are local or made by a functor.
func (p *Program) Exceptions() (names []string, complete bool) {
	const longest = 32 // words
	constructor := regexp.MustCompile(`^([^\x00- ]+\.)?\p{Lu}[\pL\d_']*$`)
	for _, m := range append([]*core.Module{p.Process.Executable()}, p.Runtime.Plugins()...) {
		section, start, _ := m.Section(".data")
		for at := 0; at+repr.WordSize <= len(section); at += repr.WordSize {
			header := repr.Header(binary.LittleEndian.Uint64(section[at:]))
			if header.Tag() != repr.StringTag || header.Wosize() > longest {
				continue
			}
			text, err := p.Runtime.Reader().String(repr.Word(start.Add(int64(at+repr.WordSize))), longest*repr.WordSize)
			if err == nil && constructor.Match(text) {
				names = append(names, string(text))
			}
		}
	}
	_, loadsPlugins := p.Scope().Unit("Dynlink")
	return names, len(names) > 0 && !loadsPlugins
}

// thread returns the thread with an id.
func (p *Program) thread(id int) (threads.Thread, bool) {
	all, _ := p.Runtime.Threads() // before the runtime starts, threads have only their C frames
	i := slices.IndexFunc(all, func(t threads.Thread) bool { return t.ID == id })
	if i < 0 {
		return threads.Thread{}, false
	}
	return all[i], true
}

// Raise implements [debuginfo.Program].
func (p *Program) Raise(thread int, exception string) (r debuginfo.Raise) {
	t, ok := p.thread(thread)
	if !ok {
		return r
	}
	if fn := p.Locals.Function(t.Regs.PC); fn != nil {
		r.Again = fn.Reraises(t.Regs.PC)
	}
	var catcher core.Symbol // the function with the handler, unless that is the runtime's
	for _, handler := range p.Runtime.Handlers(t) {
		fn := p.Locals.Function(handler)
		if fn == nil {
			break
		}
		if fn.MayCatch(handler, exception) {
			catcher = fn.Symbol
			break
		}
	}
	// Where C has called OCaml, or a fiber starts, the exception may be caught in a way that we cannot see.
	inOCaml := false
	_ = p.Runtime.Walk(t, func(f *threads.Frame) bool { // a stack that ends early leaves it caught
		if f.Kind != code.OCaml {
			return !inOCaml
		}
		inOCaml = true
		s, _ := p.Process.SymbolAt(f.Site())
		r.Own = r.Own || p.isOwn(s)
		r.Uncaught = catcher.Addr == 0 && s.Name == "caml_program"
		return !r.Uncaught && s.Addr != catcher.Addr
	})
	return r
}

// isOwn reports whether a function is of the user's own project.
func (p *Program) isOwn(s core.Symbol) bool {
	unit := repr.ParseSymbol(s.Name).Unit
	own, known := p.own[unit]
	if !known {
		own = unit != "" && !strings.HasPrefix(unit, "Std_exit") && !p.Scope().Installed(repr.UnitName(unit))
		p.own[unit] = own
	}
	return own
}
