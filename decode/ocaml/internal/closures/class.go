package closures

import (
	"cmp"
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// firstVariable is the index of an object's first instance variable.
const firstVariable = 2

// A Class describes the objects that share an array of methods.
type Class struct {
	Type   *types.Type   // named after the class; nil if that is not known
	Fields []types.Field // by index in the object; nil if they are not known
}

// Class describes an object, whose methods tell its class. Names has the instance variables
// by index, as the class's table records them, and is nil if the table is gone.
func (x *Index) Class(object repr.Block, names map[int]string) *Class {
	sources, unit := x.classesOf(object)
	class := new(Class)
	if len(sources) == 0 {
		return class
	}
	own := sources[0]
	if len(sources) == 1 && !own.Inherits {
		name := repr.UnitName(unit) + "." + cmp.Or(own.Name, "(object)")
		class.Type = types.NewDecl(name, 0, func() types.Definition { return types.Definition{Form: types.Object} }).Apply()
	}
	fields := make([]types.Field, object.Wosize())
	var unnamed []int
	for i := firstVariable; i < len(fields); i++ {
		if names[i] == "" {
			unnamed = append(unnamed, i)
			continue
		}
		fields[i].Name = names[i]
		for _, source := range sources {
			if j := slices.IndexFunc(source.InstanceVariables(), func(v *typedtree.Var) bool { return v.Name == names[i] }); j >= 0 {
				fields[i].Type = source.InstanceVariables()[j].Type()
			}
		}
	}
	if class.Type != nil {
		if rest := unrecorded(own, names == nil); len(rest) == len(unnamed) {
			for j, i := range unnamed {
				fields[i] = rest[j]
			}
		}
	}
	for i := firstVariable; i < len(fields); i++ {
		if w, err := x.runtime().Reader().Field(object, i); err != nil || !x.Admits(fields[i].Type, w) {
			return class
		}
	}
	class.Fields = fields
	return class
}

// unrecorded returns the slots that have no name in a class's table, in order: one for the
// variables that its methods capture, then its parameters. With all, its "val"s follow.
func unrecorded(class *typedtree.Func, all bool) (fields []types.Field) {
	field := func(v *typedtree.Var) types.Field { return types.Field{Name: v.Name, Type: v.Type()} }
	if captured := class.CapturedByMethods(); len(captured) > 0 {
		env := &types.Type{Kind: types.KindTuple}
		for _, v := range captured {
			env.Labels, env.Args = append(env.Labels, v.Name), append(env.Args, v.Type())
		}
		fields = append(fields, types.Field{Type: env})
	}
	for _, v := range class.KeptParameters() {
		fields = append(fields, field(v))
	}
	if all {
		for _, v := range class.InstanceVariables() {
			fields = append(fields, field(v))
		}
	}
	return fields
}

// classesOf returns the classes that define an object's methods, and the unit of the first.
func (x *Index) classesOf(object repr.Block) (classes []*typedtree.Func, unit string) {
	const mostMethods = 4096
	reader := x.runtime().Reader()
	w, _ := reader.Field(object, 0) // a bad word is no block either
	methods, err := reader.Block(w.Addr())
	for i := 0; err == nil && methods.Tag() == 0 && i < min(methods.Wosize(), mostMethods); i++ {
		w, _ := reader.Field(methods, i)
		b, err := reader.Block(w.Addr())
		if w.IsInt() || err != nil || !b.Tag().IsFunction() {
			continue
		}
		if l := x.Layout(b); l.Source != nil && l.Source.Kind == typedtree.Method && !slices.Contains(classes, l.Source.Parent) {
			classes, unit = append(classes, l.Source.Parent), cmp.Or(unit, l.Unit)
		}
	}
	return classes, unit
}
