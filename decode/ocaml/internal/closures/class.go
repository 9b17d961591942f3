package closures

import (
	"cmp"
	"maps"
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
	// Self is the type of the objects by their methods, or nil. It shares its variables with Fields.
	Self *types.Type
}

// Class describes an object, whose methods tell its class. Names has the instance variables
// by index, as the class's table records them, and is nil if the table is gone.
func (x *Index) Class(object repr.Block, names map[int]string) *Class {
	sources, unit := x.classesOf(object, names)
	class := new(Class)
	if len(sources) == 0 {
		return class
	}
	own := sources[0]
	if len(sources) == 1 && len(own.Parents) == 0 {
		name := repr.UnitName(unit) + "." + cmp.Or(own.Name, "(object)")
		class.Type = types.NewDecl(name, 0, func() types.Definition { return types.Definition{Form: types.Object} }).Apply()
		class.Self = own.Self()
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
			for _, v := range source.InstanceVariables() {
				if v.Name == names[i] {
					fields[i].Type = v.Type()
				}
			}
		}
	}
	var rest []types.Field
	switch {
	case class.Type != nil:
		rest = unrecorded(own, names == nil)
	case names != nil:
		rest = inherited(sources)
	}
	if len(rest) == len(unnamed) {
		for j, i := range unnamed {
			fields[i] = rest[j]
		}
	}
	if x.admitsFields(object, 0, fields) {
		class.Fields = fields
	}
	return class
}

// unrecorded returns the slots that have no name in a class's table, in order: one for the
// variables that its methods capture, then its parameters. With all, its "val"s follow.
func unrecorded(class *typedtree.Func, all bool) (fields []types.Field) {
	if captured := class.CapturedByMethods(); len(captured) > 0 {
		env := &types.Type{Kind: types.KindTuple}
		for _, v := range captured {
			env.Labels, env.Args = append(env.Labels, v.Name), append(env.Args, v.Type())
		}
		fields = append(fields, types.Field{Type: env})
	}
	vars := class.KeptParameters()
	if all {
		vars = append(vars, class.InstanceVariables()...)
	}
	for _, v := range vars {
		fields = append(fields, types.Field{Name: v.Name, Type: v.Type()})
	}
	return fields
}

// inherited is unrecorded for an object of several classes. An heir's slots come before its
// parent's. It returns nil unless those classes that have any form one line of descent.
func inherited(classes []*typedtree.Func) (fields []types.Field) {
	line := slices.DeleteFunc(slices.Clone(classes), func(c *typedtree.Func) bool { return len(unrecorded(c, false)) == 0 })
	for len(line) > 0 {
		heir := slices.IndexFunc(line, func(c *typedtree.Func) bool {
			return !slices.ContainsFunc(line, func(other *typedtree.Func) bool { return other != c && !c.Descends(other) })
		})
		if heir < 0 {
			return nil
		}
		fields, line = append(fields, unrecorded(line[heir], false)...), slices.Delete(line, heir, heir+1)
	}
	return fields
}

// classesOf returns the classes that define an object's methods, and the unit of the first.
// The array starts with the number of public methods and a mask. Then each has its closure
// and the hash of its name, and the private ones follow.
func (x *Index) classesOf(object repr.Block, names map[int]string) (classes []*typedtree.Func, unit string) {
	const mostWords, firstMethod = 8192, 2
	reader := x.runtime().Reader()
	w, _ := reader.Field(object, 0) // a bad word is no block either
	methods, err := reader.Block(w.Addr())
	if err != nil || methods.Tag() != 0 {
		return nil, ""
	}
	var units []string
	var hashes []int64
	public, _ := reader.Field(methods, 0)
	for i := firstMethod; i < min(methods.Wosize(), mostWords); i++ {
		w, _ := reader.Field(methods, i)
		if i%2 == 1 && int64(i/2) <= public.Int() {
			hashes = append(hashes, w.Int())
		}
		b, err := reader.Block(w.Addr())
		if w.IsInt() || err != nil || !b.Tag().IsFunction() {
			continue
		}
		l := x.Layout(b)
		if l.Source != nil && l.Source.Kind == typedtree.Method && !slices.Contains(classes, l.Source.Parent) {
			classes, unit = append(classes, l.Source.Parent), cmp.Or(unit, l.Unit)
		}
		if l.Unit != "" && !slices.Contains(units, l.Unit) {
			units = append(units, l.Unit)
		}
	}
	for _, u := range units {
		for _, class := range x.classesWith(u, hashes, names) {
			if !slices.Contains(classes, class) && !definesAny(classes, class) {
				classes, unit = append(classes, class), cmp.Or(unit, u)
			}
		}
	}
	return classes, unit
}

// classesWith finds the classes of methods that are too small to have a place in the frame tables.
// It returns those of a unit whose methods and instance variables an object has, except where
// two have a method in common, as either may then be the one.
func (x *Index) classesWith(unit string, hashes []int64, names map[int]string) (found []*typedtree.Func) {
	tree, err := x.scope.Tree(unit)
	if err != nil {
		return nil
	}
	variables := slices.Collect(maps.Values(names))
	lacksMethod := func(name string) bool { return !slices.Contains(hashes, types.Hash(name)) }
	lacksVariable := func(v *typedtree.Var) bool { return names != nil && !slices.Contains(variables, v.Name) }
	for _, f := range tree.Funcs {
		if f.Kind == typedtree.Class && len(f.Methods()) > 0 && !slices.ContainsFunc(f.Methods(), lacksMethod) && !slices.ContainsFunc(f.InstanceVariables(), lacksVariable) {
			found = append(found, f)
		}
	}
	all := slices.Clone(found)
	return slices.DeleteFunc(found, func(f *typedtree.Func) bool { return definesAny(all, f) })
}

// definesAny reports whether another of some classes has a method of the class.
func definesAny(classes []*typedtree.Func, class *typedtree.Func) bool {
	return slices.ContainsFunc(classes, func(other *typedtree.Func) bool {
		return other != class && slices.ContainsFunc(other.Methods(), func(name string) bool { return slices.Contains(class.Methods(), name) })
	})
}
