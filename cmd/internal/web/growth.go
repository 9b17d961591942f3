package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/camlscope/camlscope/cmd/internal/command/memory"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/value"
)

// growth is the comparison of two targets, as a tree of the paths that changed.
type growth struct {
	memory.Comparison
	remarks  []string
	byPath   map[string]heap.Change
	children map[string][]heap.Change // by parent, the largest now first
}

func (s *server) compare() (*growth, error) {
	if s.growth != nil {
		return s.growth, nil
	}
	c, err := memory.Compare(s.ctx, s.target.earlier.session, s.target.session)
	if err != nil {
		return nil, err
	}
	g := &growth{Comparison: c, remarks: s.target.remarks, byPath: map[string]heap.Change{"": c.Whole()}, children: map[string][]heap.Change{}}
	for _, change := range c.Changes() {
		g.byPath[change.Path] = change
	}
	for _, change := range c.Changes() {
		if _, ok := g.byPath[change.Parent]; !ok {
			change.Parent = ""
			g.byPath[change.Path] = change
		}
		if change.New > 0 { // what has gone has no width, and is in the table
			g.children[change.Parent] = append(g.children[change.Parent], change)
		}
	}
	for _, list := range g.children {
		slices.SortStableFunc(list, func(a, b heap.Change) int { return cmp.Compare(b.New, a.New) })
	}
	s.growth = g
	return g, nil
}

// growthFlame serves the changes under the path "at". A box is as wide as what it retains now.
func (s *server) growthFlame(r *http.Request) (flame, error) {
	const depth, listed = 16, 50
	g, err := s.compare()
	if err != nil {
		return flame{}, err
	}
	at := r.URL.Query().Get("at")
	if _, ok := g.byPath[at]; !ok {
		return flame{}, fmt.Errorf("nothing changed at %s; the link may be for other snapshots", at)
	}
	var trail []vertex
	for path := at; path != "" && len(trail) < deepest; path = g.byPath[path].Parent {
		trail = append(trail, g.vertex(g.byPath[path]))
	}
	trail = append(trail, g.vertex(g.byPath[""]))
	slices.Reverse(trail)
	f, err := draw(r, trail, depth, value.Bytes)
	if err != nil {
		return f, err
	}
	limit, err := parameter(r, "limit", listed)
	if err != nil {
		return f, err
	}
	f.Page, err = s.target.document(s.ctx, g.Report(at, limit), g.remarks, fullWidth)
	return f, err
}

func (g *growth) vertex(c heap.Change) vertex {
	children := g.children[c.Path]
	v := vertex{link: render.ViewLink("growth", "at", c.Path), count: len(children)}
	v.box = box{Label: pathLabel(c.Path, c.Parent, c.Name), Title: c.Path, What: memory.ChangeText(c), Value: c.New, Shade: changeShade(c)}
	if c.Path == "" {
		v.Label, v.Title = wholeHeap, wholeHeap
	}
	for _, child := range children {
		v.below += child.New
	}
	v.children = func(limit int) (list []vertex, _ error) {
		for _, child := range children[:min(limit, len(children))] {
			list = append(list, g.vertex(child))
		}
		return list, nil
	}
	return v
}

// changeShade says which way a size went, and by how large a part of itself.
func changeShade(c heap.Change) string {
	direction, size := "grew", c.Delta
	if size < 0 {
		direction, size = "shrank", -size
	}
	switch part := float64(size) / float64(max(c.Old, c.New, 1)); {
	case part >= 0.4:
		return direction + "3"
	case part >= 0.1:
		return direction + "2"
	case part >= 0.005:
		return direction + "1"
	}
	return "same"
}
