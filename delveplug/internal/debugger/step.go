package debugger

import (
	"errors"
	"slices"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// Delve's stepping loses its way in OCaml code: at a tail call, at an exception
// caught further out, in the stubs that apply closures, and when a fiber's stack moves.

// Next runs to the next line, over any calls.
func (d *Debugger) Next() (*api.DebuggerState, error) {
	return d.step(d.RPCClient.Next, (*stepper).next)
}

// Step runs to the next line, into any function whose source is at hand.
func (d *Debugger) Step() (*api.DebuggerState, error) {
	return d.step(d.RPCClient.Step, (*stepper).into)
}

// StepOut runs until the function returns, and shows its result.
func (d *Debugger) StepOut() (*api.DebuggerState, error) {
	return d.step(d.RPCClient.StepOut, (*stepper).out)
}

// StepInstruction runs one instruction, or the whole of a call.
func (d *Debugger) StepInstruction(overCalls bool) (*api.DebuggerState, error) {
	theirs := func() (*api.DebuggerState, error) { return d.RPCClient.StepInstruction(overCalls) }
	return d.step(theirs, func(s *stepper) error {
		if err := s.stepWatching(); err != nil || !overCalls {
			return err
		}
		if frames := s.physicalFrames(s.thread, 2); len(frames) == 2 && frames[0].Within(s.start) && !frames[1].Within(s.start) {
			return s.returnTo(frames[1])
		}
		return nil
	})
}

// A stepper moves one thread from the frame that it starts in.
type stepper struct {
	*runCommand
	thread int
	start  debuginfo.Frame
	// sourceless is set when even the starting line cannot be shown. Any line will then do.
	sourceless bool
}

func (d *Debugger) step(theirs func() (*api.DebuggerState, error), ours func(*stepper) error) (*api.DebuggerState, error) {
	return d.move(d.OnTrace, func(m *runCommand) error {
		s := &stepper{runCommand: m, thread: m.state.CurrentThread.ID}
		frames := m.physicalFrames(s.thread, 1)
		if len(frames) == 0 || !d.unwinds(m.state) {
			return m.delegate(theirs)
		}
		s.start = frames[0]
		s.sourceless = s.start.Lang == stack.OCaml && s.start.Line != 0 && !d.isAtHand(s.start.File) && !slices.ContainsFunc(m.physicalFrames(s.thread, farthest), s.canShow)
		return ours(s)
	})
}

// farthest is how many frames stepping looks through for one with source.
const farthest = 1000

// showable reports whether a user would want to stop in f.
func (s *stepper) showable(f stack.Frame) bool {
	if f.Line == 0 || f.Lang != stack.OCaml && inRuntime(f.File) {
		return false
	}
	return s.isAtHand(f.File) || s.sourceless
}

func (s *stepper) canShow(f debuginfo.Frame) bool { return s.showable(f.Frame) }

// top returns the thread's innermost frame.
func (s *stepper) top() (debuginfo.Frame, error) {
	frames := s.physicalFrames(s.thread, 1)
	if len(frames) == 0 {
		return debuginfo.Frame{}, errors.New("the thread has ended")
	}
	return frames[0], nil
}

// outside returns a test that the thread is not in a call made from f.
func (s *stepper) outside(f debuginfo.Frame) func() bool {
	return func() bool {
		top, err := s.top()
		return err != nil || !top.Within(f)
	}
}

var errNoLines = errors.New("no frame here has a source line to step from: set a breakpoint and continue. Lines need a build with -g")

func (s *stepper) next() error {
	if s.start.Line != 0 && (s.start.Lang == stack.OCaml || s.canShow(s.start)) {
		return s.finishLine(s.start.Line)
	}
	frames := s.physicalFrames(s.thread, farthest)
	i := slices.IndexFunc(frames, s.canShow)
	if i < 0 {
		return errNoLines
	}
	return s.returnTo(frames[i])
}

// finishLine runs until the top frame starts another line than this, or ends.
func (s *stepper) finishLine(line int) error {
	frames := s.physicalFrames(s.thread, 2)
	if len(frames) == 0 {
		return errNoLines
	}
	var lines []core.Addr
	for _, l := range s.code().Statements(frames[0].PC) {
		if l.Line != line {
			lines = append(lines, l.PC)
		}
	}
	handlers := frames[0].Handlers()
	rest := &continuationWait{stepper: s, all: s.code().Continuations(frames[0].PC)}
	addrs := slices.Concat(lines, handlers, rest.addresses())
	if len(frames) > 1 {
		addrs = append(addrs, frames[1].PC)
	}
	// In a recursive function, the return address is also passed by deeper calls.
	outside := s.outside(frames[0])
	reached := func() bool {
		pc := s.pc(s.thread)
		isReturn := len(frames) > 1 && pc == frames[1].PC
		if top, err := s.top(); err == nil && outside() {
			rest.noteBuilt(pc, top)
		}
		switch {
		case rest.isEntered():
			return true
		case isReturn && !slices.Contains(lines, pc):
			return s.outside(frames[1])()
		}
		return (slices.Contains(lines, pc) || slices.Contains(handlers, pc)) && outside()
	}
	rest.noteBuilt(frames[0].PC, frames[0])
	if err := s.runTo(&goal{s.thread, addrs, reached}); err != nil || slices.Contains(lines, s.pc(s.thread)) {
		return err
	}
	if !rest.isEntered() && !slices.Contains(handlers, s.pc(s.thread)) && rest.isPending(frames[0]) {
		if err := rest.await(); err != nil {
			return err
		}
	}
	if rest.isEntered() {
		return rest.arrive(line)
	}
	s.followed = nil
	return s.land(handlers)
}

// land goes on from a handler or a return address to a place that can be shown.
func (s *stepper) land(handlers []core.Addr) error {
	top, err := s.top()
	switch {
	case err != nil:
		return err
	case !s.canShow(top):
		s.start = debuginfo.Frame{} // it has ended, so its line counts if it is called again
		return s.seek()
	}
	if _, ok := s.lineAt(top.PC); !ok && slices.Contains(handlers, top.PC) {
		return s.finishLine(0) // its first instructions count as the line before
	}
	return nil
}

// runOut runs until f is on top, or an exception passes it. It returns the handlers that it watched.
func (s *stepper) runOut(f debuginfo.Frame) ([]core.Addr, error) {
	handlers := f.Handlers()
	return handlers, s.runTo(&goal{s.thread, append([]core.Addr{f.PC}, handlers...), s.outside(f)})
}

func (s *stepper) returnTo(f debuginfo.Frame) error {
	handlers, err := s.runOut(f)
	if err != nil || s.pc(s.thread) == f.PC {
		return err
	}
	return s.land(handlers)
}

func (s *stepper) out() error {
	frames := s.physicalFrames(s.thread, 2)
	if len(frames) < 2 {
		return errors.New("this is the outermost frame")
	}
	if err := s.returnTo(frames[1]); err != nil || s.pc(s.thread) != frames[1].PC {
		return err
	}
	top, err := s.top()
	if err == nil && s.start.Lang == stack.OCaml {
		s.record(s.thread, s.result(s.start, top))
	}
	return err
}

func (s *stepper) into() error {
	if !slices.ContainsFunc(s.physicalFrames(s.thread, farthest), s.canShow) {
		return errNoLines
	}
	return s.seek()
}

// patience is how many instructions a step tries one by one, which takes about a second.
const patience = 3000

// seek runs instruction by instruction to the start of another line that can be
// shown. That way it passes through List.iter and the like into the function
// that they call. It runs over C code that has no source.
func (s *stepper) seek() error {
	for range patience {
		if err := s.advance(); err != nil {
			return err
		}
		l, ok := s.lineAt(s.pc(s.thread))
		if !ok || !s.showable(l) {
			continue
		}
		top, err := s.top()
		calledAgain := l.PC == s.code().Statements(l.PC)[0].PC && l.PC <= s.start.PC
		if err != nil || calledAgain || l.Line != s.start.Line || top.Function != s.start.Function || top.Within(s.start) || s.start.Within(top) {
			return err
		}
	}
	frames := s.physicalFrames(s.thread, farthest)
	switch i := slices.IndexFunc(frames, s.canShow); i {
	case -1:
		return s.runTo(nil)
	case 0:
		return s.finishLine(frames[0].Line)
	default:
		return s.returnTo(frames[i])
	}
}

// code returns a program that is good for questions about code. It may be of an
// earlier stop, which saves a step of one instruction from reading a new one.
func (s *stepper) code() debuginfo.Program { return s.stop.Program }

// lineAt returns the line that starts at pc, if one does.
func (s *stepper) lineAt(pc core.Addr) (stack.Frame, bool) {
	if slices.ContainsFunc(s.code().Statements(pc), func(l stack.Frame) bool { return l.PC == pc }) {
		return s.code().Source(pc), true
	}
	return stack.Frame{}, false
}

// advance runs one instruction, or the rest of a C function that cannot be shown.
func (s *stepper) advance() error {
	if s.halted.Load() {
		return errStopped
	}
	if here := s.code().Source(s.pc(s.thread)); here.Lang != stack.C || s.showable(here) {
		return s.stepWatching()
	}
	frames := s.physicalFrames(s.thread, 2)
	if len(frames) < 2 {
		return s.runTo(nil)
	}
	_, err := s.runOut(frames[1])
	return err
}
