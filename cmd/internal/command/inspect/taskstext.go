package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/task"
	"github.com/camlscope/camlscope/decode/value"
)

type tasksReport struct {
	task.Report
	all  []task.Group // before any limit
	full bool         // no frame is folded
}

func (r tasksReport) WriteText(p *render.Page) {
	if len(r.Tasks) == 0 {
		r.writeNone(p)
		return
	}
	for _, g := range r.Tasks {
		r.writeGroup(p, g)
		p.Printf("\n")
	}
	total, stuck := 0, 0
	for _, g := range r.all {
		total += g.Count
		if g.NeverWakes {
			stuck += g.Count
		}
	}
	p.Printf("%s", value.Plural(total, "task"))
	if stuck > 0 {
		p.Printf(", of which %s", render.Red(value.Count(stuck)+" can never wake"))
	}
	p.Printf(".\n")
	for _, cycle := range r.Deadlocks {
		r.writeDeadlock(p, cycle)
	}
}

func (r tasksReport) writeNone(p *render.Page) {
	switch {
	case len(r.Missing) > 0:
		p.Printf("No task was found.\n")
	case len(r.Libraries) == 0:
		p.Printf("No tasks: the program uses neither Lwt nor Eio, and has no parked fiber. stack shows its threads.\n")
	default:
		p.Printf("No task is waiting. stack shows what the threads are doing.\n")
	}
}

func (r tasksReport) writeGroup(p *render.Page, g task.Group) {
	noun := cmp.Or(map[string]string{"lwt": "Lwt task", "eio": "Eio fiber"}[g.Library], "fiber")
	verb := "wait"
	if g.Count == 1 {
		verb = "waits"
	}
	heading := render.Bold(fmt.Sprintf("Task %d:", g.ID)).To(render.BlockLink("", g.Addr))
	awaited := render.Bold(g.WaitsFor.Text).To(render.BlockLink("", g.WaitsFor.Addr))
	p.Printf("%s %s %s for %s\n", heading, value.Plural(g.Count, noun), verb, awaited)
	for _, text := range g.WaitsFor.Others {
		p.Printf("  or for %s\n", text)
	}
	if more := g.WaitsFor.Distinct - 1 - len(g.WaitsFor.Others); more > 0 && g.WaitsFor.Others != nil {
		p.Printf("  or for %s more\n", value.Count(more))
	}
	if text := blockerText(g); text != "" {
		p.Printf("  %s\n", render.Plain(text).With(blockerMentions(g.WaitsFor)...))
	}
	if text := fateText(g); text != "" {
		p.Printf("  %s\n", render.Red(text))
	}
	if g.Holds != nil {
		p.Printf("  %s\n", render.Yellow("holds "+strings.Join(g.Holds, ", ")))
	}
	if g.Switch != "" {
		p.Printf("  %s\n", render.Dim("in "+g.Switch))
	}
	r.writeFrames(p, g)
}

// listedTasks is how many tasks a sentence names.
const listedTasks = 8

func taskList(ids []int) string {
	text := render.Join(cli.FirstOf(ids, listedTasks), ", ")
	switch {
	case len(ids) == 1:
		return "task " + text
	case len(ids) > listedTasks:
		text += ", ..."
	}
	return "tasks " + text
}

// blockerText says who must act before a wait can end.
func blockerText(g task.Group) string {
	w := g.WaitsFor
	var who []string
	if w.Tasks != nil {
		who = append(who, taskList(w.Tasks))
	}
	if w.HeldBy != "" {
		who = append(who, w.HeldBy)
	}
	subject := strings.Join(who, ", through ")
	switch {
	case w.Kind == task.Mutex && who == nil:
		return "its holder is not known: it is running, or has not left code that unlocks it"
	case who == nil:
		return ""
	case w.Guess:
		return "probably held by " + subject + ", which is going to unlock it"
	case w.Kind == task.Mutex || w.Kind == task.Pool:
		return "held by " + subject
	case w.Kind == task.Switch:
		return "still running: " + subject
	case w.Computed:
		return "computed by " + subject
	case w.Kind == task.Promise:
		return "its resolver can be reached from " + subject
	}
	return "can be woken from " + subject
}

func fateText(g task.Group) string {
	var text string
	switch {
	case g.Deadlocked:
		text = "deadlocked"
	case !g.NeverWakes:
		return ""
	case g.WaitsFor.Tasks != nil:
		text = "can never wake, because " + taskList(g.WaitsFor.Tasks) + " cannot"
	case g.WaitsFor.Kind == task.Promise:
		text = "can never wake: nobody holds the resolver"
	default:
		text = "can never wake: nobody else holds what it waits for"
	}
	if g.Garbage {
		text += " (it is garbage, not yet collected)"
	}
	return text
}

func (r tasksReport) writeFrames(p *render.Page, g task.Group) {
	width := 0
	for _, f := range g.Frames {
		if r.full || !f.Library {
			width = max(width, min(render.Columns(frameName(f.Frame)), widestName))
		}
	}
	for rest := g.Frames; len(rest) > 0; {
		folded := slices.IndexFunc(rest, func(f task.Frame) bool { return r.full || !f.Library })
		if folded < 0 {
			folded = len(rest)
		}
		if folded > 0 {
			text := render.Shorten(libraryText(rest[:folded]), max(p.Width-4, widestName))
			p.Printf("    %s\n", render.Dim(text).To(render.ViewLink("tasks", "task", strconv.Itoa(g.ID), "show", "full")))
		} else {
			writeTaskFrame(p, rest[0], width)
		}
		rest = rest[max(folded, 1):]
	}
	if len(g.Frames) == 0 {
		p.Printf("    %s\n", render.Dim("(no callback follows it)"))
	}
	if g.Incomplete != "" {
		p.Printf("    %s %s\n", render.Yellow("incomplete:"), g.Incomplete)
	}
}

// libraryText names the first function of a run of frames, and the other modules that it passes through.
func libraryText(frames []task.Frame) string {
	var names []string
	shown := map[string]bool{}
	for _, f := range frames {
		name := strings.ReplaceAll(f.Function, ".(fun)", "")
		key, _, _ := strings.Cut(name, ".")
		if key == "Lwt" { // each of its combinators says something
			key = name
		}
		if !shown[key] && f.Lang == stack.OCaml && (key != "Stdlib" || names == nil) {
			shown[key], names = true, append(names, name)
		}
	}
	switch more := len(frames) - len(names); {
	case names == nil:
		names = append(names, value.Plural(more, "frame")+" of C")
	case more > 0:
		names = append(names, value.Count(more)+" more")
	}
	return "[" + strings.Join(names, ", ") + "]"
}

var roleTexts = map[task.Role]string{task.Handler: " (on an exception)", task.Finaliser: " (finally)", task.Callback: " (yet to be called)"}

func writeTaskFrame(p *render.Page, f task.Frame, width int) {
	p.Printf("%s\n", render.Plain(frameLine(p, "    ", f.Frame, width, roleTexts[f.Role])).With(frameMention(f.Frame)))
	const leastRoom = 30
	for _, v := range f.Variables {
		label := "      " + v.Name + " ="
		p.Printf("%s %s\n", render.Dim(label), summary(v.Value, max(p.Width-len(label)-1, leastRoom)))
	}
	writeFold(p, "    ", f.Fold)
}

func (r tasksReport) writeDeadlock(p *render.Page, cycle []int) {
	heading := "Deadlock:"
	if slices.ContainsFunc(cycle, func(id int) bool { return r.all[id-1].WaitsFor.Guess }) {
		heading = "Probable deadlock:"
	}
	p.Printf("\n%s %s -> %d\n", render.Red(heading), render.Join(cycle, " -> "), cycle[0])
	for _, id := range cycle {
		g := r.all[id-1]
		waiter := render.Plain(strconv.Itoa(id)).With(taskMention(id))
		awaited := render.Plain(g.WaitsFor.Text).To(render.BlockLink("", g.WaitsFor.Addr))
		p.Printf("  task %s waits for %s, %s\n", waiter, awaited, render.Plain(blockerText(g)).With(blockerMentions(g.WaitsFor)...))
	}
}
