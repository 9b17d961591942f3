// Package types models OCaml types, the same way for every release, and parses
// type hints into that model.
//
// A [Type] is an expression such as "session list", and a [Decl] is what its
// name refers to. [Type.Layout] says how values of a type lie in memory, and
// [Type.Shape] says what the fields of one block hold. Both are worked out on
// first use and kept. An [Env] holds the built-in types and the user's hints.
//
// A nil *Type is a type about which nothing is known. Types are immutable once
// built, may be cyclic, and are safe for concurrent use.
package types

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Kind is the syntactic class of a [Type].
type Kind uint8

// The kinds of type, with the fields of [Type] that each uses.
const (
	KindVar     Kind = iota // 'a or _: Name. Two variables are the same only if they are one pointer
	KindNamed               // ('a, 'b) t: Decl, Args
	KindTuple               // Args, with Labels if any component has one
	KindArrow               // Args are the parameter and the result; Labels[0] is "", "x" or "?x"
	KindTags                // a polymorphic variant: Labels, Args (nil for a constant tag), Open
	KindObject              // Labels and Args are the methods; Open
	KindPackage             // (module S with type t = u): Decl, and constraints in Labels and Args
)

// A Type is a type expression.
type Type struct {
	Kind   Kind
	Open   bool // there may be more tags or methods than are listed
	Name   string
	Decl   *Decl
	Args   []*Type
	Labels []string

	layout atomic.Pointer[Layout]
}

// A Decl is a declared type, or the signature of a module.
type Decl struct {
	Name  string // as a user would write it: "Server.session"
	Arity int
	// Implicit are parameters after the declared ones, which are not written. A type in
	// the body of a functor has one for each abstract type of the functor's parameters.
	Implicit []*Type
	// Placeholder says that it belongs to a functor's parameter, and stands for some other type.
	Placeholder bool

	definition func() Definition
	mu         sync.Mutex
	instances  instance
}

// instance is a trie of the arguments that a Decl has been applied to.
type instance struct {
	t    *Type
	next map[*Type]*instance
}

// NewDecl returns a declaration whose definition is asked for once, when needed.
func NewDecl(name string, arity int, define func() Definition) *Decl {
	return &Decl{Name: name, Arity: arity, definition: sync.OnceValue(define)}
}

// Within gives a new declaration its implicit parameters, and returns it.
func (d *Decl) Within(implicit []*Type) *Decl {
	if len(implicit) == 0 {
		return d
	}
	declared := d.definition
	d.Implicit = implicit
	d.definition = sync.OnceValue(func() Definition {
		def := declared()
		def.Params = slices.Concat(def.Params, implicit)
		return def
	})
	return d
}

// Apply returns the type d with the given arguments. The same arguments give the
// same pointer, so that walking a recursive value meets only a few types.
func (d *Decl) Apply(args ...*Type) *Type {
	if len(args) == d.Arity {
		args = append(slices.Clip(args), d.Implicit...)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	at := &d.instances
	for _, arg := range args {
		if at.next[arg] == nil {
			if at.next == nil {
				at.next = map[*Type]*instance{}
			}
			at.next[arg] = new(instance)
		}
		at = at.next[arg]
	}
	if at.t == nil {
		at.t = &Type{Kind: KindNamed, Decl: d, Args: args}
	}
	return at.t
}

// Form is the way in which a type's values are represented.
type Form uint8

// The forms, with the fields of [Definition] that each uses.
const (
	Unknown Form = iota // abstract, or a type variable
	Alias               // Elem. A Layout never has this form
	Int
	Char
	Float
	String
	Bytes
	Custom // Identifier
	Array  // Elem
	Lazy   // Elem
	Function
	Object
	Tuple      // Fields
	Record     // Fields, Flat, Unboxed
	Variant    // Constructors, Unboxed
	Tags       // a polymorphic variant: Constructors
	Extensible // exn, and "type t = .."
	Module     // Fields, one for each slot
)

// Container names a library type that is best shown by its contents. Their types
// are the arguments of [Layout.Type].
type Container uint8

// The containers.
const (
	NoContainer Container = iota
	List
	Map
	Set
	Hashtbl
	Queue
	Stack
	Buffer
	Atomic
	Weak
	Promise // of Lwt
)

// A Definition is the right-hand side of a declaration.
type Definition struct {
	Form         Form
	Params       []*Type
	Elem         *Type
	Fields       []Field
	Constructors []Constructor
	Identifier   string // of a custom block
	Flat         bool   // the fields are floats, stored as a float array
	Unboxed      bool   // a value is its only field, with no block around it
	Container    Container
	Maker        string // the module whose functions build the container, such as "Server.Names"; set on that module too
	// Partial means that values may exist which the definition does not describe,
	// so that no value contradicts it.
	Partial bool
}

// A Field is a component of a tuple, record, constructor or module.
type Field struct {
	Name     string // empty if it has none
	Type     *Type
	Shadowed bool // a later field of the module took the name
}

// Of returns the types of some fields.
func Of(fields []Field) []*Type {
	all := make([]*Type, len(fields))
	for i, f := range fields {
		all[i] = f.Type
	}
	return all
}

// A Constructor is a case of a variant, polymorphic variant or extensible type.
type Constructor struct {
	Name   string
	Fields []Field // they have names in an inline record
	Result *Type   // set for a GADT constructor, whose variables it binds
}
