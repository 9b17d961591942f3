package types

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// maxNameLength is where String gives up: a type that shares its parts can be
// exponentially longer in print than in memory.
const maxNameLength = 1000

// How tightly a context binds, which decides where parentheses go.
const (
	precArrow = iota
	precTuple
	precAtom
)

// String returns t in OCaml syntax.
func (t *Type) String() string {
	var f formatter
	f.write(t, precArrow)
	return f.String()
}

type formatter struct {
	strings.Builder
	vars []*Type // those without a name, in order of appearance
	open []*Type // the types being written, to cut cycles
}

func (f *formatter) text(parts ...string) {
	for _, s := range parts {
		f.WriteString(s)
	}
}

func (f *formatter) write(t *Type, prec int) {
	if t == nil {
		f.text("_")
		return
	}
	if f.Len() > maxNameLength || len(f.open) > maxNesting || slices.Contains(f.open, t) {
		f.text("...")
		return
	}
	f.open = append(f.open, t)
	defer func() { f.open = f.open[:len(f.open)-1] }()
	if t.Kind == KindArrow && prec > precArrow || t.Kind == KindTuple && (prec > precTuple || t.Labels != nil) {
		f.text("(")
		defer f.text(")")
	}
	switch t.Kind {
	case KindVar:
		f.variable(t)
	case KindNamed:
		f.named(t)
	case KindTuple:
		f.each(t, " * ", func(label string, arg *Type) { f.labelled(label, arg, precAtom) })
	case KindArrow:
		f.arrow(t)
	case KindTags:
		f.tags(t)
	case KindObject:
		f.object(t)
	case KindPackage:
		f.pack(t)
	}
}

func (f *formatter) each(t *Type, separator string, write func(label string, arg *Type)) {
	for i, arg := range t.Args {
		if i > 0 {
			f.text(separator)
		}
		if f.Len() > maxNameLength {
			f.text("...")
			return
		}
		write(t.label(i), arg)
	}
}

func (f *formatter) labelled(label string, t *Type, prec int) {
	if label != "" {
		f.text(label, ":")
	}
	f.write(t, prec)
}

func (f *formatter) variable(t *Type) {
	if t.Name == "_" || strings.Contains(t.Name, ".") { // the type of a functor's parameter
		f.text(t.Name)
		return
	}
	if t.Name == "" && !slices.Contains(f.vars, t) {
		f.vars = append(f.vars, t)
	}
	i := slices.Index(f.vars, t)
	f.text("'", cmp.Or(t.Name, string(rune('a'+i%26))))
	if i >= 26 {
		f.text(strconv.Itoa(i / 26))
	}
}

func (f *formatter) named(t *Type) {
	if len(t.Decl.Implicit) > 0 && len(t.Args) > t.Decl.Arity {
		t = &Type{Decl: t.Decl, Args: t.Args[:t.Decl.Arity]}
	}
	if len(t.Args) == 1 {
		f.write(t.Args[0], precAtom)
		f.text(" ")
	} else if len(t.Args) > 1 {
		f.text("(")
		f.each(t, ", ", func(_ string, arg *Type) { f.write(arg, precArrow) })
		f.text(") ")
	}
	f.text(t.Decl.Name)
}

func (f *formatter) arrow(t *Type) {
	param := t.Args[0]
	// An optional parameter is an option in memory, but is not written as one.
	if strings.HasPrefix(t.label(0), "?") && param != nil && len(param.Args) == 1 {
		param = param.Args[0]
	}
	f.labelled(t.label(0), param, precTuple)
	f.text(" -> ")
	f.write(t.Args[1], precArrow)
}

func (f *formatter) tags(t *Type) {
	f.text("[")
	if t.Open {
		f.text(">")
	}
	f.text(" ")
	f.each(t, " | ", func(tag string, arg *Type) {
		f.text("`", tag)
		if arg != nil {
			f.text(" of ")
			f.write(arg, precArrow)
		}
	})
	f.text(" ]")
}

func (f *formatter) object(t *Type) {
	f.text("< ")
	f.each(t, "; ", func(method string, arg *Type) {
		f.text(method, " : ")
		f.write(arg, precArrow)
	})
	if t.Open && len(t.Args) > 0 {
		f.text("; ")
	}
	if t.Open {
		f.text("..")
	}
	f.text(" >")
}

func (f *formatter) pack(t *Type) {
	f.text("(module ", t.Decl.Name)
	if len(t.Args) > 0 {
		f.text(" with ")
	}
	f.each(t, " and ", func(name string, arg *Type) {
		f.text("type ", name, " = ")
		f.write(arg, precArrow)
	})
	f.text(")")
}
