package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/cmd/internal/command/memory"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/value"
)

// retainedFlame serves the dominator tree under the entry with the path "at".
func (s *server) retainedFlame(r *http.Request) (flame, error) {
	const depth, listed = 16, 100
	a, tree, err := memory.Dominators(s.ctx, s.target.session, "the flame graph")
	if err != nil {
		return flame{}, err
	}
	entries, err := s.findEntry(tree, r.URL.Query().Get("at"), r.URL.Query().Get("id"))
	if err != nil {
		return flame{}, err
	}
	var trail []vertex
	above := entries[0]
	for i, e := range entries {
		if i == len(entries)-1 || !isPassedOver(e, entries[i+1]) {
			trail, above = append(trail, s.entryVertex(tree, e, above)), e
		}
	}
	if len(a.Missing) > 0 {
		trail[0].Label = "the reachable memory that could be read"
		trail[0].Title = trail[0].Label
	}
	f, err := draw(r, trail, depth, value.Bytes)
	if err != nil {
		return f, err
	}
	from, _ := parameter(r, "from", 0) // draw has read it
	limit, err := parameter(r, "limit", listed)
	if err != nil {
		return f, err
	}
	within, err := memory.Within(s.ctx, a, tree, entries[len(entries)-1], from, limit)
	if err != nil {
		return f, err
	}
	f.Page, err = s.target.document(s.ctx, within, s.target.remarks, fullWidth)
	return f, err
}

// findEntry returns the trail to the entry with a path. Its id is tried first, but
// in another snapshot that is another entry's. An old link has only the id.
func (s *server) findEntry(tree *heap.Tree, path, id string) ([]heap.Entry, error) {
	const searched = 20_000
	trail, err := s.trail(tree, id)
	if path == "" || err == nil && trail[len(trail)-1].Path == path {
		return trail, err
	}
	largest, err := tree.Top(s.ctx, searched)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(largest, func(e heap.Entry) bool { return e.Path == path })
	if i < 0 {
		return nil, fmt.Errorf("none of the %s largest entries of this heap is at %s; the link may be for another snapshot", value.Count(len(largest)), path)
	}
	return s.trail(tree, largest[i].ID)
}

func (s *server) entryVertex(tree *heap.Tree, e, parent heap.Entry) vertex {
	v := vertex{link: render.EntryLink(e.Path, e.ID), count: e.Children, below: e.Retained - e.Self}
	v.box = box{Label: entryLabel(e, parent), Title: e.Path, What: memory.EntryText(e), Value: e.Retained, Shade: shadeOf(e.Name)}
	if e.ID == "" {
		v.link = render.ViewLink("memory")
	}
	v.children = func(limit int) ([]vertex, error) {
		entries, err := tree.Children(s.ctx, e.ID, limit)
		children := make([]vertex, len(entries))
		for i := 0; i < len(entries) && err == nil; i++ {
			var child heap.Entry
			child, err = s.pastWrappers(tree, entries[i])
			children[i] = s.entryVertex(tree, child, e)
		}
		return children, err
	}
	return v
}

// isPassedOver reports whether the graph draws a child in the place of its parent, as it does
// for the promises on the way to a server's state. The table under the graph has every entry.
func isPassedOver(e, child heap.Entry) bool {
	isTopLevel := !strings.Contains(e.ID, ".")
	return e.IsWrapper() && !isTopLevel && child.Retained*100 > e.Retained*99
}

// pastWrappers returns the entry that is drawn in the place of e.
func (s *server) pastWrappers(tree *heap.Tree, e heap.Entry) (heap.Entry, error) {
	for range deepest {
		if !e.IsWrapper() {
			break
		}
		first, err := tree.Children(s.ctx, e.ID, 1)
		if err != nil || len(first) == 0 || !isPassedOver(e, first[0]) {
			return e, err
		}
		e = first[0]
	}
	return e, nil
}

// entryLabel returns what a path adds to its parent's, if that names anything.
// Where it is only positions, as in .(0).(…), or too long to be spelt out, it returns what is there instead.
func entryLabel(e, parent heap.Entry) string {
	path := strings.TrimPrefix(e.Path, "shared: ")
	if holders, ok := strings.CutPrefix(path, "shared by "); ok {
		return holders + " (shared)"
	}
	return pathLabel(path, strings.TrimPrefix(parent.Path, "shared: "), e.Name)
}

func pathLabel(path, parent, name string) string {
	added, extends := strings.CutPrefix(path, parent)
	function, variable, isHeld := strings.Cut(path, heap.Within)
	if isHeld && !extends { // siblings share the function, and a narrow box shows only the start
		return variable + " in " + function
	}
	if added == "" {
		return path
	}
	const longest = 80
	if strings.Trim(added, ".()[]…0123456789 ") == "" || strings.Contains(added, " steps)") || len(added) > longest {
		return cmp.Or(name, added)
	}
	return strings.TrimLeft(added, " ›")
}
