package heap

import (
	"cmp"
	"slices"
	"strings"
)

// A value's place in the dominator tree changes whenever it gains or loses a holder, as when
// a connection opens. It then seems to vanish in one place and appear in another. Once the two
// are recognised as one, the old entry counts as if it had been in the new place all along.
type moves struct {
	to   map[*entry]*entry   // for an old entry
	from map[*entry][]*entry // for a new one

	left    map[*entry]int64 // the bytes that have moved out from below an old entry
	arrived map[*entry]int64 // the old bytes of what has moved in below a new entry
}

func newMoves() moves { return moves{to: map[*entry]*entry{}, from: map[*entry][]*entry{}} }

func (m *moves) leadsToMove(p *pairing) bool {
	return slices.ContainsFunc(p.entries[newer], func(e *entry) bool { return m.arrived[e] > 0 })
}

// identities are what a value that is on one side only may be recognised by, the surest
// first. Each returns "" if it does not apply.
var identities = []func(path string, x Entry) string{
	func(path string, _ Entry) string { return strings.TrimPrefix(path, sharedPrefix) },
	func(path string, x Entry) string {
		name := path[strings.LastIndexAny(path, ". ")+1:]
		if !x.own || strings.HasSuffix(name, ")") {
			return ""
		}
		return name + " : " + x.Name
	},
	func(_ string, x Entry) string {
		if x.Count != 1 || x.Elements == 0 {
			return ""
		}
		return x.Name
	},
}

// findMoves reports whether it found any more. It takes an identity that one pairing has on each side.
func (m *moves) findMoves(pairings []*pairing) (found bool) {
	taken := map[*pairing]bool{}
	isFree := func(p *pairing) bool {
		for ; p != nil; p = p.parent {
			if taken[p] {
				return false
			}
		}
		return true
	}
	var vanished []*pairing
	lone := map[identity][2][]*pairing{}
	for _, p := range pairings {
		side, ok := p.onlySide()
		if ok && side == older {
			vanished = append(vanished, p)
		}
		for _, id := range p.identities() {
			both := lone[id]
			both[side] = append(both[side], p)
			lone[id] = both
		}
	}
	slices.SortStableFunc(vanished, func(a, b *pairing) int { return cmp.Compare(b.Old, a.Old) })
	for _, p := range vanished {
		for _, id := range p.identities() {
			both := lone[id]
			if len(both[older]) != 1 || len(both[newer]) != 1 || !isFree(p) || !isFree(both[newer][0]) {
				continue
			}
			q := both[newer][0]
			taken[p], taken[q], found = true, true, true
			for _, e := range p.entries[older] {
				m.to[e] = q.entries[newer][0]
			}
			m.from[q.entries[newer][0]] = p.entries[older]
		}
	}
	m.settle()
	return found
}

type identity struct {
	kind int
	text string
}

// onlySide returns the side of a pairing that has just one.
func (p *pairing) onlySide() (int, bool) {
	if len(p.entries[older]) == 0 {
		return newer, true
	}
	return older, len(p.entries[newer]) == 0
}

func (p *pairing) identities() (all []identity) {
	side, ok := p.onlySide()
	for kind := 0; ok && kind < len(identities); kind++ {
		if text := identities[kind](p.Path, p.first[side]); text != "" {
			all = append(all, identity{kind, text})
		}
	}
	return all
}

// settle works out what the moves take from the entries above them, and bring.
func (m *moves) settle() {
	m.left, m.arrived = map[*entry]int64{}, map[*entry]int64{}
	for e := range m.to {
		for up := e.parent; up != nil; up = up.parent {
			m.left[up] += e.retained
			if m.to[up] != nil {
				break
			}
		}
	}
	for e, to := range m.to {
		for up := to.parent; up != nil; up = up.parent {
			m.arrived[up] += e.retained - m.left[e]
		}
	}
}
