// Package debuginfo is what package decode tells the debugger about native
// OCaml: the lines, frames and variables that DWARF gives for other languages.
// It is declared here so that none of it is part of the library's interface.
package debuginfo

import (
	"fmt"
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
	// Breaks returns where breakpoints belong in the function around pc: on each way
	// into each of its lines, and into each copy of a line that is inlined in it.
	Breaks(pc core.Addr) []stack.Frame
	// Functions returns the name and first instruction of each function of native
	// OCaml. Where the compiler has split off a function's default arguments, it is
	// the start of the part that every call reaches.
	Functions() []stack.Frame
	// Start returns the first instruction that every call runs of the function
	// around pc, or 0. A tail call of a function by itself skips its prologue.
	Start(pc core.Addr) core.Addr
	// Definitions returns the functions of the user's own units whose names end as name
	// does, once under each name that the source gives them: Shop.till#ring for a
	// method, and Shop.Recent.push for a function in a functor.
	Definitions(name string) []stack.Frame
	// Continuations returns those of the function around pc.
	Continuations(pc core.Addr) []Continuation
	// Check returns an error if a condition could never hold at pc.
	Check(condition string, pc core.Addr) error
	// Exceptions returns the names of the program's exceptions, among others. They are
	// not complete if it may load more code.
	Exceptions() (names []string, complete bool)
	// Suggest returns "; did you mean ...?" with those of some dotted names that are near name, or "".
	Suggest(name string, among []string) string

	// Frames returns the innermost frames of a thread, at most limit of them. If
	// they end early or are in doubt, incomplete says why. Bytecode has none.
	Frames(thread, limit int) (frames []Frame, incomplete string)
	// Select puts the variables of f, which may be zero, in scope for the target's
	// expressions. If f is not OCaml, names go to foreign, which may be nil: it
	// gives a variable of C or Go.
	Select(f Frame, foreign func(name string) (Foreign, bool))
	// UseFloats gives the program a way to read the low bits of floating-point register n of a thread.
	UseFloats(read func(thread, n int) (uint64, bool))
	// Evaluate decodes an expression, which may follow a ! as in OCaml.
	Evaluate(expr string, o value.Options) (Variable, error)
	// Foreign decodes a variable of C or Go that holds an OCaml value.
	Foreign(v Foreign) Variable
	// Raise says what will become of an exception that a thread is about to raise.
	Raise(thread int, exception string) Raise

	// Field returns the mutable field that an expression names: for a ref, its contents.
	Field(expr string, o value.Options) (Field, error)
	// Decode returns what a word means as the contents of f.
	Decode(f Field, word uint64) Variable
	// Block describes the block at an address.
	Block(a core.Addr) Block
	// Collects reports whether a thread is in the collector.
	Collects(thread int) bool
	// Fate says what has become of b, whose header a thread has just written to.
	Fate(b Block, thread int) Fate
}

// A Foreign is a variable of C or Go.
type Foreign struct {
	Word uint64
	// Parameter says which of Function's it is, from 1. It is 0 for any other variable.
	Parameter int
	Function  string
}

// A Continuation is the rest of a function, after a let* or a >>=.
type Continuation struct {
	Entry core.Addr
	Line  int // of the call that it is given to
	// Built is where the function has just built its closure. It is 0 if that is static.
	Built core.Addr
	// IsDeferred says that it may be called after the function has returned, as by Lwt.
	IsDeferred bool
}

// A Raise is the outlook for an exception.
type Raise struct {
	// Uncaught says that no handler can keep it from ending the program.
	Uncaught bool
	// Own says that it is raised in the user's own code, or gets there before it may be caught.
	Own bool
	// Again says that a handler is passing it on.
	Again bool
}

// A Block is a block of memory, as it is known at one stop.
type Block struct {
	Addr              core.Addr
	Tag, Size         int
	IsYoung, IsStatic bool
}

// A Fate is what the collector has done with a block.
type Fate uint8

// The fates.
const (
	Stays     Fate = iota
	Forwarded      // it has a copy, whose address is about to be in its first field
	Freed
)

// A Field is one word of a block.
type Field struct {
	Block   Block
	Index   int
	Type    fmt.Stringer // only for Decode
	IsFloat bool
}

// Addr returns where the field is.
func (f Field) Addr() core.Addr { return f.Block.Addr.Add(8 * int64(f.Index)) }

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
	// IsRejected reports whether that value is a promise of Lwt that has failed.
	IsRejected(callee Frame) bool
	// Closure returns the continuation that a top frame has just built, and anywhere
	// else the closure that it was called through.
	Closure() (core.Addr, bool)
	// Register returns one by its DWARF number, if the frame's value of it is known.
	Register(n int) (uint64, bool)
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
