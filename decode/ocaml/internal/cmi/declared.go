package cmi

import (
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// Types returns the types that a unit and its submodules declare, exported or not.
func (l *Library) Types(unit string) []*types.Decl {
	l.begin()
	defer l.endQuietly() // the caller makes do with what there is
	return appendTypes(nil, l.unit(unit), 0)
}

func appendTypes(all []*types.Decl, m *module, depth int) []*types.Decl {
	const deepest = 4
	f := m.implementation().contents()
	if f == nil {
		f = m.contents()
	}
	if f == nil || depth > deepest || strings.Contains(f.owner.name, "(") { // a functor declares its types elsewhere
		return all
	}
	for _, it := range f.items {
		switch {
		case it.kind == typeItem:
			all = append(all, it.asDecl())
		case it.kind == moduleItem && it.slot >= 0:
			all = appendTypes(all, it.asModule(), depth+1)
		}
	}
	return all
}

// Lack says why a unit's .cmt, or the interface that it needs, cannot be read, or returns nil.
func (l *Library) Lack(unit string) error {
	l.begin()
	defer l.end()
	_, err := l.source.Implementation(UnitKey(unit))
	return err
}
