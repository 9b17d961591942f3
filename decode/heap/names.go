package heap

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// maxSteps is the longest path that is written out whole.
	maxSteps = 32
	// keptSteps is how much of either end of a longer one is kept.
	keptSteps = 4
)

// A trail is the path from a holder to a node, less the middle of a long one.
type trail struct {
	typ   Type
	root  string
	steps int
	head  []string          // the first steps, up to maxSteps
	tail  [keptSteps]string // the last
}

func (t trail) then(step string, typ Type) trail {
	t.typ = typ
	if step == "" {
		return t
	}
	t.steps++
	if len(t.head) < maxSteps {
		t.head = append(slices.Clip(t.head), step)
	}
	copy(t.tail[:], t.tail[1:])
	t.tail[keptSteps-1] = step
	return t
}

func (t trail) String() string {
	if t.steps <= maxSteps {
		return t.root + strings.Join(t.head, "")
	}
	return fmt.Sprintf("%s%s.(… %d steps)%s",
		t.root, strings.Join(t.head[:keptSteps], ""), t.steps-2*keptSteps, strings.Join(t.tail[:], ""))
}

// common returns a path that covers both t and o.
func (t trail) common(o trail) string {
	n := 0
	for t.root == o.root && n < min(len(t.head), len(o.head), keptSteps) && t.head[n] == o.head[n] {
		n++
	}
	return elide(t.root + strings.Join(t.head[:n], ""))
}

func elide(path string) string { return strings.TrimSuffix(path, Elided) + Elided }

// A namer finds the trails of nodes along their parents.
type namer struct {
	a      *Analysis
	parent []node
	known  map[node]trail
	block  Block
}

// trail remembers its answers and some points on the way, so that many nodes
// deep in one list cost a single walk.
func (n *namer) trail(v node) trail {
	var below []node
	t, ok := n.known[v]
	for !ok && n.parent[v] != top {
		below = append(below, v)
		v = n.parent[v]
		t, ok = n.known[v]
	}
	if !ok {
		t = n.origin(v)
	}
	for i, w := range slices.Backward(below) {
		t, _ = n.advance(t, v, w)
		if i%256 < 2 {
			n.known[w] = t
		}
		v = w
	}
	return t
}

// origin returns the trail of a holder or a static block.
func (n *namer) origin(v node) trail {
	if n.a.isHolder(v) {
		return trail{root: n.a.holders[v-1].name}
	}
	return trail{root: n.a.address(v).String()}
}

// advance extends the trail of u along its edge to v, and returns that step too.
func (n *namer) advance(t trail, u, v node) (trail, string) {
	step, typ := Elided, Type(0)
	to := n.a.address(v)
	if n.a.isHolder(u) {
		roots := n.a.holders[u-1].roots
		i := slices.IndexFunc(roots, func(r Root) bool { return r.Addr == to })
		step, typ, t.root = "", roots[i].Type, roots[i].Name
		if len(roots) > 1 && roots[i].Holder == "" {
			step = fmt.Sprintf(".(%d)", i)
		}
	} else if from := n.a.address(u); !n.a.isBuffer(v) && n.a.Scan(&n.block, from) {
		if i := slices.Index(n.block.Fields, uint64(to)); i >= 0 {
			step, typ = n.a.rt.Step(from, t.typ, i)
		}
	}
	return t.then(step, typ), step
}

// describe puts any node but the top into words.
func (a *Analysis) describe(v node, t Type) Description {
	switch {
	case a.isHolder(v):
		return Description{Name: "group of roots"}
	case a.isBuffer(v):
		return Description{Name: a.buffers[v-a.firstBuffer].Name}
	}
	return a.rt.Describe(a.address(v), t)
}
