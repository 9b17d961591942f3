package locals

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// phis returns the machine's joins at the heads of loops, or else all the others.
func (m *matcher) phis(ofLoops bool) (list []*flow.Value) {
	for _, v := range m.Flow.Values {
		if v.Op == flow.Phi && m.isLoopHead(v.PC) == ofLoops {
			list = append(list, v)
		}
	}
	return list
}

func (f *Function) isLoopHead(pc core.Addr) bool {
	return slices.ContainsFunc(f.Flow.Loops, func(l flow.Loop) bool { return l.Head == pc })
}

// owners returns the term of the given kind that each Phi is known to be.
func (m *matcher) owners(kind termKind) map[*flow.Value]*term {
	owners := map[*flow.Value]*term{}
	for _, t := range m.all {
		for _, v := range t.values {
			if t.kind == kind {
				owners[v] = t
			}
		}
	}
	return owners
}

// findChoices pairs each choice with the Phi whose inputs are its options. Where two
// of either would fit, it takes neither.
func (m *matcher) findChoices() {
	phis, owners := m.phis(false), m.owners(choice)
	claims := map[*flow.Value][]*term{}
	for _, t := range m.all {
		if t.kind != choice || len(t.values) > 0 || slices.ContainsFunc(t.options(), m.isUnknown) {
			continue
		}
		// The compiler may split one join into several, but that is the less likely reading.
		for _, through := range []bool{false, true} {
			fit := slices.DeleteFunc(slices.Clone(phis), func(phi *flow.Value) bool { return owners[phi] != nil || !m.joins(phi, t, through) })
			if len(fit) == 1 {
				claims[fit[0]] = append(claims[fit[0]], t)
			}
			if len(fit) > 0 {
				break
			}
		}
	}
	for _, phi := range phis {
		// Nested conditionals share one join, which is that of the outermost.
		outermost := only(claims[phi], func(t *term) bool {
			return !slices.ContainsFunc(claims[phi], func(other *term) bool { return other.offers(t) })
		})
		if outermost != nil {
			m.learn(outermost, phi)
		}
	}
}

// options returns what a choice may be, looking through the choices within it that are not yet found.
func (t *term) options() (list []*term) {
	for _, option := range t.args {
		if option.kind == choice && len(option.values) == 0 && len(list) < maxOptions {
			list = append(list, option.options()...)
		} else {
			list = append(list, option)
		}
	}
	return list
}

// maxOptions bounds the options of nested choices, which may double at each level.
const maxOptions = 256

// offers reports whether inner is a choice that was nested directly in the choice t.
func (t *term) offers(inner *term) bool { return slices.Contains(t.args, inner) }

func (m *matcher) isUnknown(t *term) bool {
	return m.of(t) == nil && !t.isStatic() && (t.unboxed == nil || m.of(t.unboxed) == nil)
}

// joins reports whether each input of phi is an option of t, and each option an input.
// If through is set, an input may instead be another Phi of options.
func (m *matcher) joins(phi *flow.Value, t *term, through bool) bool {
	options := t.options()
	seen := make([]bool, len(options))
	visited := map[*flow.Value]bool{}
	constants := 0
	var covers func(*flow.Value) bool
	covers = func(v *flow.Value) (fits bool) {
		if visited[v] {
			return true
		}
		visited[v] = true
		for i, option := range options {
			if v != phi && m.mayBe(option, v) {
				seen[i], fits = true, true
			}
		}
		if v.Op == flow.Const {
			constants++
		}
		if fits || v.Op != flow.Phi || v != phi && !through || m.isLoopHead(v.PC) {
			return fits
		}
		return !slices.ContainsFunc(v.Args, func(v *flow.Value) bool { return !covers(v) })
	}
	return covers(phi) && !slices.Contains(seen, false) && constants <= len(options)
}

// mayBe is like is, but takes any fixed address for a constant that has not been found.
func (m *matcher) mayBe(t *term, v *flow.Value) bool {
	if !t.isStatic() || len(t.values) > 0 {
		return m.is(t, v)
	}
	if t.kind == static && (t.expr.Kind == typedtree.Global || t.expr.Kind == typedtree.Local) {
		for v.Op == flow.Load {
			v, _ = v.Args[0].Offset()
		}
		return v.Op == flow.Const
	}
	return v.Op == flow.Const && !repr.Word(v.N).IsInt()
}

// findInductions pairs each variable of a loop with the Phi that starts and steps as it does.
func (m *matcher) findInductions() {
	if len(m.Flow.Loops) == 0 {
		return
	}
	phis, owners, sources := m.phis(true), m.owners(induction), m.sourceLoops()
	claims := map[*flow.Value][]*term{}
	for _, t := range m.all {
		if t.kind != induction || len(t.values) > 0 || len(t.args) != 2 {
			continue
		}
		var fit []*flow.Value
		for _, phi := range phis {
			switch {
			case sources[phi.PC] != t.expr || phi.IsFloat() != t.isFloat:
			case m.is(t.args[0], phi.Args[0]) && m.stepsAs(phi, t):
				m.learn(t, phi)
			case owners[phi] == nil && (m.mayBe(t.args[0], phi.Args[0]) || m.isUnknown(t.args[0])) && m.mayStepAs(phi, t):
				fit = append(fit, phi)
			}
		}
		for _, phi := range fit {
			claims[phi] = append(claims[phi], t)
		}
	}
	if m.found { // those that are certain may settle the others
		return
	}
	for _, phi := range phis {
		if len(claims[phi]) == 1 && only(phis, func(other *flow.Value) bool { return slices.Contains(claims[other], claims[phi][0]) }) == phi {
			m.learn(claims[phi][0], phi)
		}
	}
}

// supposing returns the fingerprint of t if the induction i were phi, or nil.
func (m *matcher) supposing(t, i *term, phi *flow.Value) *flow.Fingerprint {
	switch {
	case t == i:
		return m.sampler.Of(phi)
	case m.of(t) == nil && t.kind == operation:
		return flow.Apply(t.op, m.supposing(t.args[0], i, phi), m.supposing(t.args[1], i, phi))
	}
	return m.of(t)
}

// stepsAs reports whether each round of the loop certainly does the same to phi and to t.
func (m *matcher) stepsAs(phi *flow.Value, t *term) bool {
	next := m.supposing(t.args[1], t, phi)
	return next != nil && !slices.ContainsFunc(phi.Args[1:], func(v *flow.Value) bool { return *m.sampler.Of(v) != *next })
}

// mayStepAs reports whether one of the ways that t may change is a way that phi does.
// If none of them is known, it goes by how t starts.
func (m *matcher) mayStepAs(phi *flow.Value, t *term) bool {
	inputs := map[flow.Fingerprint]bool{}
	var gather func(*flow.Value)
	gather = func(v *flow.Value) {
		if p := *m.sampler.Of(v); !inputs[p] {
			inputs[p] = true
			for i := 0; v.Op == flow.Phi && v != phi && i < len(v.Args); i++ {
				gather(v.Args[i])
			}
		}
	}
	for _, v := range phi.Args[1:] {
		gather(v)
	}
	isKnown := false
	for _, option := range (&term{args: t.args[1:]}).options() {
		if next := m.supposing(option, t, phi); next != nil && option != t {
			isKnown = true
			if inputs[*next] {
				return true
			}
		}
	}
	return !isKnown && !m.isUnknown(t.args[0])
}

// sourceLoops returns the loop of the source that each of the machine's comes from, by its head.
func (m *matcher) sourceLoops() map[core.Addr]*typedtree.Expr {
	loops := slices.Clone(m.Flow.Loops)
	slices.SortFunc(loops, func(a, b flow.Loop) int { return int(a.End-a.Head) - int(b.End-b.Head) })
	sources, taken := map[core.Addr]*typedtree.Expr{}, map[*arm]bool{}
	for _, l := range loops {
		source := m.commonLoop(l)
		for source != nil && taken[source] { // by a loop within this one
			source = source.outer
		}
		if source != nil {
			sources[l.Head], taken[source] = source.loop, true
		}
	}
	return sources
}

// commonLoop returns the innermost loop of the source that holds all the located code of l.
func (m *matcher) commonLoop(l flow.Loop) (common *arm) {
	var points []*point
	for _, r := range m.rows {
		if p := m.exactPoint(r); p != nil && l.Head <= r.PC && r.PC <= l.End {
			points = append(points, p)
		}
	}
	for _, s := range m.sites {
		if l.Head <= s.call.PC && s.call.PC <= l.End {
			points = append(points, m.pointsOfSite(s)[0])
		}
	}
	for i, p := range points {
		if i == 0 {
			common = p.loop
		}
		for common != nil && !common.encloses(p.loop) {
			common = common.outer
		}
	}
	return common
}
