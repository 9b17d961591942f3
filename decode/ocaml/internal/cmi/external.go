package cmi

import (
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// An External is an "external" declaration of a function that is written in C.
type External struct {
	Name      string // as in "Db.open_table"
	Primitive string // the C function, the one for bytecode if there are two
	Type      *types.Type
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
			if primitive := it.raw.Field(1).Field(1).Field(0).Field(0).Text(); !strings.HasPrefix(primitive, "%") {
				all = append(all, External{f.owner.qualify(it.name), primitive, it.valueType()})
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
