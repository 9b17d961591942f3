package heap

import (
	"cmp"
	"maps"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// A holder is some roots that retain memory together.
type holder struct {
	name    string
	rank    int
	roots   []Root
	repeats []repeat
	shown   bool // it has its final name
}

// A repeat is more addresses that are roots just like one of a holder's.
type repeat struct {
	root  int
	addrs []uint64
}

// addresses returns where the roots point, in some lists.
func (r Roots) addresses() [][]uint64 {
	strong := make([]uint64, len(r.Strong))
	for i, root := range r.Strong {
		strong[i] = uint64(root.Addr)
	}
	return slices.AppendSeq([][]uint64{strong}, maps.Values(r.Repeats))
}

// count returns the number of roots.
func (r Roots) count() int {
	n := len(r.Strong)
	for _, addrs := range r.Repeats {
		n += len(addrs)
	}
	return n
}

// groupRoots returns the holders by rank.
func groupRoots(roots []Root, repeats map[int][]uint64) []holder {
	type reference struct {
		holder int
		addr   core.Addr
	}
	holders := []holder{}
	byName := map[string]int{}
	seen := map[reference]bool{}
	for n, r := range roots {
		if !isPointer(uint64(r.Addr)) {
			continue
		}
		name := cmp.Or(r.Holder, r.Name)
		i, ok := byName[name]
		if !ok {
			i = len(holders)
			byName[name] = i
			holders = append(holders, holder{name: name, rank: r.Rank})
		}
		h, ref := &holders[i], reference{i, r.Addr}
		if repeats[n] != nil {
			h.repeats = append(h.repeats, repeat{len(h.roots), repeats[n]})
		} else if seen[ref] {
			continue
		}
		seen[ref] = true
		h.roots = append(h.roots, r)
	}
	slices.SortStableFunc(holders, func(a, b holder) int { return cmp.Compare(a.rank, b.rank) })
	return holders
}

// shown returns h with its final name. The caller holds a.mu.
func (a *Analysis) shown(h *holder) *holder {
	if !h.shown && a.roots.NameLater != nil && len(h.roots) == 1 && h.roots[0].Holder == "" {
		later := a.roots.NameLater(h.roots[0])
		h.name, h.roots[0].Name, h.roots[0].Type = later.Name, later.Name, later.Type
	}
	h.shown = true
	return h
}

// rootOf returns the index in h.roots of the root that points to addr, or that is repeated for it. It returns -1 if there is none.
func (h *holder) rootOf(addr core.Addr) int {
	if i := slices.IndexFunc(h.roots, func(r Root) bool { return r.Addr == addr }); i >= 0 {
		return i
	}
	for _, r := range h.repeats {
		if slices.Contains(r.addrs, uint64(addr)) {
			return r.root
		}
	}
	return -1
}
