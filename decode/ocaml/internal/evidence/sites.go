package evidence

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// readSites notes what one entry of the frame tables shows.
func (f *Function) readSites(c *flow.Call) {
	d := f.program.Runtime.DescriptorAt(c.Return)
	if c.Return == 0 || d == nil {
		return
	}
	offset := int64(repr.WordSize)
	for _, s := range f.program.Runtime.Sites(d) {
		switch {
		case len(s.Positions) == 0:
		case s.Words > 0 && c.Heap != nil:
			f.allocation(s, f.Flow.BlockAt(c.Heap, offset))
		case c.Result != nil && !c.NoReturn:
			f.call(s, c)
		}
		offset += s.Words * repr.WordSize
	}
}

// at returns the only expression at position i of a site that fits. It also reports
// whether the position is that of a function.
func (f *Function) at(s code.Site, i int, fits func(*typedtree.Expr) bool) (found *typedtree.Expr, isFunction bool) {
	tree := f.program.Tree(s.Definitions[i])
	if tree == nil {
		return nil, false
	}
	all := tree.At(s.Positions[i])
	fitting := slices.DeleteFunc(slices.Clone(all), func(e *typedtree.Expr) bool { return !fits(e) })
	if len(fitting) != 1 {
		return nil, len(all) == 1 && all[0].Kind == typedtree.Function
	}
	return fitting[0], false
}

func isApply(e *typedtree.Expr) bool { return e.Kind == typedtree.Apply }

// contextOf returns the copy of a function that position i of a site is in.
func (f *Function) contextOf(s code.Site, i int) *context {
	c := &context{own: f.Source}
	for outer := len(s.Positions) - 1; outer > i; outer-- {
		// A wrapper calls its function at the position of the whole, and adds nothing to the source.
		if call, isWrapper := f.at(s, outer, isApply); !isWrapper {
			c = &context{caller: c, call: call, unit: f.program.Tree(s.Definitions[outer-1])}
		}
	}
	return c
}

// allocation ties a new block, which may be nil, and its fields to the expression that builds it.
func (f *Function) allocation(s code.Site, b *flow.Block) {
	if b == nil || len(b.Values) == 0 {
		return
	}
	e, _ := f.at(s, 0, func(e *typedtree.Expr) bool { return builds(e, b) })
	if e == nil {
		return
	}
	in := f.contextOf(s, 0)
	switch e.Kind {
	case typedtree.Function:
		// The position of a closure never says where it was inlined, and of a set it is any one's.
		if len(e.Func.Group) > 1 {
			return
		}
		in = &context{}
	case typedtree.Apply:
		f.use(b.Fields[0], expression{e.Args[1], in})
	default:
		for i, field := range e.Args {
			f.use(b.Fields[i], expression{field, in})
		}
	}
	f.origins[key{value: b.Values[0]}] = expression{e, in}
}

// builds reports whether e would allocate a block like b.
func builds(e *typedtree.Expr, b *flow.Block) bool {
	switch e.Kind {
	case typedtree.Function:
		return b.Tag == int(repr.ClosureTag)
	case typedtree.Lazy:
		return b.Tag == int(repr.LazyTag) && len(b.Fields) == 1
	case typedtree.Block:
		return b.Tag == int(e.Int) && len(b.Fields) == len(e.Args) && e.Layout != typedtree.Unboxed
	default:
		return e.Primitive() == "%makemutable" && b.Tag == 0 && len(b.Fields) == 1
	}
}

// call ties the arguments and the result of a call to those of its expression.
func (f *Function) call(s code.Site, c *flow.Call) {
	i := 0
	e, isWrapper := f.at(s, i, isApply)
	if isWrapper && len(s.Positions) > 1 { // it passes other arguments than it was given
		i++
		e, _ = f.at(s, i, isApply)
	}
	if e == nil {
		return
	}
	whole := expression{e, f.contextOf(s, i)}
	function, operands := e.Callee()
	if slices.Contains(operands, nil) || strings.HasPrefix(function.Text, "%") {
		return
	}
	args, places := f.arguments(c, whole)
	for i, arg := range args[:min(len(args), len(places))] {
		if !isWrapper {
			f.use(f.Flow.Before(c.PC).At(places[i]), expression{arg, whole.in})
		}
	}
	// The call that completes a partial application has the position of that.
	if args != nil || formOf(f.typeOf(whole)) != types.Function {
		f.origins[key{value: c.Result}] = whole
	}
}

// arguments returns the expressions that a call passes, with their places, or nil unless that is sure.
func (f *Function) arguments(c *flow.Call, e expression) ([]*typedtree.Expr, []flow.Place) {
	r := f.program.Runtime
	function, operands := e.Callee()
	places := r.ArgumentPlaces(len(operands) + 1)
	switch n := r.AppliedArity(c.Target); {
	case function.Kind == typedtree.Send:
	case function.Kind == typedtree.Primitive:
		isConverted := func(p typedtree.Passing) bool { return p != typedtree.AsValue }
		if e.Primitive() != "" && !slices.ContainsFunc(function.Passing, isConverted) {
			return operands, r.CArgumentPlaces()
		}
	case n == len(operands):
		return append(slices.Clip(operands), function), places
	case n > 0 && n < len(operands): // the function took the first ones, and returned a closure
		return operands[len(operands)-n:], places
	case n == 0:
		callee := function.Definition()
		if callee == nil {
			callee = f.program.Source(c.Target)
		}
		if callee != nil && len(callee.Params) == len(operands) && !callee.Tupled && !callee.TailModCons && !callee.HasDefaults() {
			return operands, places
		}
	}
	return nil, nil
}

// use notes that v is the value of e. Either may be nil.
func (f *Function) use(v *flow.Value, e expression) {
	if v == nil || e.Expr == nil || v.Op == flow.Const {
		return
	}
	c, k := e.source(), f.keyOf(v)
	f.clues[k] = append(f.clues[k], c)
	// An optimiser that sees a block being built uses its fields in the place of reads, and
	// one of those may be read from some other block.
	base, i, isLoad := loaded(v)
	if block, field, ok := c.read(); ok && isLoad && i == field && base != f.Closure && block.isFromOutside(c.isMutable()) {
		f.use(base, block)
	}
}
