package tasks

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"strings"
	"time"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/task"
)

// frames returns those of the task that starts at an edge, and why some are missing.
func (f *finder) frames(e int32) (frames []task.Frame, incomplete string) {
	const mostSteps = 200
	frames = []task.Frame{}
	if int(f.edges[e].from) >= f.promises {
		trace := f.TraceFiber(f.edges[e].word.Addr())
		for _, frame := range trace.Folded() {
			fn := f.newFunction(frame)
			frames = append(frames, task.Frame{Frame: fn.Frame, Library: fn.library})
		}
		return frames, trace.Incomplete
	}
	for steps := 0; e != none; e, steps = f.edges[e].after, steps+1 {
		if steps == mostSteps {
			return frames, fmt.Sprintf("only the first %d steps of the chain are shown", mostSteps)
		}
		for _, c := range f.callsOf(e) {
			frames = append(frames, f.frameOf(c))
		}
		if more := int(f.edges[e].repeats - 1); more > 0 {
			last := &frames[len(frames)-1]
			last.Fold = &stack.Fold{Frames: more, Calls: []stack.Calls{{Function: last.Function, Frames: more}}}
		}
	}
	return frames, ""
}

func (f *finder) callsOf(e int32) []call {
	callback, _, ok := f.callbackAt(f.edges[e].word)
	if !ok {
		return nil
	}
	return f.appendCalls(nil, callback)
}

func (f *finder) frameOf(c call) task.Frame {
	frame := task.Frame{Frame: c.Frame, Library: c.library, Role: c.role}
	if c.module() == "Lwt" {
		frame.Function = combinator(c.closure)
	}
	if f.Captured != nil && !c.library {
		frame.Variables = f.Captured(c.block)
	}
	return frame
}

// isSignalled reports whether a wait is ended by whoever holds a value, as opposed to the scheduler or the holder of a lock.
func isSignalled(k task.Kind) bool {
	switch k {
	case task.IO, task.Timer, task.Job, task.Process, task.Scheduler, task.Cancel, task.Switch, task.Mutex, task.Pool, task.Channel:
		return false
	default:
		return true
	}
}

// describeWait describes the wait of the task that starts at an edge.
func (f *finder) describeWait(e int32) task.Wait {
	w := f.awaited(e)
	out := task.Wait{Kind: w.kind, Addr: w.object.Addr()}
	if w.kind != task.Promise && out.Addr == f.nodes[f.edges[e].from].addr {
		out.Addr = 0 // only the task itself is known
	}
	if isSignalled(w.kind) || w.capacity > 0 {
		out.Name = f.nameOf(e, w)
	}
	if isSignalled(w.kind) {
		out.HeldBy = f.describeReach(w.reach)
	}
	if w.fd != none {
		out.FD = new(int(w.fd))
		if d, ok := f.Runtime.Process().Descriptor(*out.FD); ok {
			out.Descriptor = d.String()
		}
	}
	if w.hasDue {
		out.DueSeconds = new(math.Round(w.due*1000) / 1000)
	}
	out.Text = waitText(w, out)
	return out
}

func waitText(w wait, out task.Wait) string {
	thing := string(w.kind) + " " + cmp.Or(out.Name, out.Addr.String())
	if out.Addr == 0 {
		thing = "a " + string(w.kind)
	}
	switch w.kind {
	case task.IO:
		return ioText(w, out)
	case task.Timer:
		return timerText(w)
	case task.Stream, task.Mailbox:
		return map[string]string{"put": "room in ", "take": "an element of "}[w.action] + thing
	case task.Pool:
		return "a member of " + thing
	case task.Channel:
		return "its turn on " + thing
	case task.Queue:
		return "its turn in " + thing
	case task.Job:
		return "a job on another thread"
	case task.Process:
		return "a child process to end"
	case task.Switch:
		return "the other fibers of its switch"
	case task.Cancel:
		return "its own cancellation"
	case task.Scheduler:
		return "its turn to run"
	case task.Effect:
		return "the handler of an effect"
	default:
		return thing
	}
}

func ioText(w wait, out task.Wait) string {
	text := map[string]string{"read": "input", "write": "room to write", "": "input or output"}[w.action]
	if out.FD != nil {
		text += fmt.Sprintf(" on fd %d", *out.FD)
	}
	if out.Descriptor != "" {
		text += " (" + out.Descriptor + ")"
	}
	return text
}

func timerText(w wait) string {
	duration := func(seconds float64) string {
		const longest = 1e9 // a Duration ends at 292 years
		if seconds > longest {
			return "ever"
		}
		d := time.Duration(seconds * float64(time.Second))
		if d < 10*time.Second {
			return d.Round(time.Millisecond).String()
		}
		return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Round(time.Second).String())
	}
	text := "a timer"
	if w.seconds > 0 {
		text += " of " + duration(w.seconds)
	}
	switch {
	case !w.hasDue:
		return text
	case w.due < 0:
		return text + ", overdue by " + duration(-w.due)
	}
	return text + ", due in " + duration(w.due)
}

// nameOf returns what the program calls the thing that the task at e waits for, or "".
func (f *finder) nameOf(e int32, w wait) string {
	if name := f.nameByReach(w); name != "" {
		return name
	}
	if name := f.names[w.object]; name != "" {
		return name
	}
	calls := f.callsOf(e)
	switch {
	case len(calls) == 1 && w.kind == task.Promise:
		return f.subject(calls[0].closure, ">>=", ">|=", "let*", "let+", "bind", "map", "backtrace_bind")
	case len(calls) == 2 && w.kind == task.Mutex:
		return f.subject(calls[1].closure, "with_lock")
	}
	return ""
}

// nameByReach returns the variable through which the marker came to a wait, if that is the wait's object itself.
func (f *finder) nameByReach(w wait) string {
	// The first thing to reach a promise is as likely its resolver.
	if w.kind == task.Promise {
		return ""
	}
	is := func(word repr.Word) bool {
		inner, _ := f.r.Constructor(word, 1, 1) // Eio wraps a stream
		return word == w.object || inner[0] == w.object
	}
	if c, ok := f.closureAt(repr.Word(w.reach.closure)); ok {
		if held, err := f.r.Field(c.whole, int(w.reach.field)); err == nil && is(held) {
			return f.Closures.Layout(c.block).Field(int(w.reach.field)).Name
		}
		return ""
	}
	if root := w.reach.root; root != none && is(repr.Word(f.Roots[root].Addr)) && !strings.HasPrefix(f.Roots[root].Name, "<") {
		return f.RootName(int(root))
	}
	return ""
}

// describeReach names the variable or root through which the marker came to a block.
func (f *finder) describeReach(r reach) string {
	c, ok := f.closureAt(repr.Word(r.closure))
	switch {
	case ok:
		place := c.Function
		if c.File != "" {
			place += fmt.Sprintf(" (%s:%d)", path.Base(c.File), c.Line)
		}
		if name := f.Closures.Layout(c.block).Field(int(r.field)).Name; name != "" {
			return name + " in " + place
		}
		return "a variable of " + place
	case r.root != none:
		return f.RootName(int(r.root))
	}
	return ""
}
