package tasks

import (
	"iter"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/closures"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/task"
)

// A function is the code of a closure, or of a fiber's frame.
type function struct {
	stack.Frame
	path    []string // its name, split at the dots
	library bool

	layout  *closures.Layout // nil until its source is needed
	unlocks []*typedtree.Expr
}

// module returns the outermost module of its name.
func (fn *function) module() string { return fn.path[0] }

// within reports whether it is, or is defined within, any of the named things.
func (fn *function) within(names ...string) bool {
	return slices.ContainsFunc(fn.path, func(part string) bool { return slices.Contains(names, part) })
}

func (fn *function) isLwt() bool { return slices.Contains(lwtUnits, fn.module()) }

// These are libraries even where their type files are not there to say so.
var (
	lwtUnits = strings.Fields(`Lwt Lwt_bytes Lwt_condition Lwt_engine Lwt_fmt Lwt_gc Lwt_io Lwt_list Lwt_main Lwt_mutex Lwt_mvar Lwt_pool
		Lwt_preemptive Lwt_process Lwt_result Lwt_seq Lwt_sequence Lwt_stream Lwt_switch Lwt_throttle Lwt_timeout Lwt_unix`)
	otherLibraries = strings.Fields(`Stdlib Eio Eio_linux Eio_main Eio_posix Eio_unix Eio_utils Domain_local_await Uring Lwt_direct
		Cohttp Cohttp_eio Cohttp_lwt Cohttp_lwt_unix Conduit_lwt_unix`)
)

// eventLoops gives the library of each unit in which a thread waits for events.
var eventLoops = map[string]string{"Lwt_engine": "Lwt", "Lwt_main": "Lwt", "Eio_posix__Sched": "Eio", "Eio_linux__Sched": "Eio"}

// EventLoop returns the library in whose event loop a thread with these frames is, or "".
func EventLoop(frames []stack.Frame) string {
	for _, frame := range frames {
		unit, _, _ := strings.Cut(frame.Function, ".")
		if library := eventLoops[unit]; library != "" {
			return library
		}
		// Any other OCaml code is a task that the loop is running.
		isPlumbing := func(prefix string) bool { return strings.HasPrefix(unit, prefix) }
		if frame.Lang == stack.OCaml && !slices.ContainsFunc([]string{"Stdlib", "Unix", "Iomux", "Uring", "Eio__core__Trace"}, isPlumbing) {
			return ""
		}
	}
	return ""
}

func (f *finder) newFunction(frame stack.Frame) *function {
	frame.Function = code.Location{Function: frame.Function}.Name()
	fn := &function{Frame: frame, path: strings.Split(frame.Function, ".")}
	fn.library = frame.Lang != stack.OCaml || fn.isLwt() || slices.Contains(otherLibraries, fn.module()) || f.Installed(frame.Function)
	return fn
}

func (f *finder) functionAt(entry core.Addr) *function {
	fn := f.functions[entry]
	if fn == nil {
		source := f.Runtime.Source(entry)
		// DWARF has the build's folder in a path, where the frame tables start from the project's root.
		if _, inProject, ok := strings.Cut(source.File, "_build/default/"); ok {
			source.File = inProject
		}
		fn = f.newFunction(stack.Frame{Lang: stack.OCaml, Function: source.Name(), File: source.File, Line: source.Line, PC: entry})
		if !fn.library && (strings.HasSuffix(source.Function, ".(fun)") || source.Line == 0) {
			f.nameBySource(fn)
		}
		f.functions[entry] = fn
	}
	return fn
}

// A closure is a function with the values that it holds.
type closure struct {
	*function
	block repr.Block // as pointed to
	whole repr.Block
	first int // the field of whole at which its values start
}

// closureAt reads a closure as it is. That of a partial application is the runtime's.
func (f *finder) closureAt(w repr.Word) (closure, bool) {
	b, err := f.r.Pointee(w)
	if err != nil || !b.Tag().IsFunction() {
		return closure{}, false
	}
	c, err := f.r.Closure(b)
	if err != nil {
		return closure{}, false
	}
	return closure{f.functionAt(c.Code), b, c.Block, c.Env}, true
}

// appliedAt is closureAt, except that a partial application has the function that it applies.
func (f *finder) appliedAt(w repr.Word) (closure, bool) {
	c, ok := f.closureAt(w)
	if !ok || !f.r.Bytecode && !strings.HasPrefix(c.Function, "caml_") {
		return c, ok
	}
	if applied, _, partial := f.r.Partial(repr.Closure{Block: c.whole, Code: c.PC, Env: c.first}); partial {
		if inner, ok := f.closureAt(applied); ok {
			c.function = inner.function
		}
	}
	return c, true
}

// held returns the pointers that a closure holds.
func (f *finder) held(c closure) iter.Seq[repr.Word] {
	return func(yield func(repr.Word) bool) {
		for i := c.first; i < c.whole.Wosize(); i++ {
			w, err := f.r.Field(c.whole, i)
			if err != nil || !w.IsInt() && !yield(w) {
				return
			}
		}
	}
}

// A call is a function that an edge will run, or is running.
type call struct {
	closure
	role task.Role
}

// A site is the calls of an edge, without their values. Edges that run the same code share one.
type site struct {
	functions []*function
	own       bool // one of them is the program's
}

func (f *finder) addSite(functions []*function) int32 {
	own := slices.ContainsFunc(functions, func(fn *function) bool { return !fn.library })
	f.sites = append(f.sites, site{functions, own})
	return int32(len(f.sites) - 1)
}
