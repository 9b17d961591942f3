package memory

import (
	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// nameStatic gives a path to each static block among matches that is part of a
// global constant. The collector needs no root for those, so the analysis has none.
func nameStatic(s *cli.Session, matches []heap.Match) {
	const mostValues = 200_000
	wanted := map[core.Addr]*heap.Match{}
	for i, m := range matches {
		if m.Static && m.Path == "" {
			wanted[m.Addr] = &matches[i]
		}
	}
	lister, ok := s.Runtime().(lang.GlobalLister)
	if !ok || len(wanted) == 0 {
		return
	}
	// Only the program's own units: listing the others would read the type files of every library.
	queue, _ := lister.Globals(func(unit string) bool { return !lister.Installed(unit) }) // the blocks then stay unnamed
	seen := map[core.Addr]bool{}
	for budget := mostValues; len(queue) > 0 && len(wanted) > 0; queue = queue[1:] {
		path, v := queue[0].Path, queue[0].Value
		if v.Addr != 0 && (seen[v.Addr] || s.Process().ModuleAt(v.Addr) == nil) {
			continue
		}
		seen[v.Addr] = true
		if m := wanted[v.Addr]; m != nil {
			m.Path = path
			delete(wanted, v.Addr)
		}
		for child := range v.All {
			budget--
			if budget < 0 || child.Step == "" {
				break
			}
			if child.Value.Kind != value.Int {
				queue = append(queue, lang.Global{Path: path + child.Step, Value: child.Value})
			}
		}
	}
}
