package heap

import (
	"cmp"
	"slices"
)

const (
	// sampleSize is how many nodes are looked at to tell whether a structure is recursive.
	sampleSize = 256
	// manyHeads is where a group is taken for the buckets of a table, whose
	// chains are short.
	manyHeads = 8
)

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
// blocks out of what hangs from some heads. Without types the evidence is that
// one kind of edge recurs along a single path. It returns no rules if the heads
// are not themselves part of such a structure.
func (t *Tree) recursion(heads []node, heaviest node) map[uint16]*rule {
	need := 3
	if len(heads) >= manyHeads {
		need = 2
	}
	sample := t.sample(append([]node{heaviest}, heads[:min(len(heads), manyHeads)]...))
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
	depth := make([]int, len(sample)) // along the rules from a head, or -1
	for i, p := range sample {
		switch {
		case p.parent < 0:
		case depth[p.parent] < 0 || !follows(p.link):
			depth[i] = -1
		default:
			if depth[i] = depth[p.parent] + 1; depth[i] >= need {
				return rules
			}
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
		i, _ := slices.BinarySearchFunc(frontier, p.bytes, func(q probe, bytes int64) int { return cmp.Compare(q.bytes, bytes) })
		frontier = slices.Insert(frontier, i, p)
		frontier = frontier[max(0, len(frontier)-sampleSize):]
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
