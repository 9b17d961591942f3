package stack

import (
	"cmp"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// A Fold stands for a run of frames, all at call sites that the stack has
// shown already. That covers any recursion, whether or not it has a period.
type Fold struct {
	Frames int `json:"frames"`
	// Calls counts the frames by function, most frequent first.
	Calls []Calls `json:"calls"`
}

// Calls is a number of frames of one function.
type Calls struct {
	Function string `json:"function"`
	Frames   int    `json:"frames"`
}

// newFold sums calls, which may name a function more than once.
func newFold(calls []Calls) *Fold {
	slices.SortFunc(calls, func(a, b Calls) int { return cmp.Compare(a.Function, b.Function) })
	f := &Fold{}
	for _, c := range calls {
		f.Frames += c.Frames
		if last := len(f.Calls) - 1; last >= 0 && f.Calls[last].Function == c.Function {
			f.Calls[last].Frames += c.Frames
		} else {
			f.Calls = append(f.Calls, c)
		}
	}
	slices.SortStableFunc(f.Calls, func(a, b Calls) int { return b.Frames - a.Frames })
	return f
}

// maxRecursion is how many frames of one recursion a Builder keeps.
const maxRecursion = 10_000

// A Builder collects the frames of one stack. It folds what a recursion has
// beyond 10,000 frames, so an overflowed stack takes little memory.
// The zero value is ready to use.
type Builder struct {
	frames []Frame
	sites  map[core.Addr]*site
	run    int     // frames since the last new site
	folded []*site // those with frames left out of this run
}

type site struct {
	frames []Frame
	folded int
}

// Add appends the call at pc. If it is kept, describe is called for its frames.
func (b *Builder) Add(pc core.Addr, describe func() []Frame) {
	s, seen := b.sites[pc]
	switch {
	case !seen:
		b.endRun()
		if b.sites == nil {
			b.sites = map[core.Addr]*site{}
		}
		s = &site{frames: describe()}
		b.sites[pc] = s
		b.frames = append(b.frames, s.frames...)
	case b.run < maxRecursion:
		b.run++
		b.frames = append(b.frames, describe()...)
	default:
		s.folded++
		if s.folded == 1 {
			b.folded = append(b.folded, s)
		}
	}
}

func (b *Builder) endRun() {
	var calls []Calls
	for _, s := range b.folded {
		for _, f := range s.frames {
			calls = append(calls, Calls{f.Function, s.folded})
		}
		s.folded = 0
	}
	if calls != nil {
		b.frames[len(b.frames)-1].Fold = newFold(calls)
	}
	b.run, b.folded = 0, nil
}

// Frames returns the stack.
func (b *Builder) Frames() []Frame {
	b.endRun()
	if b.frames == nil {
		return []Frame{}
	}
	return b.frames
}

// minFold is the shortest run that is easier to read folded.
const minFold = 8

// Folded returns the frames with every recursion folded, for people to read.
func (t Trace) Folded() []Frame {
	type position struct {
		pc       core.Addr
		function string
		line     int
	}
	seen := map[position]bool{}
	var out, run []Frame
	for _, f := range t.Frames {
		at := position{f.PC, f.Function, f.Line}
		if seen[at] {
			run = append(run, f)
			continue
		}
		seen[at] = true
		out, run = append(appendRun(out, run), f), run[:0]
	}
	return appendRun(out, run)
}

func appendRun(out, run []Frame) []Frame {
	if len(run) < minFold {
		return append(out, run...)
	}
	var calls []Calls
	for _, f := range run {
		calls = append(calls, Calls{f.Function, 1})
		if f.Fold != nil {
			calls = append(calls, f.Fold.Calls...)
		}
	}
	out[len(out)-1].Fold = newFold(calls)
	return out
}
