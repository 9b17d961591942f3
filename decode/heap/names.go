package heap

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	// maxSteps is the longest path that is written out whole.
	maxSteps = 32
	// keptSteps is how much of either end of a longer one is kept.
	keptSteps = 4
	// maxOwnSteps is how far a path goes on from one of the user's functions to the next.
	maxOwnSteps = 6
)

// A trail is the path to a node, less the middle of a long one. It starts at a holder, or
// at one of the user's functions.
type trail struct {
	typ    Type
	holder string // where the whole path starts
	root   string
	steps  int
	head   []step            // the first steps, up to maxSteps
	tail   [keptSteps]string // the last

	own      bool // it starts at the user's global or function
	function bool // the latter
	detoured bool // it has passed through a library's function since
}

// A step leaves by a field of a node that has some type. It is from the top if it leaves a function.
type step struct {
	text  string
	from  node
	field int
	typ   Type
}

func (t trail) then(from node, field int, text string, typ Type) trail {
	taken := step{text, from, field, t.typ}
	t.typ = typ
	if text == "" {
		return t
	}
	t.steps++
	if len(t.head) < maxSteps {
		t.head = append(slices.Clip(t.head), taken)
	}
	copy(t.tail[:], t.tail[1:])
	t.tail[keptSteps-1] = text
	return t
}

// prefix returns the root with the first n steps.
func (t trail) prefix(n int) string {
	path := t.root
	for _, s := range t.head[:n] {
		path += s.text
	}
	return path
}

func (t trail) String() string {
	if t.steps <= maxSteps {
		return t.prefix(t.steps)
	}
	return fmt.Sprintf("%s.(… %d steps)%s", t.prefix(keptSteps), t.steps-2*keptSteps, strings.Join(t.tail[:], ""))
}

// common returns a path that covers both t and o.
func (t trail) common(o trail) string {
	n := 0
	for t.root == o.root && n < min(len(t.head), len(o.head), keptSteps) && t.head[n].text == o.head[n].text {
		n++
	}
	return elide(t.prefix(n))
}

func elide(path string) string { return strings.TrimSuffix(path, Elided) + Elided }

// A namer finds the trails of nodes along their parents.
type namer struct {
	a *Analysis
	*links
	known map[node]trail
	block Block
}

// trail remembers its answers and some points on the way, so that many nodes
// deep in one list cost a single walk.
func (n *namer) trail(v node) trail {
	const searchedJoins = 8
	var below, joins []node
	t, ok := n.known[v]
	for !ok && n.parent[v] != top {
		below = append(below, v)
		if n.isJoin(v) && len(joins) < searchedJoins {
			joins = append(joins, v)
		}
		v = n.parent[v]
		t, ok = n.known[v]
	}
	if !ok {
		t = n.origin(v)
	}
	_, narrates := n.a.rt.(Narrator)
	for i, w := range slices.Backward(below) {
		t, _ = n.advance(t, v, w)
		searched := narrates && !t.own && slices.Contains(joins, w)
		if searched {
			if own, ok := n.fromOwnCode(w); ok {
				own.holder = t.holder
				t = own
			}
		}
		if searched || i%256 < 2 {
			n.known[w] = t
		}
		v = w
	}
	return t
}

// origin returns the trail of a holder or a static block.
func (n *namer) origin(v node) trail {
	if n.a.isHolder(v) {
		return trail{root: n.a.shown(&n.a.holders[v-1]).name}
	}
	return trail{root: n.a.address(v).String()}
}

// advance extends the trail of u along its edge to v, and returns that step too.
func (n *namer) advance(t trail, u, v node) (trail, string) {
	text, typ := Elided, Type(0)
	x, i, isVariable := n.variable(u, v)
	switch {
	case i < 0:
	case n.a.isHolder(u):
		roots := n.a.holders[u-1].roots
		text, typ, t.root, t.own = "", roots[i].Type, roots[i].Name, x.Own
		t.holder = cmp.Or(roots[i].Holder, t.root)
		if len(roots) > 1 && roots[i].Holder == "" {
			text = fmt.Sprintf(".(%d)", i)
		}
	default:
		text, typ = n.a.rt.Step(n.a.address(u), t.typ, i)
	}
	switch {
	case !isVariable || x.Function == "":
	case x.Own && (!t.own || t.detoured || x.InFrame || t.function && !x.Anonymous || t.steps >= maxOwnSteps):
		return trail{holder: t.holder, root: x.Function, own: true, function: true}.then(top, i, Within+x.Step, typ), text
	case t.function && !x.InFrame:
		text = Within + x.Step
	}
	t.detoured = t.detoured || isVariable && x.Function != "" && !x.Own
	return t.then(u, i, text, typ), text
}

// pattern returns a trail without the steps that tell the elements of a collection apart.
func (n *namer) pattern(t trail) string {
	path := t.root
	for _, s := range t.head {
		var d Description
		if s.from != top {
			d = n.a.describe(s.from, s.typ)
		}
		switch {
		case d.Elements > 0 && d.Levels == 0, s.field >= 0 && d.Links>>s.field&1 != 0:
			path = elide(path)
		case d.Links != 0:
			path = elide(path) + s.text
		default:
			path += s.text
		}
	}
	if t.steps > maxSteps {
		return elide(path) + t.tail[keptSteps-1]
	}
	return path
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
