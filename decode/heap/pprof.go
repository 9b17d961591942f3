package heap

import (
	"context"
	"io"

	"github.com/google/pprof/profile"
)

// profileDetail is the inverse of the share of the heap below which an entry
// gets no frame of its own in a profile.
const profileDetail = 20000

// WriteProfile writes the tree as a gzipped pprof profile whose stacks are
// retaining paths. Its frames have neither addresses nor array indices, so the
// profiles of different processes merge.
func (t *Tree) WriteProfile(ctx context.Context, w io.Writer) error {
	t.a.mu.Lock()
	defer t.a.mu.Unlock()
	// A profile shows no types, and needs them only for the names of fields.
	defer func(usual int64) { t.detail = usual }(t.detail)
	t.detail = 20
	p := profiler{Tree: t, frames: map[string]*profile.Location{}}
	p.profile.SampleType = []*profile.ValueType{{Type: "inuse_space", Unit: "bytes"}}
	p.profile.PeriodType, p.profile.Period = &profile.ValueType{Type: "space", Unit: "bytes"}, 1
	p.profile.Mapping = []*profile.Mapping{{ID: 1, HasFunctions: true}}
	for _, reason := range t.a.Missing {
		p.profile.Comments = append(p.profile.Comments, "incomplete: "+reason)
	}
	if err := p.add(ctx, t.root, nil); err != nil {
		return err
	}
	return p.profile.Write(w)
}

type profiler struct {
	*Tree
	profile profile.Profile
	frames  map[string]*profile.Location
}

// add samples an entry, whose stack is given, and what lies below it.
func (p *profiler) add(ctx context.Context, e *entry, stack []*profile.Location) error {
	if err := p.expand(ctx, e); err != nil {
		return err
	}
	self := e.retained
	for _, c := range e.children {
		if c.retained*profileDetail < p.root.retained {
			break
		}
		p.name(c)
		if err := p.add(ctx, c, append([]*profile.Location{p.frame(c.pattern)}, stack...)); err != nil {
			return err
		}
		self -= c.retained
	}
	if self > 0 {
		if e == p.root {
			stack = []*profile.Location{p.frame("small roots")}
		}
		p.profile.Sample = append(p.profile.Sample, &profile.Sample{Location: stack, Value: []int64{self}})
	}
	return nil
}

func (p *profiler) frame(name string) *profile.Location {
	if p.frames[name] == nil {
		id := uint64(len(p.frames) + 1)
		// With no system name, pprof does not take the path for C++ and drop its parentheses.
		f := &profile.Function{ID: id, Name: name}
		p.frames[name] = &profile.Location{ID: id, Mapping: p.profile.Mapping[0], Line: []profile.Line{{Function: f}}}
		p.profile.Function = append(p.profile.Function, f)
		p.profile.Location = append(p.profile.Location, p.frames[name])
	}
	return p.frames[name]
}
