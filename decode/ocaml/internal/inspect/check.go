package inspect

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
)

// Check implements [debuginfo.Program].
func (p *Program) Check(condition string, pc core.Addr) error {
	c, err := query.ParseCondition(condition)
	fn := p.Locals.Function(pc)
	if err != nil || fn == nil || fn.Source == nil {
		return err
	}
	// Where code is inlined, the condition may be meant for any of the functions.
	for _, scope := range fn.ScopesAt(pc, true) {
		s := frameScope{Program: p, Scope: scope}
		err = c.Check(func(names []string) (*query.Type, []string, error) { return s.typeOf(names, p.Source(pc).Function) })
		if err == nil {
			break
		}
	}
	return err
}

// typeOf is a [query.Scope].
func (s frameScope) typeOf(names []string, function string) (*query.Type, []string, error) {
	for _, v := range slices.Backward(s.Variables) {
		if v.Name == names[0] {
			return view.Static(v.Type()), names[1:], nil
		}
	}
	v := s.visible(names[0])
	switch {
	case slices.ContainsFunc(s.declared(), func(e *typedtree.Expr) bool { return e.Name == names[0] }), v != nil && v.Scoped && v.Global, isSymbol(names[0]):
		return nil, nil, nil
	case v != nil && v.Global:
		return view.Static(v.Type()), names[1:], nil
	case v != nil:
		return nil, nil, s.notHeld(v, function)
	case !isModuleName(names[0]):
		return nil, nil, s.unbound(names[0], function)
	}
	qualified, err := s.Program.Scope().Qualify(names)
	if err != nil {
		return nil, nil, err
	}
	if unit, n := s.Program.Scope().FindUnit(qualified); n > 0 && (n == len(qualified) || s.Program.Scope().Unnamed(unit) != nil) {
		return nil, nil, nil // the files that would tell are missing
	}
	global, rest, err := s.Program.Scope().Resolve(qualified)
	return view.Static(global.Type), rest, err
}
