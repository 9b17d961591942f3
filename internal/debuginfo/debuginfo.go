// Package debuginfo is what package decode tells the debugger about native
// OCaml: the lines, frames and variables that DWARF gives for other languages.
// It is declared here so that none of it is part of the library's interface.
package debuginfo

import (
	"io"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
)

// A Program is an OCaml process at one stop. Source and Lines are about its
// code, and can still be used once it has run on.
type Program interface {
	// Source describes the machine instruction at pc. Its Lang is empty for the
	// runtime's assembly code, which is neither OCaml nor C.
	Source(pc core.Addr) stack.Frame
	// Lines returns where each stretch of a source line starts in the function
	// around pc, in address order. A stripped program knows only the lines of its calls.
	Lines(pc core.Addr) []stack.Frame
	// Statements is like Lines, but has only the function's own lines. It follows the
	// source where it can: inlined code counts as the line of its call.
	Statements(pc core.Addr) []stack.Frame
	// Functions returns the name and first instruction of each function of native
	// OCaml. Where the compiler has split off a function's default arguments, it is
	// the start of the part that every call reaches.
	Functions() []stack.Frame
	// Start returns the first instruction that every call runs of the function
	// around pc, or 0. A tail call of a function by itself skips its prologue.
	Start(pc core.Addr) core.Addr
	// Suggest returns "; did you mean ...?" with functions whose names are near name, or "".
	Suggest(name string) string

	// Frames returns the innermost frames of a thread, at most limit of them. If
	// they end early or are in doubt, incomplete says why. Bytecode has none.
	Frames(thread, limit int) (frames []Frame, incomplete string)
	// Select puts the variables of f, which may be zero, in scope for the target's
	// expressions. If f is not OCaml, names go to foreign, which may be nil: it
	// gives the word in a variable of C or Go.
	Select(f Frame, foreign func(name string) (uint64, bool))
	// UseFloats gives the program a way to read the low bits of floating-point register n of a thread.
	UseFloats(read func(thread, n int) (uint64, bool))
	// Evaluate decodes an expression, which may follow a ! as in OCaml.
	Evaluate(expr string, o value.Options) (Variable, error)
}

// A Variable is a named value.
type Variable struct {
	Name  string
	Type  string // "" if unknown
	Value value.Value
	// Shadowed says that a later variable has taken the name.
	Shadowed bool
	// Gone says that the frame no longer has the value.
	Gone bool
}

// Guesses names the heuristics that shape the first screen of the value.
func (v Variable) Guesses() []string {
	const width = 80
	outcome, _ := value.WriteScreen(io.Discard, v.Value, width) // discarding does not fail
	return outcome.Guesses
}

// A Frame is a call in progress.
type Frame struct {
	stack.Frame
	Depth Depth
	// Contents can be used only until the process runs.
	Contents
}

// Contents is what a frame holds.
type Contents interface {
	// Unit returns the compilation unit of a frame of OCaml, as the user names it.
	Unit() string
	// Arguments returns the arguments of a frame of OCaml: by name and type if
	// there is a .cmt file, and else as arg1, arg2... One that the code has
	// overwritten, or that a collection may have moved, is shown as no longer held.
	Arguments() []Variable
	// Locals returns what the function captured, then its other variables in scope.
	// Without a .cmt file, it returns what the frame tables say is live, by place.
	Locals() []Variable
	// Result returns the value that callee has just returned to this frame, which must be on top.
	Result(callee Frame) Variable
	// Handlers returns where the thread would go on if it raised an exception
	// now: the code of its handlers, innermost first.
	Handlers() []core.Addr
}

// A Depth is a position on a stack, in a form that holds when the stack is
// moved to make it larger.
type Depth struct {
	OnFiber bool  // false on the system stack
	Fiber   int64 // its id
	Bytes   int64 // larger for a deeper call
}

// Within reports whether f can only be part of a call made from g, or is on
// another fiber. The two may come from different stops of one thread.
func (f Frame) Within(g Frame) bool {
	if f.Depth.OnFiber != g.Depth.OnFiber {
		// OCaml 5 runs C on the system stack, and the two cannot be compared.
		return g.Depth.OnFiber
	}
	return f.Depth.Fiber != g.Depth.Fiber || f.Depth.Bytes > g.Depth.Bytes
}
