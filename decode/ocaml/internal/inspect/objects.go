package inspect

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/locals"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// self returns the object of the method that the scope is in.
func (s frameScope) self() (view.Ref, bool) {
	i := slices.IndexFunc(s.Variables, locals.Variable.IsSelf)
	if i < 0 {
		return view.Ref{}, false
	}
	return s.read(s.Variables[i])
}

// declared returns the instance variables that the class around the scope defines or uses.
func (s frameScope) declared() (list []*typedtree.Expr) {
	add := func(e *typedtree.Expr) {
		if e.Kind == typedtree.Instance && !slices.ContainsFunc(list, func(seen *typedtree.Expr) bool { return seen.Name == e.Name }) {
			list = append(list, e)
		}
	}
	if class := s.class(); class != nil {
		class.Walk(add)
		s.Func.Walk(add) // those that it inherits
	}
	return list
}

// instanceVariable returns one of the object whose method the scope is in.
func (s frameScope) instanceVariable(name string) (view.Ref, bool) {
	all := s.declared()
	i := slices.IndexFunc(all, func(e *typedtree.Expr) bool { return e.Name == name })
	self, ok := s.self()
	if i < 0 || !ok {
		return view.Ref{}, false
	}
	index, ok := s.indexOf(self.Word, name)
	if !ok {
		return view.Ref{}, false
	}
	ref, err := s.Decoder(value.Options{}).Index(view.Ref{Word: self.Word}, index)
	ref.Type = all[i].Type()
	if len(all[i].Args) == 1 { // a definition or an assignment
		ref.Type = all[i].Args[0].Type()
	}
	return ref, err == nil
}

// indexOf returns where an object keeps an instance variable. Only the closures of the
// methods that use it know that, so it looks among those that the scope's class defines.
func (s frameScope) indexOf(object repr.Word, name string) (int, bool) {
	reader := s.Runtime.Reader()
	first, _ := reader.Word(object.Addr()) // a failure shows as a bad table
	table, err := reader.Block(core.Addr(first))
	for i := 0; err == nil && i < table.Wosize(); i++ {
		method, _ := reader.Field(table, i)
		block, blockErr := reader.Block(method.Addr())
		if method.IsInt() || blockErr != nil || !block.Tag().IsFunction() {
			continue
		}
		closure, _ := reader.Closure(block) // a damaged one has no code
		fn := s.Locals.Function(closure.Code)
		if fn == nil || fn.Source == nil || fn.Source.Parent != s.class() {
			continue
		}
		if field, ok := fn.Instances[name]; ok {
			index, err := reader.Field(block, field)
			return int(index.Int()), err == nil && index.IsInt()
		}
	}
	return 0, false
}

// class returns the class or the object around the scope, or nil.
func (s frameScope) class() *typedtree.Func {
	fn := s.Func
	for fn != nil && fn.Kind != typedtree.Class {
		fn = fn.Parent
	}
	return fn
}

func (s frameScope) instanceVariables() (list []debuginfo.Variable) {
	for _, e := range s.declared() {
		if ref, ok := s.instanceVariable(e.Name); ok {
			hidden := slices.ContainsFunc(s.Variables, func(v locals.Variable) bool { return v.Name == e.Name })
			list = append(list, debuginfo.Variable{Name: e.Name, Type: typeName(ref.Type), Value: s.decode(ref), Shadowed: hidden})
		}
	}
	return list
}
