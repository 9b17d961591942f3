package locals

import (
	"cmp"
	"path"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// A site is a call or an allocation whose position the frame tables give.
type site struct {
	call  *flow.Call
	block *flow.Block // nil unless it is an allocation
	index int         // among the blocks allocated together, from the last in the source
	// positions are those of the calls that it was inlined through, and last its own.
	positions []typedtree.Position
}

func compareSites(a, b site) int {
	return cmp.Or(cmp.Compare(a.call.PC, b.call.PC), cmp.Compare(b.index, a.index))
}

// A row is an instruction whose position DWARF gives. For inlined code, that is the
// position in the inlined function, and nothing says where the call was.
type row struct {
	PC           core.Addr
	File         string
	Line, Column int
}

func (r row) start() lineColumn { return lineColumn{r.Line, r.Column} }

// rowAt returns the row that starts at pc.
func (f *Function) rowAt(pc core.Addr) (row, bool) {
	i, ok := slices.BinarySearchFunc(f.rows, pc, func(r row, pc core.Addr) int { return cmp.Compare(r.PC, pc) })
	if !ok {
		return row{}, false
	}
	return f.rows[i], true
}

// rowNear returns the row of an operation that takes a few instructions and ends at pc.
func (f *Function) rowNear(pc core.Addr) (row, bool) {
	const longest = 5
	for range longest {
		if r, ok := f.rowAt(pc); ok {
			return r, true
		}
		pc = f.Flow.Behind(pc)
	}
	return row{}, false
}

func isOwn(p *point) bool { return p.call.depth == 0 }

// pointsOfRow returns the points that start where a row does, operands first.
func (f *Function) pointsOfRow(r row) []*point {
	return slices.DeleteFunc(slices.Clone(f.starting[r.start()]), func(p *point) bool { return path.Base(p.expr.Span.File) != path.Base(r.File) })
}

// ownPoint returns the point of the function's own text that a row comes from, or nil.
func (f *Function) ownPoint(r row) *point {
	return common(slices.DeleteFunc(f.pointsOfRow(r), func(p *point) bool { return !isOwn(p) }))
}

// exactPoint is ownPoint if code with that position runs only when evaluation is there, and else nil.
// The position of a match or a loop also turns up within its cases or its body.
func (f *Function) exactPoint(r row) *point {
	p := f.ownPoint(r)
	if p == nil || p.expr.Span == p.call.fn.Span {
		return nil
	}
	switch p.expr.Kind {
	case typedtree.Match, typedtree.Try, typedtree.For, typedtree.While:
		return nil
	default:
		return p
	}
}

// common returns a point that has what all of several share, or nil if there are none.
// A preprocessor gives many expressions one position.
func common(points []*point) *point {
	if len(points) == 0 {
		return nil
	}
	shared := points[0]
	for _, p := range points[1:] {
		if p.scope == shared.scope && p.call == shared.call {
			continue
		}
		less := *shared
		less.refs = nil
		for !less.scope.encloses(p.scope) {
			less.scope = less.scope.outer
		}
		for !less.arm.encloses(p.arm) {
			less.arm = less.arm.outer
		}
		shared = &less
	}
	return shared
}

func (b *binding) encloses(inner *binding) bool {
	for inner != b && inner != nil {
		inner = inner.outer
	}
	return inner == b
}

// pointsOfSite returns the point for each of a site's positions, as far in as the source
// is known. The first is never nil.
func (f *Function) pointsOfSite(s site) (points []*point) {
	var outer *point
	for depth, position := range s.positions {
		p := common(slices.DeleteFunc(slices.Clone(f.onLine[position.Line]), func(p *point) bool {
			return p.call.depth != depth || !position.Is(p.expr.Span) || p.call.inlinedAt() != outer
		}))
		if p == nil {
			break
		}
		points, outer = append(points, p), p
	}
	if len(points) == 0 {
		return []*point{f.around(s.positions[0].Line, s.positions[0].Start)}
	}
	return points
}

// inlinedAt returns the call that the debug information shows around a, or nil.
func (a *activation) inlinedAt() *point {
	for a.caller != nil && a.caller.call.depth == a.depth {
		a = a.caller.call
	}
	return a.caller
}

// around returns the point for a position that is no expression's: if it is a
// pattern's, that of the match or the let.
func (f *Function) around(line, column int) *point {
	return cmp.Or(common(f.patterns[lineColumn{line, column}]), f.lost)
}

// pointsOf is pointsAt for a frame, whose pc is a return address unless it is interrupted.
func (f *Function) pointsOf(pc core.Addr, interrupted bool) []*point {
	c := f.Flow.CallAt(pc)
	if interrupted || c == nil {
		return f.pointsAt(pc)
	}
	if s, ok := f.siteOfCall(c.PC); ok {
		return f.pointsOfSite(s)
	}
	if c.SlowPath { // a poll, which goes back to where it was
		return f.pointsAt(pc)[:1]
	}
	if r, ok := f.rowNear(c.PC); ok {
		return f.pointsAt(r.PC)
	}
	return []*point{f.lost}
}

// lookAhead bounds the instructions searched for the next that has a position.
const lookAhead = 200

// pointsAt returns where evaluation is before the instruction at pc, from the function
// itself inwards. Instructions that have no position belong to the next that has one.
func (f *Function) pointsAt(pc core.Addr) []*point {
	if pc < f.Flow.Body || pc == f.Flow.Body && f.isAtEntry(pc) {
		return []*point{f.entry}
	}
	for _, at := range f.Flow.Ahead(pc, lookAhead) {
		if s, ok := f.siteOfCall(at); ok {
			return f.pointsOfSite(s)
		}
		if r, ok := f.rowAt(at); ok {
			if p := f.exactPoint(r); p != nil {
				return []*point{p}
			}
			if points := f.inlinedRow(r); points != nil {
				return points
			}
		}
		if f.Flow.IsFilling(at) { // that belongs to the allocation behind
			break
		}
	}
	// The next choice of ways comes first. What was in scope at the last position still is.
	inLoop := false
	back := func(at core.Addr) core.Addr {
		if behind := f.Flow.Behind(at); behind != 0 {
			return behind
		}
		inLoop = true
		return f.Flow.Entering(at)
	}
	for at, n := pc, uint64(0); at != 0 && n < f.Symbol.Size; at, n = back(at), n+1 {
		var past point
		if r, ok := f.rowAt(at); ok && f.isOwnRow(r) && (!f.Flow.IsFilling(at) || f.exactPoint(r) != nil) {
			past = *cmp.Or(f.ownPoint(r), f.around(r.Line, r.Column))
		} else if s, ok := f.siteOfCall(at); ok {
			past = *f.pointsOfSite(s)[0]
		} else {
			continue
		}
		if at != pc {
			past.refs = nil
		}
		if inLoop { // any name may have been bound again since
			past.scope = past.scope.neverShadowed(f.Source)
		}
		return []*point{&past}
	}
	return []*point{f.lost}
}

// isAtEntry reports whether a stop at the first instruction of the body is one at the function's entry.
func (f *Function) isAtEntry(pc core.Addr) bool { return pc == f.Symbol.Addr || pc == f.Flow.Reentry }

// siteOfCall returns the site of the call instruction at pc: its first, if it allocates.
func (f *Function) siteOfCall(pc core.Addr) (site, bool) {
	i, ok := slices.BinarySearchFunc(f.sites, pc, func(s site, pc core.Addr) int { return cmp.Compare(s.call.PC, pc) })
	if !ok {
		return site{}, false
	}
	return f.sites[i], true
}

// isOwnRow reports whether a row is from the function's own text, and not from inlined code.
func (f *Function) isOwnRow(r row) bool {
	if f.ownPoint(r) != nil {
		return true
	}
	isWithin := func(fn *typedtree.Func) bool {
		s := fn.Span
		return path.Base(s.File) == path.Base(r.File) && (s.Line < r.Line || s.Line == r.Line && s.Column <= r.Column) && r.Line <= s.EndLine
	}
	return len(f.pointsOfRow(r)) == 0 && isWithin(f.Source) && !slices.ContainsFunc(f.inlined, isWithin)
}

// inlinedRow works out which call a row of inlined code stands for. It returns nil for
// any other row, and if several calls would fit.
func (f *Function) inlinedRow(r row) []*point {
	if f.isOwnRow(r) {
		return nil
	}
	before, after := f.neighbours(r.PC)
	copies := slices.DeleteFunc(f.pointsOfRow(r), func(p *point) bool { return !liesBetween(p.withCallers()[0], before, after) })
	if p := f.pickCopy(r.PC, copies); p != nil {
		return p.withCallers()
	}
	for _, at := range f.Flow.Ahead(r.PC, lookAhead) {
		if s, ok := f.siteOfCall(at); ok && len(s.positions) > 1 {
			after = f.pointsOfSite(s)[0]
		}
	}
	// The source of what was inlined is not at hand, but it may be the only call that could have been.
	var calls []*point
	for _, p := range f.points {
		if p.isInlined && isOwn(p) && liesBetween(p, before, after) {
			calls = append(calls, p)
		}
	}
	if len(calls) == 0 || slices.ContainsFunc(calls, func(p *point) bool { return p.expr.Span.Line != calls[0].expr.Span.Line }) {
		return nil
	}
	return []*point{common(calls)}
}

// neighbours returns the points of the function's own code that run just before and just after pc. Either may be nil.
func (f *Function) neighbours(pc core.Addr) (before, after *point) {
	own := func(at core.Addr) *point {
		if r, ok := f.rowAt(at); ok {
			return f.exactPoint(r)
		}
		return nil
	}
	for at, n := pc, 0; at != 0 && before == nil && n < lookAhead; at, n = f.Flow.Behind(at), n+1 {
		before = own(at)
	}
	// Inlined code may branch, but all its ways out lead to the same place.
	f.Flow.Reach(pc, func(at core.Addr) bool {
		p := own(at)
		if p != nil && (after == nil || p.order > after.order) {
			after = p
		}
		return p == nil
	})
	return before, after
}

// liesBetween reports whether evaluation can pass p on its way from one point to another. Either may be nil.
func liesBetween(p, before, after *point) bool {
	onPath := func(q *point) bool { return q == nil || p.arm.encloses(q.arm) || q.arm.encloses(p.arm) }
	isLater := before == nil || before.order < p.order
	isEarlier := after == nil || p.order <= after.order || p.loop != nil && after.loop.encloses(p.loop)
	return isLater && isEarlier && onPath(before) && (onPath(after) || after.arm.outer.encloses(p.arm) && after.order > p.order && before != nil)
}

// pickCopy returns the one among several copies of an inlined expression that the code at pc is of, or nil.
func (f *Function) pickCopy(pc core.Addr, copies []*point) *point {
	if len(copies) == 0 {
		return nil
	}
	if !slices.ContainsFunc(copies, func(p *point) bool { return p.call != copies[0].call }) {
		return common(copies)
	}
	// Each copy computes other values, and makes other calls.
	for _, at := range f.Flow.Ahead(pc, lookAhead) {
		if r, ok := f.rowAt(at); ok && f.isOwnRow(r) {
			break
		}
		s, isCall := f.siteOfCall(at)
		var fit []*point
		for _, p := range copies {
			if isCall && slices.ContainsFunc(f.pointsOfSite(s), func(q *point) bool { return q.call == p.call }) || p.call.computes[at] {
				fit = append(fit, p)
			}
		}
		if len(fit) > 0 && !slices.ContainsFunc(fit, func(p *point) bool { return p.call != fit[0].call }) {
			return common(fit)
		}
	}
	return nil
}

// withCallers returns the inlined calls around p, outermost first, and then p.
func (p *point) withCallers() []*point {
	if caller := p.call.inlinedAt(); caller != nil {
		return append(caller.withCallers(), p)
	}
	return []*point{p}
}

// A Statement is where the code of a line of the function's own text starts or goes on.
type Statement struct {
	PC   core.Addr
	File string
	Line int
}

// Statements puts each of DWARF's rows on the line that evaluation is at. Inlined code
// counts as its call, and the load of a pattern's variable as the line that uses it.
// The result is nil without DWARF or without the source.
func (f *Function) Statements() (list []Statement) {
	for i := 0; f.Source != nil && i < len(f.rows); i++ {
		r := f.rows[i]
		points := f.pointsAt(r.PC)
		if !f.isOwnRow(r) && r.PC != f.Symbol.Addr {
			points = f.inlinedRow(r)
		}
		span := f.Source.Span
		switch {
		case points == nil || points[0].expr == nil && points[0].scope != f.entry.scope:
			continue
		case points[0].expr != nil:
			span = f.bindOf(points[0]).expr.Span
		}
		if path.Base(span.File) == path.Base(f.Source.Span.File) && span.Line > 0 {
			list = append(list, Statement{r.PC, span.File, span.Line})
		}
	}
	return list
}

// HasRows reports whether DWARF has lines for the function.
func (f *Function) HasRows() bool { return len(f.rows) > 0 }

// Inlined returns the position of the code at pc, if that is inlined from another function.
func (f *Function) Inlined(pc core.Addr) (Statement, bool) {
	r, ok := f.rowNear(pc)
	return Statement{r.PC, r.File, r.Line}, ok && f.Source != nil && !f.isOwnRow(r)
}
