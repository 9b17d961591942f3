package decode

import (
	"cmp"
	"path"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/rt"
	"github.com/camlscope/camlscope/decode/stack"
)

// A Frame is a call in progress in a native program, as a debugger needs it.
// Once the process has run on, only [Frame.Within] can still be used.
type Frame struct {
	stack.Frame

	target *Target
	thread rt.Thread
	native rt.Frame
	depth  rt.Depth
}

// Frames returns the innermost frames of a thread, at most limit of them. If
// they end early or are in doubt, incomplete says why. Bytecode has none here.
func (t *Target) Frames(thread, limit int) (frames []Frame, incomplete string) {
	threads, _ := t.rt.Threads() // before the runtime starts, threads have only their C frames
	i := slices.IndexFunc(threads, func(th rt.Thread) bool { return th.ID == thread })
	if i < 0 || t.rt.Bytecode() {
		return nil, ""
	}
	err := t.rt.Walk(threads[i], func(f *rt.Frame) bool {
		base := cmp.Or(f.CFA, f.SP)
		if f.Kind == rt.GlueCode { // its caller may be on another stack
			base = f.SP
		}
		depth := t.rt.Depth(threads[i], base)
		for _, source := range t.sources(f) {
			frames = append(frames, Frame{source, t, threads[i], *f, depth})
		}
		return len(frames) < limit
	})
	if err != nil {
		incomplete = err.Error()
	}
	return frames[:min(len(frames), max(limit, 0))], incomplete
}

// sources describes f and the calls that are inlined in it, innermost first.
func (t *Target) sources(f *rt.Frame) []stack.Frame {
	source := t.Source(f.Site())
	source.PC = f.PC
	if f.Interrupted && f.Kind == rt.OCamlCode {
		return []stack.Frame{source}
	}
	var list []stack.Frame
	locations := t.rt.Locations(f)
	for i, loc := range locations {
		list = append(list, stack.Frame{
			Lang: source.Lang, Function: loc.Name(), File: t.fullPath(f.Site(), loc.File), Line: loc.Line,
			PC: f.PC, Inlined: i < len(locations)-1,
		})
	}
	return list
}

// fullPath adds the folder, which only DWARF has, to a file that the function at pc draws on.
func (t *Target) fullPath(pc core.Addr, file string) string {
	for _, l := range t.Lines(pc) {
		if !path.IsAbs(file) && path.Base(l.File) == path.Base(file) {
			return l.File
		}
	}
	return file
}

// Within reports whether f can only be part of a call made from g, or is on
// another fiber. The two may come from different stops of one thread.
func (f Frame) Within(g Frame) bool {
	if f.depth.OnFiber != g.depth.OnFiber {
		// OCaml 5 runs C on the system stack, and the two cannot be compared.
		return g.depth.OnFiber
	}
	return f.depth.Fiber != g.depth.Fiber || f.depth.Bytes > g.depth.Bytes
}

// Handlers returns where f's thread would go on if it raised an exception now:
// the code of its handlers, innermost first.
func (f Frame) Handlers() []core.Addr { return f.target.rt.Handlers(f.thread) }
