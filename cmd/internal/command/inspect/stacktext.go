package inspect

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
)

// A StackReport is the result of the stack command.
type StackReport struct {
	stack.Report
	full     bool   // nothing is folded or left out
	function string // its frames are never left out
}

// WriteText implements [render.Report].
func (r StackReport) WriteText(p *render.Page) {
	var sections []func()
	var idle []string
	shown := map[string]int{} // the first thread with each stack
	for _, t := range r.Threads {
		if t.Idle && !r.full {
			idle = append(idle, fmt.Sprintf("%d (%s)", t.ID, t.Role))
			continue
		}
		sections = append(sections, func() { r.writeThread(p, t, shown) })
	}
	for _, f := range r.Fibers {
		sections = append(sections, func() {
			p.Printf("%s, such as %s\n", render.Bold(value.Plural(f.Count, cmp.Or(f.Noun, "parked fiber"))), cmp.Or(f.Example, f.Addr.String()))
			r.writeTrace(p, f.Trace)
			p.Aside("The other "+value.Count(len(f.Others)), f.Others)
		})
	}
	var free []string
	if len(r.Threads)-len(idle) > 1 {
		free = r.heldBy(0)
	}
	if idle != nil || free != nil {
		sections = append(sections, func() { writeIdle(p, idle, free) })
	}
	for _, cycle := range r.Deadlocks {
		sections = append(sections, func() { r.writeDeadlock(p, cycle) })
	}
	for i, write := range sections {
		if i > 0 {
			p.Printf("\n")
		}
		write()
	}
	if i := slices.IndexFunc(r.Threads, func(t stack.Thread) bool { return t.EventLoop != "" }); i >= 0 {
		p.Notef("thread %d is in the event loop of %s; tasks shows what is waiting there", r.Threads[i].ID, r.Threads[i].EventLoop)
	}
}

func (r StackReport) heldBy(id int) (names []string) {
	for _, lock := range r.Locks {
		if lock.Thread == id {
			names = append(names, lock.Name)
		}
	}
	return names
}

func writeIdle(p *render.Page, threads, freeLocks []string) {
	if threads != nil {
		p.Printf("%s\n", render.Dim("Idle threads of the runtime: "+strings.Join(threads, ", ")))
	}
	if freeLocks != nil {
		p.Printf("%s\n", render.Dim("Nobody holds "+joinLike(freeLocks)))
	}
}

// joinLike joins names, and gives only the last word of those that start as the first does.
func joinLike(names []string) string {
	start := names[0][:strings.LastIndexByte(names[0], ' ')+1]
	text := names[0]
	for _, name := range names[1:] {
		text += ", " + strings.TrimPrefix(name, start)
	}
	return text
}

func (r StackReport) writeThread(p *render.Page, t stack.Thread, shown map[string]int) {
	heading := fmt.Sprint("Thread ", t.ID)
	if t.ID == 0 {
		heading = "A thread"
	}
	p.Printf("%s", render.Bold(heading))
	if t.Role != "" {
		p.Printf(" (%s)", t.Role)
	}
	switch {
	case t.Fault != nil:
		p.Printf(" %s", render.Red(fmt.Sprintf("crashed with %s at address %v", t.Signal, *t.Fault)))
	case t.Signal != "":
		p.Printf(" %s", render.Red("took "+t.Signal))
	}
	style := render.Plain
	if t.Wait != nil && t.Wait.Abandoned {
		style = render.Red
	}
	if state := cmp.Or(r.waiting(t), t.State); state != "" {
		p.Printf(": %s", style(state).With(waitMentions(t)...))
	}
	p.Printf("\n")
	if held := r.heldBy(t.ID); held != nil && t.ID != 0 {
		p.Printf("  holds %s\n", strings.Join(held, ", "))
	}
	key := traceKey(t.Trace)
	if first, ok := shown[key]; ok && key != "" && !r.full {
		p.Printf("  %s\n", render.Dim(fmt.Sprint("same stack as thread ", first)).With(threadMention(first)))
		return
	}
	shown[key] = t.ID
	if !r.full && t.Fault == nil {
		// They are mostly the C library's, and matter only where C code crashed.
		t.Frames = slices.DeleteFunc(slices.Clone(t.Frames), func(f stack.Frame) bool {
			return f.Lang == stack.C && f.Inlined && frameName(f) != r.function
		})
	}
	r.writeTrace(p, t.Trace)
}

// traceKey is equal for traces that read the same, and empty for one that is like no other.
func traceKey(t stack.Trace) string {
	var key []byte
	for _, f := range t.Frames {
		if f.Values != nil || f.Variables != nil || f.Fold != nil || t.Incomplete != "" {
			return ""
		}
		key = binary.LittleEndian.AppendUint64(key, uint64(f.PC))
	}
	return string(key)
}

func (r StackReport) waiting(t stack.Thread) string {
	if t.Wait == nil {
		return ""
	}
	text := "waits for " + t.Wait.For
	switch holder := t.Wait.Thread; {
	case holder == 0 || !slices.Contains(r.heldBy(holder), t.Wait.For):
		return text
	case holder == t.ID:
		return text + ", which it holds itself"
	case t.Wait.Abandoned:
		return fmt.Sprintf("%s, left locked by thread %d, which has ended", text, holder)
	default:
		return fmt.Sprintf("%s, held by thread %d", text, holder)
	}
}

func (r StackReport) writeDeadlock(p *render.Page, cycle []int) {
	p.Printf("%s %s -> %d\n", render.Red("Deadlock:"), render.Join(cycle, " -> "), cycle[0])
	for _, id := range cycle {
		if i := slices.IndexFunc(r.Threads, func(t stack.Thread) bool { return t.ID == id }); i >= 0 {
			mentions := append([]render.Mention{threadMention(id)}, waitMentions(r.Threads[i])...)
			p.Printf("  %s\n", render.Plain(fmt.Sprintf("thread %d %s", id, r.waiting(r.Threads[i]))).With(mentions...))
		}
	}
}

// widestName is the most columns that the names of frames are padded to.
const widestName = 44

// WriteTrace writes one stack as the stack command does, with its recursions folded.
func WriteTrace(p *render.Page, t stack.Trace) { StackReport{}.writeTrace(p, t) }

func (r StackReport) writeTrace(p *render.Page, t stack.Trace) {
	frames := t.Frames
	if !r.full {
		frames = t.Folded()
	}
	langWidth, width := len(stack.OCaml), 0
	for _, f := range frames {
		langWidth = max(langWidth, len(f.Lang))
		width = max(width, min(render.Columns(frameName(f)), widestName))
	}
	for _, f := range frames {
		writeFrame(p, f, langWidth, width)
	}
	if t.Incomplete != "" {
		p.Printf("  %s %s\n", render.Yellow("incomplete:"), t.Incomplete)
	}
}

func writeFrame(p *render.Page, f stack.Frame, langWidth, width int) {
	lang, style := string(f.Lang), render.Plain
	switch f.Lang {
	case stack.C:
		lang, style = "C", render.Dim
	case stack.OCaml:
		lang = "OCaml"
	}
	p.Printf("%s\n", style(frameLine(p, fmt.Sprintf("  %-*s  ", langWidth, lang), f, width, "")).With(frameMention(f)))
	indent := strings.Repeat(" ", langWidth+4) // as far as the function's name
	writeFrameValues(p, f, indent+"  ")
	writeFold(p, indent, f.Fold)
}

// frameLine returns a frame's name, padded to some width, and its place, between two texts.
func frameLine(p *render.Page, before string, f stack.Frame, width int, after string) string {
	line := fmt.Sprintf("%s%-*s  ", before, width, frameName(f))
	if path.IsAbs(f.File) && render.Columns(line+framePlace(f)) > p.Width {
		f.File = ".../" + path.Base(f.File) // the folder of some build
	}
	return strings.TrimRight(line+framePlace(f)+after, " ")
}

func frameName(f stack.Frame) string {
	switch {
	case f.Mark == stack.SignalHandler:
		return "<signal handler called>"
	case f.Function != "":
		return f.Function
	case f.Inlined:
		return "?"
	case f.Module != "":
		return f.Module + "+" + f.Offset.String()
	}
	return f.PC.String()
}

func framePlace(f stack.Frame) string {
	var parts []string
	switch {
	case f.File != "":
		parts = append(parts, f.File+":"+strconv.Itoa(f.Line))
	case f.Function != "" && strings.Contains(f.Module, ".so"):
		parts = append(parts, f.Module)
	}
	if f.Inlined {
		parts = append(parts, "(inlined)")
	}
	if f.Mark == stack.FiberStart {
		parts = append(parts, "(start of a fiber)")
	}
	return strings.Join(parts, " ")
}

// writeFold says which frames were left out, if any were.
func writeFold(p *render.Page, indent string, f *stack.Fold) {
	const named = 4
	if f == nil {
		return
	}
	var names []string
	var mentions []render.Mention
	for _, c := range cli.FirstOf(f.Calls, named) {
		names = append(names, cmp.Or(c.Function, "?"))
		mentions = append(mentions, render.Mention{Text: c.Function, Link: render.ViewLink("function", "name", c.Function)})
	}
	if len(f.Calls) > named {
		names = append(names, value.Plural(len(f.Calls)-named, "other"))
	}
	text := fmt.Sprintf("... %s of %s", value.Plural(f.Frames, "more frame"), strings.Join(names, ", "))
	p.Printf("%s%s\n", indent, render.Yellow(text).With(mentions...))
}
