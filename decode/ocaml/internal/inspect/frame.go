package inspect

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// A frame is the contents of a [debuginfo.Frame].
type frame struct {
	program *Program
	source  stack.Frame
	thread  threads.Thread
	native  threads.Frame
	// level is how many inlined calls lie between it and the function that holds the code.
	level int
}

// Frames implements [debuginfo.Program].
func (p *Program) Frames(thread, limit int) (frames []debuginfo.Frame, incomplete string) {
	t, ok := p.thread(thread)
	if !ok || p.Runtime.Bytecode() {
		return nil, ""
	}
	err := p.Runtime.Walk(t, func(f *threads.Frame) bool {
		base := cmp.Or(f.CFA, f.SP)
		if f.Kind == code.Glue { // its caller may be on another stack
			base = f.SP
		}
		depth := p.Runtime.Depth(t, base)
		sources := p.sources(f)
		for n, source := range sources {
			frames = append(frames, debuginfo.Frame{Frame: source, Depth: depth, Contents: &frame{p, source, t, *f, len(sources) - 1 - n}})
		}
		return len(frames) < limit
	})
	if err != nil {
		incomplete = err.Error()
	}
	return frames[:min(len(frames), max(limit, 0))], incomplete
}

// sources describes f and the calls that are inlined in it, innermost first.
func (p *Program) sources(f *threads.Frame) []stack.Frame {
	source := p.Source(f.Site())
	source.PC = f.PC
	if f.Interrupted && f.Kind == code.OCaml {
		return append(p.inlinedAt(f), source)
	}
	var list []stack.Frame
	locations := p.Runtime.Locations(f)
	for i, loc := range locations {
		list = append(list, stack.Frame{
			Lang: source.Lang, Function: p.unwrapped(f.Site(), loc.Name()), File: p.fullPath(f.Site(), loc.File), Line: loc.Line,
			PC: f.PC, Inlined: i < len(locations)-1,
		})
	}
	return list
}

// inlinedAt describes the inlined calls that an interrupted frame is in, innermost first.
func (p *Program) inlinedAt(f *threads.Frame) (list []stack.Frame) {
	reader := p.Locals.Frame(f)
	if reader == nil {
		return nil
	}
	innermost, ok := reader.Inlined(f.PC)
	if !ok {
		return nil
	}
	for _, s := range slices.Backward(reader.Scopes()[1:]) {
		name := moduleOf(s.Span.File) + "." + cmp.Or(s.Func.Name, "(fun)")
		list = append(list, stack.Frame{Lang: stack.OCaml, Function: name, File: p.fullPath(f.PC, s.Span.File), Line: s.Span.Line, PC: f.PC, Inlined: true})
	}
	if len(list) == 0 || path.Base(list[0].File) != path.Base(innermost.File) { // its source is not known
		unknown := stack.Frame{Lang: stack.OCaml, Function: moduleOf(innermost.File) + ".(inlined)", File: innermost.File, Line: innermost.Line, PC: f.PC, Inlined: true}
		list = slices.Insert(list, 0, unknown)
	}
	return list
}

// moduleOf returns the name of the module in a source file.
func moduleOf(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".")
	return strings.ToUpper(name[:min(1, len(name))]) + name[min(1, len(name)):]
}

// fullPath adds the folder, which only DWARF has, to a file that the function at pc draws on.
func (p *Program) fullPath(pc core.Addr, file string) string {
	for _, l := range p.Lines(pc) {
		if !path.IsAbs(file) && path.Base(l.File) == path.Base(file) {
			return l.File
		}
	}
	return file
}

func (f *frame) Handlers() []core.Addr { return f.program.Runtime.Handlers(f.thread) }

func (f *frame) Unit() string {
	if f.source.Lang != stack.OCaml {
		return ""
	}
	names := strings.Split(f.source.Function, ".")
	_, n := f.program.Scope().FindUnit(names)
	return strings.Join(names[:n], ".")
}
