package locals

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// instance evaluates a method's use of an instance variable. A class learns the index of
// each only when it is built, so the method loads that from its closure.
func (w *walker) instance(e *typedtree.Expr, args []*term) *term {
	if w.call.caller != nil || w.Source.Kind != typedtree.Method {
		return w.unknown()
	}
	field, ok := w.Instances[e.Name]
	if !ok {
		field, ok = w.instanceField(e, len(args) > 0)
	}
	if !ok {
		return w.unknown()
	}
	w.Instances[e.Name] = field
	address := w.elementAddress(w.self, w.captured(field))
	if len(args) > 0 {
		return w.write(e, address, args[0])
	}
	return w.load(flow.Load, address, repr.WordSize, w.reading(e.Span))
}

// instanceField finds the access at e's position, and the field of the closure that its address comes from.
func (w *walker) instanceField(e *typedtree.Expr, isWrite bool) (field int, ok bool) {
	var fields []int
	consider := func(pc core.Addr, address *flow.Value) {
		if r, ok := w.rowNear(pc); ok && r.start() == startOf(e.Span) {
			fields = append(fields, w.closureFields(address)...)
		}
	}
	for _, s := range w.stores() {
		if isWrite {
			consider(s.PC, s.Address)
		}
	}
	for _, v := range w.Flow.Values {
		if _, starts := w.rowAt(v.PC); v.Op == flow.Load && !isWrite && starts && w.isWithinSelf(v.Args[0]) {
			consider(v.PC, v.Args[0])
		}
	}
	if len(slices.Compact(fields)) != 1 {
		return 0, false
	}
	return fields[0], true
}

func (w *walker) isWithinSelf(address *flow.Value) bool {
	return slices.Contains(w.self.values, address) || address.Op == flow.Add && slices.ContainsFunc(address.Args, w.isWithinSelf)
}

// closureFields returns those of the function's own closure that v is computed from.
func (w *walker) closureFields(v *flow.Value) (fields []int) {
	switch v.Op {
	case flow.Load:
		if base, offset := v.Args[0].Offset(); slices.Contains(w.closure.values, base) {
			return []int{int(offset / repr.WordSize)}
		}
	case flow.Add, flow.Mul, flow.ShiftLeft:
		return append(w.closureFields(v.Args[0]), w.closureFields(v.Args[1])...)
	default:
	}
	return nil
}
