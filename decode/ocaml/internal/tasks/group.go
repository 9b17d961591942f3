package tasks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/task"
)

// A groupKey is what the tasks of a group have in common.
type groupKey struct {
	library                         string
	stack                           int32
	kind                            task.Kind
	action                          string
	computed                        bool // they wait for a promise that another task computes
	neverWakes, deadlocked, garbage bool
	opener                          int32     // the site of the fiber that runs their switch, or none
	object                          repr.Word // or 0
}

// A group is a set of tasks, by the edges at which they start.
type group struct {
	groupKey
	tasks  []int32
	report task.Group
}

const mostDeadlocked = 16

// group fills in the report.
func (f *finder) group() {
	f.addBareWaits()
	var starts []int32
	for i, e := range f.edges {
		if e.task == int32(i) && !e.dropped {
			starts = append(starts, e.task)
		}
	}
	cycles := f.cycles(starts)
	deadlocked := make([]bool, len(f.edges))
	members := slices.Concat(cycles...)
	for _, e := range members {
		deadlocked[e] = true
	}
	var groups []*group
	byKey := map[groupKey]*group{}
	f.groupOf = make([]*group, len(f.edges))
	for _, e := range starts {
		key := f.keyOf(e, deadlocked[e])
		// A cycle is easier to follow if its tasks are apart, unless there are many.
		if deadlocked[e] && len(members) <= mostDeadlocked {
			key.object = f.awaited(e).object
		}
		if byKey[key] == nil {
			byKey[key] = &group{groupKey: key}
			groups = append(groups, byKey[key])
		}
		f.groupOf[e] = byKey[key]
		f.groupOf[e].tasks = append(f.groupOf[e].tasks, e)
	}
	for _, g := range groups {
		g.report = task.Group{
			Library: g.library, Count: len(g.tasks), Addr: f.nodes[f.edges[g.tasks[0]].from].addr,
			NeverWakes: g.neverWakes, Deadlocked: g.deadlocked, Garbage: g.garbage,
		}
		g.report.Frames, g.report.Incomplete = f.frames(g.tasks[0])
	}
	slices.SortStableFunc(groups, compareGroups)
	for i, g := range groups {
		g.report.ID = i + 1
	}
	for _, g := range groups {
		f.describeGroup(g)
	}
	for _, g := range groups {
		f.report.Tasks = append(f.report.Tasks, g.report)
	}
	f.report.Deadlocks = f.groupCycles(cycles)
}

// addBareWaits makes a task of each wait for the outside world that has no callback, such as that of Lwt_main.run.
func (f *finder) addBareWaits() {
	site := f.addSite(nil)
	for n, node := range f.nodes[:f.promises] {
		if node.wait == none || node.endEdge > node.firstEdge || !node.canWake {
			continue
		}
		if kind := f.waits[node.wait].kind; kind != task.Promise && kind != task.Scheduler {
			f.edges = append(f.edges, edge{from: int32(n), to: none, site: site, task: int32(len(f.edges)), stack: none, after: none})
		}
	}
}

func (f *finder) keyOf(e int32, deadlocked bool) groupKey {
	n := f.edges[e].from
	key := groupKey{
		library: "lwt", stack: f.edges[e].stack, kind: task.Promise, computed: true, opener: none,
		// Without all of the roots, nothing is known to be out of reach.
		neverWakes: !f.nodes[n].canWake && len(f.Heap.Missing) == 0, deadlocked: deadlocked,
	}
	key.garbage = key.neverWakes && !f.isReachable(f.nodes[n].addr)
	if w := f.waitOf(e); w != nil {
		if w.reach.root != none && w.reach.closure == 0 {
			nameLwtQueue(w, f.Roots[w.reach.root].Name)
		}
		key.kind, key.action, key.computed = w.kind, w.action, false
	}
	if int(n) >= f.promises {
		key.library = "effects"
	}
	if _, isEio := f.eioFibers[n]; isEio {
		key.library = "eio"
	}
	if opener, known := f.openers[f.switches[e]]; known {
		key.opener = f.edges[opener].site
	}
	return key
}

// compareGroups puts the largest first, and among equals the program's own, in the order of its source.
func compareGroups(a, b *group) int {
	place := func(g *group) (rank int, file string, line int) {
		if i := slices.IndexFunc(g.report.Frames, func(f task.Frame) bool { return !f.Library }); i >= 0 {
			return 0, g.report.Frames[i].File, g.report.Frames[i].Line
		}
		return 1, "", 0
	}
	rankA, fileA, lineA := place(a)
	rankB, fileB, lineB := place(b)
	return cmp.Or(cmp.Compare(len(b.tasks), len(a.tasks)), cmp.Compare(rankA, rankB),
		cmp.Compare(fileA, fileB), cmp.Compare(lineA, lineB), cmp.Compare(a.kind, b.kind))
}

// groupCycles returns each cycle as the IDs of its groups, from the lowest on, with no repeats.
func (f *finder) groupCycles(cycles [][]int32) (deadlocks [][]int) {
	for _, cycle := range cycles {
		var ids []int
		for _, e := range cycle {
			if g := f.groupOf[e]; g != nil {
				ids = append(ids, g.report.ID)
			}
		}
		ids = slices.Compact(ids)
		if last := len(ids) - 1; last > 0 && ids[last] == ids[0] {
			ids = ids[:last]
		}
		if len(ids) > 0 {
			low := slices.Index(ids, slices.Min(ids))
			deadlocks = append(deadlocks, slices.Concat(ids[low:], ids[:low]))
		}
	}
	slices.SortFunc(deadlocks, slices.Compare)
	return slices.CompactFunc(deadlocks, slices.Equal)
}

// mostExamples is how many of the things that a group waits for, or holds, are described.
const mostExamples = 4

// describeGroup says what a group waits for and who must act first, and tells those what they hold.
func (f *finder) describeGroup(g *group) {
	w := &g.report.WaitsFor
	if g.kind == task.Timer {
		slices.SortStableFunc(g.tasks, func(a, b int32) int { return cmp.Compare(f.waitOf(a).due, f.waitOf(b).due) })
	}
	*w = f.describeWait(g.tasks[0])
	w.Computed = g.computed
	objects, scopes, blockers := map[repr.Word]bool{}, map[repr.Word]bool{}, map[int]bool{}
	for _, e := range g.tasks {
		scopes[f.switches[e]] = true
		object := f.awaited(e).object
		if objects[object] {
			continue
		}
		objects[object] = true
		if len(objects) > 1 && len(objects) <= mostExamples {
			if text := f.describeWait(e).Text; text != w.Text && !slices.Contains(w.Others, text) {
				w.Others = append(w.Others, text)
			}
		}
		for _, h := range f.blockersOf(e) {
			if other := f.groupOf[f.edges[h.edge].task]; other != nil {
				blockers[other.report.ID], w.Guess = true, w.Guess || h.guess
				f.noteHolding(other, e)
			}
		}
	}
	w.Distinct, w.Tasks = len(objects), slices.Sorted(maps.Keys(blockers))
	g.report.Switch = f.describeSwitch(g.tasks[0], len(scopes))
}

// blockersOf returns the edges that hold, or will resolve, what the task that starts at e waits for.
func (f *finder) blockersOf(e int32) []holder {
	switch w := f.waitOf(e); {
	case w == nil:
		return []holder{{edge: f.nodes[f.edges[e].from].input}}
	case w.capacity > 0 || w.kind == task.Switch:
		return f.holders[w.object]
	case w.blocker != none:
		return []holder{{edge: w.blocker}}
	case isSignalled(w.kind) && w.reach.edge != none && f.sites[f.edges[w.reach.edge].site].own:
		return []holder{{edge: w.reach.edge}}
	}
	return nil
}

// noteHolding tells a group that it holds the lock that the task at e waits for.
func (f *finder) noteHolding(g *group, e int32) {
	if w := f.waitOf(e); w == nil || w.capacity == 0 || len(g.report.Holds) == mostExamples {
		return
	}
	if text := f.describeWait(e).Text; !slices.Contains(g.report.Holds, text) {
		g.report.Holds = append(g.report.Holds, text)
	}
}

// describeSwitch names the switch of the fiber at e, which is one of several in its group.
func (f *finder) describeSwitch(e int32, several int) string {
	scope := f.switches[e]
	if scope == 0 {
		return ""
	}
	b, _ := f.r.Pointee(scope) // read before
	word, _ := f.r.EioSwitch(b)
	context, _ := f.r.EioContext(word)
	text := fmt.Sprintf("switch %d", context.ID)
	if several > 1 {
		text = fmt.Sprintf("%d switches such as %d", several, context.ID)
	}
	if opener, known := f.openers[scope]; known && opener == e {
		return text + ", run by this task"
	} else if known && f.groupOf[opener] != nil {
		return fmt.Sprintf("%s, run by task %d", text, f.groupOf[opener].report.ID)
	}
	return text
}
