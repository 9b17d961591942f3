package debugger

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// A cachedStack is as much of a thread's stack as has been asked for.
type cachedStack struct {
	frames     []debuginfo.Frame
	limit      int
	incomplete string
}

// Frames returns at most limit frames of a thread, and why any further ones
// cannot be found. It returns none if the process is not OCaml.
func (d *Debugger) Frames(thread, limit int) (frames []debuginfo.Frame, incomplete string) {
	program := d.ocaml()
	if program == nil {
		return nil, ""
	}
	s := d.stop.stacks[thread]
	if s == nil || s.limit < limit && len(s.frames) >= s.limit {
		s = &cachedStack{limit: limit}
		s.frames, s.incomplete = program.Frames(thread, limit)
		if len(s.frames) > 0 && s.frames[0].Inlined {
			s.frames, s.incomplete = program.Frames(thread, limit+maxInlined)
		}
		s.frames = d.withoutUnentered(thread, s.frames)
		d.stop.stacks[thread] = s
	}
	if len(s.frames) > limit {
		return s.frames[:limit], ""
	}
	return s.frames, s.incomplete
}

// maxInlined is how many frames withoutUnentered is expected to drop at most.
const maxInlined = 16

// withoutUnentered drops the inlined calls that a thread is just about to make: at the
// start of a line, the user has stopped before them. A breakpoint on one of their own
// lines keeps that call.
func (d *Debugger) withoutUnentered(thread int, frames []debuginfo.Frame) []debuginfo.Frame {
	own := slices.IndexFunc(frames, func(f debuginfo.Frame) bool { return !f.Inlined })
	if own <= 0 || frames[own].Lang != stack.OCaml {
		return frames
	}
	if at := d.standing[thread]; at != nil && at.isOnLine() && slices.Contains(at.Addrs, uint64(frames[0].PC)) {
		isAt := func(f debuginfo.Frame) bool { return f.Line == at.Line && path.Base(f.File) == path.Base(at.File) }
		if i := slices.IndexFunc(frames[:own+1], isAt); i >= 0 {
			return frames[i:]
		}
	}
	program, pc := d.stop.Program, frames[own].PC
	statements := program.Statements(pc)
	i := slices.IndexFunc(statements, func(l stack.Frame) bool { return l.PC == pc })
	if i == 0 || i > 0 && statements[i-1].Line != statements[i].Line || program.Start(pc) == pc {
		return frames[own:]
	}
	// Nor has the user any use for a library's inlined code that cannot be listed.
	return frames[slices.IndexFunc(frames, func(f debuginfo.Frame) bool { return !f.Inlined || d.isAtHand(f.File) }):]
}

// stand says which breakpoint a thread is taken to be at, which may be nil.
func (d *Debugger) stand(thread int, b *breakpoint) {
	if d.standing[thread] != b && d.stop != nil {
		delete(d.stop.stacks, thread)
	}
	d.standing[thread] = b
}

// physicalFrames is Frames without the calls that were inlined.
func (d *Debugger) physicalFrames(thread, limit int) []debuginfo.Frame {
	for ask := limit; ; ask *= 2 {
		all, _ := d.Frames(thread, ask)
		frames := slices.DeleteFunc(slices.Clone(all), func(f debuginfo.Frame) bool { return f.Inlined })
		if len(frames) >= limit || len(all) < ask {
			return frames[:min(limit, len(frames))]
		}
	}
}

// Frame returns frame n of a thread.
func (d *Debugger) Frame(thread, n int) (debuginfo.Frame, error) {
	frames, _ := d.Frames(thread, n+1)
	if n < 0 || n >= len(frames) {
		return debuginfo.Frame{}, fmt.Errorf("thread %d has no frame %d", thread, n)
	}
	return frames[n], nil
}

// inRuntime reports whether a C file is part of OCaml's runtime or its own libraries.
func inRuntime(file string) bool {
	dir := path.Dir(file)
	return path.Base(dir) == "runtime" || path.Base(path.Dir(dir)) == "otherlibs"
}

// unwinds reports whether the selected stack is ours to walk. Delve knows best
// for a goroutine that is parked or running Go code.
func (d *Debugger) unwinds(state *api.DebuggerState) bool {
	g, th := state.SelectedGoroutine, state.CurrentThread
	return th != nil && !inGo(th) && (g == nil || g.ThreadID == th.ID) && len(d.physicalFrames(th.ID, 1)) > 0
}

// ourThread returns the thread that a goroutine id of Delve's stands for, or 0
// if its stack is not ours to walk.
func (d *Debugger) ourThread(goroutine int64) (int, error) {
	state, err := d.RPCClient.GetState()
	if err != nil || !d.unwinds(state) || goroutine > 0 && goroutine != state.CurrentThread.GoroutineID {
		return 0, err
	}
	return state.CurrentThread.ID, nil
}

// frame returns the OCaml or C frame of a scope, or nil if it is a frame of Go's.
func (d *Debugger) frame(scope api.EvalScope) (*debuginfo.Frame, error) {
	thread, err := d.ourThread(scope.GoroutineID)
	if thread == 0 {
		return nil, err
	}
	if frames := d.foreignFrames(thread, scope.Frame+1); scope.Frame >= 0 && scope.Frame < len(frames) {
		return &frames[scope.Frame], nil
	}
	return nil, nil
}

// foreignFrames returns the frames of a thread up to where Go called C.
func (d *Debugger) foreignFrames(thread, limit int) []debuginfo.Frame {
	frames, _ := d.Frames(thread, limit)
	if i := slices.IndexFunc(frames, func(f debuginfo.Frame) bool { return strings.HasPrefix(f.Function, "runtime.asmcgocall") }); i >= 0 {
		return frames[:i]
	}
	return frames
}

// Stacktrace walks OCaml and C frames with our unwinder, and Go's with Delve's.
func (d *Debugger) Stacktrace(goroutine int64, depth, skip int, opts api.StacktraceOptions, cfg *api.LoadConfig) ([]api.Stackframe, error) {
	thread, err := d.ourThread(goroutine)
	if err != nil {
		return nil, err
	}
	if thread == 0 {
		return d.RPCClient.Stacktrace(goroutine, depth, skip, opts, cfg)
	}
	if depth < 0 {
		return nil, errors.New("the depth cannot be negative")
	}
	depth = min(depth, 1<<30)
	frames := d.stackframes(thread, depth, cfg)
	if callers := d.goCallers(depth, cfg); len(callers) > 0 {
		frames = append(frames[:len(d.foreignFrames(thread, depth+1))], callers...)
		frames = frames[:min(len(frames), depth+1)]
	}
	return frames[min(skip, len(frames)):], nil
}

// goCallers returns the Go frames that called C, if a goroutine did.
func (d *Debugger) goCallers(depth int, cfg *api.LoadConfig) []api.Stackframe {
	state, err := d.RPCClient.GetState()
	if err != nil || state.CurrentThread.GoroutineID <= 0 {
		return nil
	}
	frames, _ := d.RPCClient.Stacktrace(-1, depth, 0, api.StacktraceG|api.StacktraceSimple, cfg) // ours are still worth showing
	return frames
}

// stackframes returns frames 0 to depth in Delve's form.
func (d *Debugger) stackframes(thread, depth int, cfg *api.LoadConfig) []api.Stackframe {
	frames, incomplete := d.Frames(thread, depth+2)
	var list []api.Stackframe
	for i, f := range frames[:min(len(frames), depth+1)] {
		if i == 0 {
			f.Frame = d.withLine(thread, f.Frame)
		}
		sf := api.Stackframe{Location: d.location(f.Frame), Bottom: i == len(frames)-1}
		if cfg != nil {
			sf.Arguments, sf.Locals = variables(f.Arguments(), *cfg), variables(f.Locals(), *cfg)
		}
		list = append(list, sf)
	}
	if incomplete != "" && len(frames) <= depth {
		list = append(list, api.Stackframe{Err: value.Safe(incomplete), Bottom: true})
	}
	return list
}

// delveScope returns Delve's number for a frame of ours. The two differ, since
// only we see inlined OCaml calls and cross from one stack to another.
func (d *Debugger) delveScope(scope api.EvalScope) (api.EvalScope, error) {
	thread, err := d.ourThread(scope.GoroutineID)
	if thread == 0 || scope.Frame == 0 {
		return scope, err
	}
	ours, err := d.Stacktrace(scope.GoroutineID, scope.Frame, 0, 0, nil)
	if err != nil || scope.Frame < 0 || scope.Frame >= len(ours) {
		return scope, errors.Join(err, fmt.Errorf("there is no frame %d", scope.Frame))
	}
	want := ours[scope.Frame]
	same := func(f api.Stackframe) bool { return f.PC == want.PC && f.Line == want.Line }
	earlier := len(slices.DeleteFunc(ours[:scope.Frame], func(f api.Stackframe) bool { return !same(f) }))
	theirs, _ := d.RPCClient.Stacktrace(scope.GoroutineID, 2*scope.Frame+10, 0, 0, nil) // no frames mean no match
	for i, f := range theirs {
		if same(f) {
			if earlier == 0 {
				scope.Frame = i
				return scope, nil
			}
			earlier--
		}
	}
	return scope, fmt.Errorf("frame %d is beyond what Delve can unwind, so its C or Go variables cannot be read", scope.Frame)
}
