package types

import (
	"cmp"
	"slices"
)

// A Layout is a type's definition, with abbreviations expanded and parameters
// replaced by their arguments.
type Layout struct {
	Definition
	Type *Type // the last named type on the way to the definition, if there was one
	// Names are the named types on that way, in order.
	Names []*Type
	// Shapes are those of its blocks: by tag for a variant, and none for a polymorphic variant.
	Shapes []Shape

	expansion *Type          // the type that has the definition
	constants []*Constructor // by their integer
	tags      map[int64]*Shape
}

var unknown Layout

// Layout returns the representation of t, which the caller must not change. It may
// read type files.
func (t *Type) Layout() *Layout {
	if t == nil {
		return &unknown
	}
	if l := t.layout.Load(); l != nil {
		return l
	}
	l := t.expand()
	l.index()
	t.layout.CompareAndSwap(nil, l)
	return t.layout.Load()
}

// expand follows abbreviations to a definition.
func (t *Type) expand() *Layout {
	named, maker, partial := t, "", false
	var names []*Type
	for range maxExpansions {
		def := t.define()
		maker, partial = cmp.Or(maker, def.Maker), partial || def.Partial
		if t.Decl != nil {
			named, names = t, append(names, t)
		}
		if def.Form != Alias {
			def.Maker, def.Partial = maker, partial
			return &Layout{Definition: def, Type: named, Names: names, expansion: t}
		}
		t = def.Elem
		if t == nil {
			break
		}
	}
	return &Layout{Type: named, Names: names, expansion: t}
}

// define returns what t stands for, one step down.
func (t *Type) define() Definition {
	switch t.Kind {
	case KindNamed, KindPackage:
		return t.instantiate(t.Decl.definition())
	case KindArrow:
		return Definition{Form: Function}
	case KindObject:
		return Definition{Form: Object, Fields: t.components()}
	case KindTuple:
		return Definition{Form: Tuple, Fields: t.components()}
	case KindTags:
		def := Definition{Form: Tags, Partial: t.Open}
		for _, tag := range t.components() {
			c := Constructor{Name: tag.Name}
			if tag.Type != nil {
				c.Fields = []Field{{Type: tag.Type}}
			}
			def.Constructors = append(def.Constructors, c)
		}
		return def
	}
	return Definition{}
}

func (t *Type) components() []Field {
	fields := make([]Field, len(t.Args))
	for i, arg := range t.Args {
		fields[i] = Field{Name: t.label(i), Type: arg}
	}
	return fields
}

func (t *Type) label(i int) string {
	if i < len(t.Labels) {
		return t.Labels[i]
	}
	return ""
}

func (t *Type) instantiate(def Definition) Definition {
	b := bind(def.Params, t.Args)
	def.Params, def.Elem, def.Fields = nil, b.apply(def.Elem), b.applyToFields(def.Fields)
	def.Constructors = slices.Clone(def.Constructors)
	for i, c := range def.Constructors {
		if c.Result == nil {
			c.Fields = b.applyToFields(c.Fields)
		}
		def.Constructors[i] = c.For(t)
	}
	return def
}

// Wrapped returns the only field of an unboxed record or variant.
func (l *Layout) Wrapped() (f Field, ok bool) {
	fields := l.Fields
	if len(l.Constructors) == 1 {
		fields = l.Constructors[0].Fields
	}
	if !l.Unboxed || len(fields) != 1 {
		return Field{}, false
	}
	return fields[0], true
}

// Parts returns the type of every field of a record or variant.
func (l *Layout) Parts() []*Type {
	all := Of(l.Fields)
	for _, c := range l.Constructors {
		all = append(all, Of(c.Fields)...)
	}
	return all
}

// index builds the tables that Constant and Shape consult.
func (l *Layout) index() {
	if l.Form == Unknown {
		return
	}
	name := l.Type.String()
	switch l.Form {
	case Variant:
		for i := range l.Constructors {
			if c := &l.Constructors[i]; len(c.Fields) == 0 {
				l.constants = append(l.constants, c)
			} else {
				l.Shapes = append(l.Shapes, Shape{Name: name, Constructor: c, Fields: c.Fields})
			}
		}
	case Tags:
		l.tags = make(map[int64]*Shape, len(l.Constructors))
		for i := range l.Constructors {
			c := &l.Constructors[i]
			l.tags[Hash(c.Name)] = &Shape{Name: name, Constructor: c, Fields: append([]Field{{}}, c.Fields...)}
		}
	case Array:
		l.Shapes = []Shape{{Name: name, Elem: l.Elem}}
	case Lazy:
		l.Shapes = []Shape{{Name: name}, {Name: name, Elem: l.Elem}}
	case Object:
		l.Shapes = []Shape{{Name: name}}
	default:
		l.Shapes = []Shape{{Name: name, Fields: l.Fields}}
	}
}

// Hash returns the integer that stands for a polymorphic variant's tag.
func Hash(name string) int64 {
	var h uint32
	for i := range len(name) {
		h = 223*h + uint32(name[i])
	}
	return int64(int32(h<<1) >> 1)
}

// Constant returns the constructor without arguments that the integer n stands
// for, or nil.
func (l *Layout) Constant(n int64) *Constructor {
	if s := l.tags[n]; s != nil && len(s.Constructor.Fields) == 0 {
		return s.Constructor
	}
	if n < 0 || n >= int64(len(l.constants)) {
		return nil
	}
	return l.constants[n]
}
