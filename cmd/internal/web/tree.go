package web

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/camlscope/camlscope/cmd/internal/command/memory"
	"github.com/camlscope/camlscope/decode/heap"
)

const wholeHeap = "all reachable memory"

// A subtree is the part of the dominator tree that is wide enough to draw.
type subtree struct {
	// Trail leads from the whole heap down to the entry in focus, which is its last.
	Trail []heap.Entry `json:"trail"`
	// Entries are the descendants of that one, each after its parent.
	Entries []heap.Entry `json:"entries"`
}

// tree serves the entries under the entry "id". The page has no more use for it, but scripts may.
func (s *server) tree(r *http.Request) (f subtree, err error) {
	const depth, widest, narrowest = 14, 200, 400 // narrowest is a fraction of the width
	_, tree, err := memory.Dominators(s.ctx, s.target.session, "the flame graph")
	if err != nil {
		return f, err
	}
	f.Trail, err = s.trail(tree, r.URL.Query().Get("id"))
	if err != nil {
		return f, err
	}
	focus := f.Trail[len(f.Trail)-1]
	level := []heap.Entry{focus}
	for d := range depth {
		var below []heap.Entry
		for _, parent := range level {
			children, err := tree.Children(s.ctx, parent.ID, widest)
			if err != nil {
				return f, err
			}
			for _, child := range children {
				// The first level is also listed, so it keeps its small entries.
				wide := child.Retained*narrowest >= focus.Retained
				if wide || d == 0 {
					f.Entries = append(f.Entries, child)
				}
				if wide {
					below = append(below, child)
				}
			}
		}
		level = below
	}
	return f, nil
}

// trail returns the entries from the whole heap down to the one with an id.
func (s *server) trail(tree *heap.Tree, id string) ([]heap.Entry, error) {
	if s.top == nil {
		top, err := tree.Children(s.ctx, "", 0)
		if err != nil {
			return nil, err
		}
		s.top = top
	}
	trail := []heap.Entry{{Path: wholeHeap, Children: len(s.top)}}
	for _, e := range s.top {
		trail[0].Retained += e.Retained
	}
	for step := range strings.FieldsFuncSeq(id, func(r rune) bool { return r == '.' }) {
		parent, children := trail[len(trail)-1], s.top
		i, err := position(step)
		if err != nil || i >= parent.Children {
			return nil, fmt.Errorf("this heap has no entry %q; the link may be for another target", id)
		}
		if parent.ID != "" {
			children, err = tree.Children(s.ctx, parent.ID, i+1)
			if err != nil {
				return nil, err
			}
		}
		trail = append(trail, children[i])
	}
	return trail, nil
}
