package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/camlscope/camlscope/decode/heap"
)

// A flame is the part of the dominator tree that is wide enough to draw.
type flame struct {
	// Trail leads from the whole heap down to the entry in focus, which is its last.
	Trail []heap.Entry `json:"trail"`
	// Entries are the descendants of that one, each after its parent.
	Entries []heap.Entry `json:"entries"`
}

// tree serves the flame graph under the entry "id".
func (s *server) tree(r *http.Request) ([]byte, error) {
	const depth, widest, narrowest = 14, 200, 400 // narrowest is a fraction of the width
	tree, err := s.target.Tree(s.ctx)
	if err != nil {
		return nil, err
	}
	id := r.URL.Query().Get("id")
	var f flame
	if f.Trail, err = s.trail(tree, id); err != nil {
		return nil, err
	}
	focus := f.Trail[len(f.Trail)-1]
	level := []heap.Entry{focus}
	for d := range depth {
		var below []heap.Entry
		for _, parent := range level {
			children, err := tree.Children(s.ctx, parent.ID, widest)
			if err != nil {
				return nil, err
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
	return json.Marshal(f)
}

func (s *server) trail(tree *heap.Tree, id string) ([]heap.Entry, error) {
	top, err := tree.Children(s.ctx, "", 0)
	if err != nil {
		return nil, err
	}
	trail := []heap.Entry{{Path: "all reachable memory", Children: len(top)}}
	for _, e := range top {
		trail[0].Retained += e.Retained
	}
descent:
	for at := trail[0]; at.ID != id; trail = append(trail, at) {
		children, err := tree.Children(s.ctx, at.ID, 0)
		if err != nil {
			return nil, err
		}
		for _, at = range children {
			if strings.HasPrefix(id+".", at.ID+".") {
				continue descent
			}
		}
		return nil, fmt.Errorf("this heap has no entry %q; the link may be for another target", id)
	}
	return trail, nil
}
