package heap

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/arena"
)

// A Path leads from a root to a block.
type Path struct {
	// Expr is the path in one line, less the middle of a long one. It starts at the user's
	// function, if it passes through one.
	Expr string `json:"path"`
	// Steps counts its steps from the root, before any folding.
	Steps int `json:"steps"`
	// Hops starts with the root.
	Hops []Hop `json:"hops"`
	// Alike names the other roots whose paths end as this one does.
	Alike []string `json:"alike,omitempty"`
}

// A Hop is a step of a path, or a run of steps that repeats.
type Hop struct {
	// Step is the root's name, or what leads here from the hop before.
	Step string `json:"step"`
	// Times is how often Step is taken in a row.
	Times int `json:"times"`
	// Addr and Name are those of the block that the hop ends at.
	Addr core.Addr `json:"addr"`
	Name string    `json:"name"`
}

// Reasons says why a block is alive.
type Reasons struct {
	// Block is the block itself.
	Block Match `json:"block"`
	// Roots counts the roots that reach it, and Paths has the shortest path
	// from some of them: those of the best rank first, and then the nearest.
	Roots int    `json:"roots"`
	Paths []Path `json:"paths"`
	// Referrers are the blocks that point straight at it.
	Referrers Matches `json:"referrers"`
}

// An UnreachableError says that no root keeps a block alive at Addr.
type UnreachableError struct{ Addr core.Addr }

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("no root reaches a block at %v: it is garbage, is held only weakly, or is not a block", e.Addr)
}

// Path returns a shortest path to the block at addr from the best roots that
// reach it. A static block needs no root, and its path is its address.
func (a *Analysis) Path(ctx context.Context, addr core.Addr) (string, error) {
	t, err := a.trailTo(ctx, addr)
	return t.String(), err
}

// FieldPath is Path followed by the step to the block's Fields[i], whatever that holds.
func (a *Analysis) FieldPath(ctx context.Context, addr core.Addr, i int) (string, error) {
	t, err := a.trailTo(ctx, addr)
	if err != nil {
		return "", err
	}
	text, typ := a.rt.Step(addr, t.typ, i)
	return t.then(top, i, text, typ).String(), nil
}

func (a *Analysis) trailTo(ctx context.Context, addr core.Addr) (trail, error) {
	v, ok := a.node(addr)
	if !ok {
		return trail{}, &UnreachableError{addr}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	l, err := a.linked(ctx)
	if err != nil {
		return trail{}, err
	}
	return l.names.trail(v), nil
}

// Why returns up to limit paths to the block at addr, and as many referrers.
// Zero means no limit. If the runtime is a [Narrator], paths that end alike are merged.
func (a *Analysis) Why(ctx context.Context, addr core.Addr, limit int) (Reasons, error) {
	v, ok := a.node(addr)
	if !ok {
		return Reasons{}, &UnreachableError{addr}
	}
	referrers, err := a.referrers(ctx, v, limit)
	if err != nil {
		return Reasons{}, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	l, err := a.linked(ctx)
	if err != nil {
		return Reasons{}, err
	}
	toward, err := a.newTable(int(a.nodes))
	if err != nil {
		return Reasons{}, err
	}
	defer arena.Free(a.store, toward)
	holders := a.searchBack(ctx, l, v, toward)
	r := Reasons{Block: l.names.match(addr), Roots: len(holders), Paths: []Path{}, Referrers: referrers}
	const mostAlike = 100
	endings := map[ending]int{}
	_, narrates := a.rt.(Narrator)
	for i, h := range holders {
		if ctx.Err() != nil || limit > 0 && i >= limit+mostAlike {
			break
		}
		route := []node{h}
		for u := h; u != v; u = toward[u] {
			route = append(route, toward[u])
		}
		path, end := l.names.path(route)
		if j, ok := endings[end]; ok && narrates {
			r.Paths[j].Alike = append(r.Paths[j].Alike, path.Hops[0].Step)
			continue
		}
		if limit > 0 && len(r.Paths) == limit {
			break
		}
		endings[end], r.Paths = len(r.Paths), append(r.Paths, path)
	}
	return r, ctx.Err()
}

// referrers returns the blocks that have a field which points to v.
func (a *Analysis) referrers(ctx context.Context, v node, limit int) (Matches, error) {
	addr := a.address(v)
	refers := func(b *Block) bool { return slices.Contains(b.Fields, uint64(addr)) }
	var b Block
	if a.Scan(&b, addr) && b.Static { // the links leave out pointers to static data
		return a.Find(ctx, refers, limit)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	l, err := a.linked(ctx)
	if err != nil {
		return Matches{}, err
	}
	var f finder
	for _, from := range slices.Compact(slices.Sorted(slices.Values(l.referrersOf(v)))) {
		if from >= a.firstBlock && a.Scan(&b, a.address(from)) && b.Size > 0 && refers(&b) {
			f.add(&b, limit)
		}
	}
	return f.matches(ctx, limit, func(t tally) Match { return l.names.match(t.example) })
}

func cut[T any](list []T, limit int) []T {
	if limit > 0 && len(list) > limit {
		return list[:limit]
	}
	return list
}

// searchBack goes breadth first against the edges. It returns the holders that
// reach v, and sets for each node on the way the next one towards v.
func (a *Analysis) searchBack(ctx context.Context, l *links, v node, toward []node) (holders []node) {
	toward[v] = v
	queue := []node{v}
	for i := 1; len(queue) > 0 && !interrupted(ctx, i); i++ {
		u := queue[0]
		queue = queue[1:]
		if a.isHolder(u) {
			holders = append(holders, u)
			continue
		}
		for _, from := range l.referrersOf(u) {
			if from != top && toward[from] == 0 {
				toward[from] = u
				queue = append(queue, from)
			}
		}
	}
	slices.SortStableFunc(holders, func(x, y node) int { return cmp.Compare(a.holders[x-1].rank, a.holders[y-1].rank) })
	return holders
}

// An ending is what paths that end alike have in common: their text from the user's code
// on, or else a block some steps before the last.
type ending struct {
	text    string
	through node
}

// path spells out a route, which starts at a holder.
func (n *namer) path(route []node) (Path, ending) {
	const sharedSteps = 3
	t := n.origin(route[0])
	steps, types := make([]string, len(route)-1), make([]Type, len(route)-1)
	for i := range steps {
		t, steps[i] = n.advance(t, route[i], route[i+1])
		types[i] = t.typ
		if i == 0 {
			steps[0] = t.root + steps[0]
		}
		if i == 0 && t.function {
			steps[0] = t.String()
		}
	}
	end := ending{text: t.String()}
	if !t.own && len(route) > sharedSteps+1 {
		end = ending{through: route[len(route)-1-sharedSteps]}
	}
	p := Path{Expr: t.String(), Steps: t.steps}
	maxRuns := 24
	if t.function {
		p.Steps = len(steps) - 1
		maxRuns = 200 // this is the one place that shows the way to the function
	}
	for _, r := range foldSteps(steps, maxRuns) {
		v := route[r.end]
		p.Hops = append(p.Hops, Hop{r.step, r.times, n.a.address(v), n.a.describe(v, types[r.end-1]).Name})
	}
	return p, end
}

// A run is a group of steps taken some times in a row, up to but not including steps[end].
type run struct {
	step       string
	times, end int
}

// foldSteps finds the repetitions in a path. If it is still long, its middle
// becomes one run of elided steps.
func foldSteps(steps []string, maxRuns int) []run {
	var runs []run
	for i := 0; i < len(steps); {
		period, times := repetition(steps[i:])
		runs = append(runs, run{strings.Join(steps[i:i+period], ""), times, i + period*times})
		i += period * times
	}
	if len(runs) > maxRuns {
		from, to := maxRuns/3, len(runs)-maxRuns/3
		end := runs[to-1].end
		runs = slices.Replace(runs, from, to, run{Elided, end - runs[from-1].end, end})
	}
	return runs
}

// repetition returns the shortest group of steps that the list starts by
// repeating, and how often. If there is none it returns 1, 1.
func repetition(steps []string) (period, times int) {
	const maxPeriod, minTimes = 8, 4
	for period := 1; period <= maxPeriod; period++ {
		end := period
		for end < len(steps) && steps[end] == steps[end-period] {
			end++
		}
		if end/period >= minTimes {
			return period, end / period
		}
	}
	return 1, 1
}
