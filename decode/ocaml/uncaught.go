package ocaml

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
)

// longestException bounds the text of an exception, in characters.
const longestException = 400

// Uncaught reports whether the first thread is ending the program because of an
// exception. Its stack is the backtrace that the runtime recorded, so it is known
// only under OCAMLRUNPARAM=b. The fault, which may be nil, is that thread as it
// was at its last SIGSEGV: OCaml 4 records nothing of a stack overflow.
func (t *Target) Uncaught(fault *core.Thread) (stack.Exception, bool) {
	all, _ := t.rt.Threads() // without the runtime's account of them there is no domain
	if len(all) == 0 || !slices.ContainsFunc(t.rt.StatusOf(all[0]).Frames, func(f threads.Frame) bool {
		return t.rt.SymbolName(f.Site()) == "caml_fatal_uncaught_exception"
	}) {
		return stack.Exception{}, false
	}
	domains, _ := t.rt.Domains()
	if len(domains) == 0 {
		return stack.Exception{}, false
	}
	exception, pcs := t.rt.Backtrace(domains[0])
	var out stack.Exception
	if t.reachesTop(pcs) {
		ref := view.Ref{Word: exception, Type: t.names().Env().Builtin("exn").Apply()}
		out.Text = value.Summary(t.decoder(value.Options{}).Decode(ref), longestException)
	}
	const overflow = "Stack_overflow"
	switch {
	case fault != nil && t.rt.CodeKind(fault.Regs.PC) == code.OCaml && (out.Text == "" || out.Text == overflow):
		out.Text, pcs = overflow, t.overflowed(*fault)
	case out.Text == "":
		out.Frames, out.Incomplete = []stack.Frame{}, "no backtrace was recorded: that needs a build with -g, and no raise_notrace"
		return out, true
	}
	if len(pcs) == threads.MaxBacktrace {
		out.Incomplete = "these are only the innermost frames"
	}
	out.Frames = slices.DeleteFunc(t.traceOf(pcs), func(f stack.Frame) bool { return f.Function == "caml_program" })
	return out, true
}

// reachesTop reports whether a backtrace can be that of an exception which nothing
// caught, and not of one that was raised and caught while the program was exiting.
func (t *Target) reachesTop(pcs []code.PC) bool {
	if len(pcs) == 0 || len(pcs) == threads.MaxBacktrace || t.rt.Bytecode() {
		return len(pcs) > 0
	}
	name := t.rt.SymbolName(pcs[len(pcs)-1].Addr - 1)
	return name == "caml_program" || strings.HasSuffix(name, "entry")
}

// overflowed returns the innermost frames of a stack that has been unwound since.
// What has run in the meantime has overwritten only the other end.
func (t *Target) overflowed(fault core.Thread) (pcs []code.PC) {
	// The walk ends in doubt only if it gets as far as the overwritten end.
	_ = t.rt.Walk(threads.Thread{Thread: fault}, func(f *threads.Frame) bool {
		pcs = append(pcs, f.Code())
		return len(pcs) < threads.MaxBacktrace
	})
	return pcs
}

func (t *Target) traceOf(pcs []code.PC) (frames []stack.Frame) {
	for _, pc := range pcs {
		f := threads.Frame{Frame: unwind.Frame{PC: pc.Addr, Interrupted: pc.Interrupted}, Kind: pc.Kind}
		frames = append(frames, t.callSite(&f)...)
	}
	return frames
}
