package cmi

import (
	"cmp"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// An External is an "external" declaration of a function that is written in C.
type External struct {
	Name      string // as in "Db.open_table"
	Primitive string // the C function, the one for bytecode if there are two
	Native    string // the one for native code
	Type      *types.Type
	// Result is what the C function returns. It is nil if that is unboxed or untagged in native code.
	Result *types.Type
}

// The fields of a Primitive.description.
const (
	primitiveName = iota
	primitiveArity
	_
	primitiveNativeName
	_
	primitiveNativeResult
)

func newExternal(name string, description marshal.Value, t *types.Type) External {
	e := External{Name: name, Primitive: description.Field(primitiveName).Text(), Type: t}
	e.Native = cmp.Or(description.Field(primitiveNativeName).Text(), e.Primitive)
	if repr := description.Field(primitiveNativeResult); !repr.IsInt() || repr.Int() != 0 {
		return e
	}
	for range description.Field(primitiveArity).Int() {
		if t == nil || t.Kind != types.KindArrow {
			return e
		}
		t = t.Args[1]
	}
	e.Result = t
	return e
}

// Externals returns those of a unit and of the structures within it. Without a
// .cmt, only the ones that its interface declares as external are known.
func (l *Library) Externals(unit string) []External {
	l.begin()
	defer l.end()
	m := l.unit(unit)
	if _, err := l.source.Implementation(UnitKey(unit)); err == nil {
		m = m.implementation()
	}
	return l.appendExternals(nil, m.contents())
}

func (l *Library) appendExternals(all []External, f *frame) []External {
	if f == nil || !l.enter() {
		return all
	}
	defer l.leave()
	for _, it := range f.items {
		switch {
		case it.kind == valueItem && it.slot < 0:
			// The compiler's own primitives start with a percent sign.
			description := it.raw.Field(1).Field(1).Field(0)
			if !strings.HasPrefix(description.Field(primitiveName).Text(), "%") {
				all = append(all, newExternal(f.owner.qualify(it.name), description, it.valueType()))
			}
		case it.kind == moduleItem && it.slot >= 0:
			m := it.asModule()
			if it.source.Valid() {
				m = m.implementation()
			}
			all = l.appendExternals(all, m.contents())
		}
	}
	return all
}
