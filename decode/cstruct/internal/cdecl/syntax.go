// Package cdecl reads the type declarations of a preprocessed C, Metal or GLSL
// source into a syntax tree that knows no sizes.
//
// It is not a compiler's front end. Function bodies and initialisers are
// skipped, and what it cannot read spoils only the declaration that holds it,
// so one odd line in a system header does not hide the types around it.
package cdecl

import (
	"slices"

	"github.com/camlscope/camlscope/decode/cstruct/internal/cpp"
)

// A Language decides which words are keywords.
type Language uint8

// The languages.
const (
	C Language = iota
	Metal
	GLSL
)

// A Type is the syntax of a type.
type Type interface{ isType() }

type (
	// A Basic is a type that the source names without defining it, such as
	// "unsigned long", "uint32_t", "vec3" or a misspelling.
	Basic struct {
		Name string
		Pos  cpp.Pos
	}

	// A Typedef gives a type another name, and perhaps another alignment.
	Typedef struct {
		Name  string
		Type  Type
		Attrs Attrs
		Pos   cpp.Pos
	}

	// A Qualified is a type under const, volatile, _Atomic or an address space.
	Qualified struct {
		Qualifier string
		Type      Type
	}

	// A Pointer points to a type.
	Pointer struct{ To Type }

	// An Array has Len elements; Len is nil for [].
	Array struct {
		Elem Type
		Len  Expr
		Pos  cpp.Pos
	}

	// A Func is a function type. Params is only for display.
	Func struct {
		Result Type
		Params string
	}

	// A Typeof is the type of an expression.
	Typeof struct{ X Expr }

	// A Record is a struct, a union or a GLSL interface block.
	Record struct {
		Tagged
		Members []Member
		Pack    int // the #pragma pack in force at its opening brace
	}

	// An Enum is an enumeration; Base is nil unless it names its integer type.
	Enum struct {
		Tagged
		Base   Type
		Values []*Name
	}
)

// Tagged is what records and enumerations share.
type Tagged struct {
	Keyword string // struct, union, enum, uniform or buffer
	Tag     string // empty if it has none
	Attrs   Attrs
	Pos     cpp.Pos
	Defined bool  // its body has been seen
	Nested  bool  // its body is inside another record
	Err     error // why its body could not be read
}

// A Member is one declarator of a record.
type Member struct {
	Name  string
	Type  Type
	Width Expr // nil unless it is a bit-field
	Attrs Attrs
	Pos   cpp.Pos
}

// An Attr is a GNU attribute, an _Alignas (as "aligned") or a GLSL layout qualifier.
type Attr struct {
	Name string // without surrounding underscores
	Arg  Expr   // nil if it has none
	Pos  cpp.Pos
}

// Attrs are the attributes of one declaration.
type Attrs []Attr

// Last returns the last attribute that has one of the names, or nil.
func (as Attrs) Last(names ...string) *Attr {
	for i, a := range slices.Backward(as) {
		if slices.Contains(names, a.Name) {
			return &as[i]
		}
	}
	return nil
}

func (*Basic) isType()     {}
func (*Typedef) isType()   {}
func (*Qualified) isType() {}
func (*Pointer) isType()   {}
func (*Array) isType()     {}
func (*Func) isType()      {}
func (*Typeof) isType()    {}
func (*Record) isType()    {}
func (*Enum) isType()      {}

// An Expr is the syntax of an expression.
type Expr interface{ isExpr() }

type (
	// A Literal is a number, a character or a string, as written.
	Literal struct{ Text string }

	// A Name is an enumerator (Enum is set), a variable (Type is set) or
	// undeclared. Value is nil unless it is written with a constant one.
	Name struct {
		Name  string
		Enum  *Enum
		Type  Type
		Value Expr
		Pos   cpp.Pos
	}

	// An Operation applies one of C's operators to one, two or three operands.
	Operation struct {
		Op   string
		Args []Expr
	}

	// A Cast converts X to a type.
	Cast struct {
		To Type
		X  Expr
	}

	// A Measure is sizeof, _Alignof or __alignof__ of a type.
	Measure struct {
		Op string
		Of Type
	}

	// An Offsetof is the offset of a member, given by a path such as "a.b[2]".
	Offsetof struct {
		In   Type
		Path string
	}

	// A Select is the member X.Name.
	Select struct {
		X    Expr
		Name string
	}

	// A Bad is an expression that could not be read.
	Bad struct{ Err error }
)

func (*Literal) isExpr()   {}
func (*Name) isExpr()      {}
func (*Operation) isExpr() {}
func (*Cast) isExpr()      {}
func (*Measure) isExpr()   {}
func (*Offsetof) isExpr()  {}
func (*Select) isExpr()    {}
func (*Bad) isExpr()       {}
