package cmi

import (
	"iter"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
)

// The tags of Typedtree.module_expr_desc. Those after modApply moved in 5.1, and
// are told apart by their size.
const (
	modIdent = iota
	modStructure
	modFunctor
	modApply
)

func isApplyUnit(desc marshal.Value) bool  { return desc.Tag() > modApply && desc.Size() == 1 }
func isUnpack(desc marshal.Value) bool     { return desc.Tag() > modApply && desc.Size() == 2 }
func isConstraint(desc marshal.Value) bool { return desc.Tag() > modApply && desc.Size() == 4 }

// unconstrained returns the description of a module expression, past any constraint on it.
func unconstrained(expr marshal.Value) marshal.Value {
	if desc := expr.Field(0); isConstraint(desc) {
		expr = desc.Field(0)
	}
	return expr.Field(0)
}

// coerceStructure is the tag of a Typedtree.module_coercion that drops or reorders items.
const coerceStructure = 0

// The tags of Typedtree.structure_item_desc.
const (
	strEval          = 0
	strValue         = 1
	strTypeExtension = 4
	strException     = 5
	strModule        = 6
	strRecModule     = 7
	strOpen          = 9
	strClass         = 10
	strInclude       = 12
)

// evaluate returns the module that a Typedtree.module_expr defines, with the
// signatures that constrain it left out. It takes its name from like.
func (f *frame) evaluate(expr marshal.Value, like *module) *module {
	m := &module{lib: f.lib, name: like.name, implicit: like.implicit}
	if !f.lib.enter() {
		return m
	}
	defer f.lib.leave()
	switch desc := expr.Field(0); {
	case desc.Tag() == modIdent:
		return f.moduleAt(desc.Field(0))
	case desc.Tag() == modStructure:
		m.load = func() body { return body{frame: f.structure(desc.Field(0), m)} }
	case desc.Tag() == modFunctor:
		m.body.functor = func(arg, result *module) body {
			return f.with(parameter(desc), arg).evaluate(last(desc, 0), result).force()
		}
	case desc.Tag() == modApply:
		arg := f.evaluate(desc.Field(1), like)
		arg.anonymous = arg.name == like.name
		return f.evaluate(desc.Field(0), like).apply(arg)
	case isApplyUnit(desc):
		return f.evaluate(desc.Field(0), like).apply(f.lib.emptyModule(""))
	case isConstraint(desc):
		return f.evaluate(desc.Field(0), like)
	default: // an unpacked first-class module shows only its type
		m.load = func() body { return f.bodyOf(expr.Field(2), m) }
	}
	return m
}

// structure returns the frame of a Typedtree.structure. Its signature lists every
// binding in source order, shadowed and unexported ones included.
func (f *frame) structure(structure marshal.Value, owner *module) *frame {
	inner := f.instantiate(structure.Field(1), owner)
	for part := range parts(structure) {
		if !part.spliced {
			if it := inner.byIdent[part.module]; it != nil {
				it.source = part.expr
			}
			continue
		}
		included := f.lib.emptyModule(owner.name)
		included.reveal = func() *module { return inner.evaluate(part.expr, owner) }
		for raw := range part.signature.List() {
			if it := inner.byIdent[identOf(raw.Field(0))]; it != nil {
				it.included = included.implementation
			}
		}
	}
	return inner
}

// A part is a module expression directly within a structure.
type part struct {
	tag  int // of its structure item
	expr marshal.Value
	// It is either bound to a name, or its items are spliced in by include or open.
	module    ident
	spliced   bool
	signature marshal.Value
}

func parts(structure marshal.Value) iter.Seq[part] {
	return func(yield func(part) bool) {
		for entry := range structure.Field(0).List() {
			desc := entry.Field(0)
			tag, arg := desc.Tag(), desc.Field(0)
			bound := func(binding marshal.Value) bool {
				return yield(part{tag: tag, module: optionalIdent(binding.Field(0)), expr: last(binding, 2)})
			}
			more := true
			switch tag {
			case strModule:
				more = bound(arg)
			case strRecModule:
				for binding := range arg.List() {
					more = more && bound(binding)
				}
			case strOpen, strInclude:
				more = yield(part{tag: tag, expr: arg.Field(0), spliced: true, signature: arg.Field(1)})
			}
			if !more {
				return
			}
		}
	}
}
