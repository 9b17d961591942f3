package heap

import (
	"cmp"
	"slices"
)

const (
	// sampleSize is how many nodes are looked at to tell whether a structure is recursive.
	sampleSize = 256
	// sampledHeads is how many heads they are taken from, besides the heaviest.
	sampledHeads = 8
)

// A rule says what becomes of the children of spine nodes of one shape.
type rule struct {
	follow uint64 // the slots whose children are spine too
	joint  bool   // the nodes are no elements
	groups [noSlot]*entry
	cells  int64
	cell   node
}

// A structure is the rules for one spine, by shape.
type structure struct {
	rules map[uint16]*rule
	// declared says that the rules come from the runtime, which knows every cell
	// to be of type typ. Otherwise they come from a sample.
	declared bool
	typ      Type
}

// structureOf finds which fields continue the structure that starts at some blocks. The runtime's
// description works at any size, but only sampling finds a recursion through several types.
func (t *Tree) structureOf(heads []node, heaviest node, buckets bool) structure {
	need := 3
	if buckets { // their chains are short
		need = 2
	}
	sampled := t.recursion(heads, heaviest, need)
	s := structure{rules: map[uint16]*rule{}, declared: true, typ: t.names.trail(heads[0]).typ}
	known, seen := t.ruleFor(s, heaviest), sampled[t.weights[heaviest].shape()]
	if known.follow == 0 || seen != nil && seen.follow&^known.follow != 0 {
		return structure{rules: sampled}
	}
	return s
}

func (t *Tree) ruleFor(s structure, v node) *rule {
	shape := t.weights[v].shape()
	if s.rules[shape] == nil {
		s.rules[shape] = new(rule)
		if s.declared {
			d := t.a.describe(v, s.typ)
			s.rules[shape].follow, s.rules[shape].joint = uint64(d.Links), d.Joint
		}
	}
	return s.rules[shape]
}

// A link is a kind of edge: from one shape, through a slot, to another.
type link struct {
	from, to uint16
	slot     slot
}

// A probe is a node in a sample.
type probe struct {
	node   node
	bytes  int64
	parent int // an index into the sample, or -1 for a head
	link   link
}

// recursion finds out which fields make a list, a tree or a longer cycle of
// blocks out of what hangs from some heads. The evidence is that one kind of
// edge recurs need times along a single path. It returns no rules if the heads
// are not themselves part of such a structure.
func (t *Tree) recursion(heads []node, heaviest node, need int) map[uint16]*rule {
	sample := t.sample(append([]node{heaviest}, cut(heads, sampledHeads)...))
	rules := map[uint16]*rule{}
	follows := func(l link) bool { return rules[l.from] != nil && rules[l.from].follow>>l.slot&1 != 0 }
	for _, p := range sample {
		if p.parent >= 0 && !follows(p.link) && recurrences(sample, p) >= need {
			if rules[p.link.from] == nil {
				rules[p.link.from] = new(rule)
			}
			rules[p.link.from].follow |= 1 << p.link.slot
		}
	}
	onSpine := make([]bool, len(sample))
	for i, p := range sample {
		onSpine[i] = p.parent < 0 || onSpine[p.parent] && follows(p.link)
		if onSpine[i] && recurrences(sample, p) >= need {
			return rules
		}
	}
	clear(rules)
	return rules
}

// recurrences counts the edges like p's on the way to it.
func recurrences(sample []probe, p probe) int {
	n := 0
	for q := p; q.parent >= 0; q = sample[q.parent] {
		if q.link == p.link {
			n++
		}
	}
	return n
}

// sample returns the heaviest nodes at or below some heads, parents first.
func (t *Tree) sample(heads []node) []probe {
	var sample, frontier []probe // the frontier's heaviest is last
	push := func(p probe) {
		room := sampleSize - len(sample) // the rest of the frontier would never be reached
		if len(frontier) >= room && p.bytes <= frontier[len(frontier)-room].bytes {
			return
		}
		i, _ := slices.BinarySearchFunc(frontier, p.bytes, func(q probe, bytes int64) int { return cmp.Compare(q.bytes, bytes) })
		frontier = slices.Insert(frontier, i, p)
		frontier = frontier[max(0, len(frontier)-room):]
	}
	for _, v := range heads {
		push(probe{node: v, bytes: t.weights[v].bytes(), parent: -1})
	}
	for len(frontier) > 0 && len(sample) < sampleSize {
		p := frontier[len(frontier)-1]
		frontier = frontier[:len(frontier)-1]
		for _, c := range cut(t.children.of(p.node), maxRecord) {
			w := t.weights[c]
			push(probe{c, w.bytes(), len(sample), link{t.weights[p.node].shape(), w.shape(), w.slot()}})
		}
		sample = append(sample, p)
	}
	return sample
}
