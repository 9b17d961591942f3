package inspect

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/value"
)

// Local finds a name as the code of the selected frame would. If it is not found and
// there is no error, it may be that of a unit or a symbol.
func (p *Program) Local(name string) (ref view.Ref, found bool, err error) {
	switch {
	case p.selected != nil:
		return p.selected.lookup(name)
	case p.foreign == nil || isModuleName(name) || isSymbol(name):
		return ref, false, nil
	}
	v, found := p.foreign(name)
	return p.foreignRef(v), found, nil
}

func isModuleName(name string) bool { return unicode.IsUpper(rune(name[0])) }

func (f *frame) lookup(name string) (ref view.Ref, found bool, err error) {
	s, function := f.scope(), f.source.Function
	for _, v := range slices.Backward(s.Variables) {
		if v.Name != name {
			continue
		}
		if ref, held := s.read(v); held {
			return ref, true, nil
		}
		return ref, true, fmt.Errorf("%s is no longer held at this point of %s", name, function)
	}
	if ref, ok := s.instanceVariable(name); ok {
		return ref, true, nil
	}
	switch v := s.visible(name); {
	case v != nil && v.Global:
		ref, err := s.topLevel(v)
		return ref, true, err
	case v != nil:
		return ref, true, s.notHeld(v, function)
	case isModuleName(name) || isSymbol(name):
		return ref, false, nil
	}
	if s.reader != nil && s.reader.Source == nil && f.level == 0 {
		for _, u := range s.reader.Unnamed(s.Variables) {
			if name == "live_"+f.placeName(u.Place) {
				return view.Ref{Word: u.Word}, true, nil
			}
		}
	}
	return ref, false, s.unbound(name, function)
}

// isSymbol reports whether a name is one that the runtime or the compiler gives to the linker.
func isSymbol(name string) bool { return strings.HasPrefix(name, "caml") }

// notHeld is the error for a variable that is in scope in the source, and that the compiled function never has.
func (s frameScope) notHeld(v *typedtree.Var, function string) error {
	if v.In == s.Func {
		return fmt.Errorf("%s is not held at this point of %s", v.Name, function)
	}
	return fmt.Errorf("%s is not held by %s, whose closure has only what it uses", v.Name, function)
}

// unbound is the error for a name that is not in scope. A C library's symbol of that name is not meant.
func (s frameScope) unbound(name, function string) error {
	paths := s.Program.Scope().Exporters(name)
	if s.Func == nil {
		hint := ""
		if len(paths) > 0 {
			hint = "; the top-level value is " + strings.Join(paths, " or ")
		}
		return fmt.Errorf("the variables of %s have no names without its .cmt file (build with -bin-annot, or `dune build @check`), so `locals` lists them by place%s", function, hint)
	}
	if len(paths) > 0 {
		return fmt.Errorf("%s is not bound at this point of %s; did you mean %s?", name, function, strings.Join(paths, " or "))
	}
	names := func(yield func(string) bool) {
		for _, v := range s.Variables {
			yield(v.Name)
		}
	}
	return fmt.Errorf("%s is not bound at this point of %s%s", name, function, query.Suggest(name, names))
}

// visible returns the variable that a name means in the source around the frame's position, or nil.
func (s frameScope) visible(name string) (innermost *typedtree.Var) {
	if s.Func == nil {
		return nil
	}
	here := s.Span
	if here.Line == 0 {
		here = s.Func.Span
	}
	for fn := s.Func; fn != nil && innermost == nil; fn = fn.Parent {
		for _, v := range fn.Vars {
			isRecursive := v == s.Func.Var && s.Func.Group != nil
			if v.Name == name && (v.Scope.Contains(here) || isRecursive) && (innermost == nil || v.Span.Start > innermost.Span.Start) {
				innermost = v
			}
		}
	}
	return innermost
}

// topLevel returns the value of a variable that its unit keeps.
func (p *Program) topLevel(v *typedtree.Var) (view.Ref, error) {
	path, ok := pathOf(v, v.In.Body)
	if !ok {
		return view.Ref{}, fmt.Errorf("a later definition hides this %s, so its unit has no name for it", v.Name)
	}
	return p.evalGlobal(repr.UnitName(p.Locals.UnitOf(v.In)) + "." + path)
}

// pathOf returns the path of v within a structure, unless a later definition hides it.
func pathOf(v *typedtree.Var, structure *typedtree.Expr) (path string, ok bool) {
	for structure != nil && structure.Kind == typedtree.Other && len(structure.Args) == 1 { // a constraint
		structure = structure.Args[0]
	}
	if structure == nil || structure.Kind != typedtree.Sequence {
		return "", false
	}
	for _, item := range structure.Args {
		for i := 0; len(item.Args) == 0 && i < len(item.Bindings); i++ {
			b := item.Bindings[i]
			b.Pattern.Variables(func(bound *typedtree.Var) {
				first, _, _ := strings.Cut(path, ".")
				if bound == v || bound.Name == first {
					path, ok = bound.Name, bound == v
				}
			})
			if inner, found := pathOf(v, b.Value); found && b.Pattern.Whole() != nil {
				path, ok = b.Pattern.Var.Name+"."+inner, true
			} else if found { // an include
				path, ok = inner, true
			}
		}
	}
	return path, ok
}

// evalGlobal evaluates a path with no frame's names in scope.
func (p *Program) evalGlobal(path string) (view.Ref, error) {
	selected, foreign := p.selected, p.foreign
	defer func() { p.selected, p.foreign = selected, foreign }()
	p.selected, p.foreign = nil, nil
	return p.Eval(path, value.Options{})
}

// global returns the value of a name that some unit keeps.
func (p *Program) global(e *typedtree.Expr) (repr.Word, bool) {
	var ref view.Ref
	var err error
	if e.Kind == typedtree.Global {
		ref, err = p.evalGlobal(e.Name)
	} else {
		ref, err = p.topLevel(e.Var)
	}
	return ref.Word, err == nil && !ref.Unset && ref.Decoded == nil
}
