package cmi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// A Value says where a named value or module lives.
type Value struct {
	Unit  string
	Slots []int // from the unit's block, a field of each block on the way
	Type  *types.Type
}

// Resolve follows names from a unit through modules, aliases and hidden bindings,
// up to the first value. It returns the names that are left, which select from that.
func (l *Library) Resolve(unit string, names []string) (v Value, rest []string, err error) {
	l.begin()
	defer l.end()
	defer func() {
		// A failure that ends in an error needs no note as well.
		l.failures = slices.DeleteFunc(l.failures, func(failure error) bool { return errors.Is(err, failure) })
	}()
	m := l.unit(unit)
	at := m.place
	for i, name := range names {
		it, next, err := l.member(m, at, name)
		if err != nil {
			return Value{}, nil, err
		}
		if it.kind != moduleItem {
			return Value{next.unit, next.slots, it.valueType()}, names[i+1:], nil
		}
		m, at = it.asModule(), next
	}
	return Value{at.unit, at.slots, m.asType()}, nil, nil
}

// member finds a name in the module m, whose block is at the given path.
func (l *Library) member(m *module, at *blockPath, name string) (*item, *blockPath, error) {
	if _, err := l.source.Interface(at.unit); err != nil {
		return nil, nil, fmt.Errorf("%s needs a type file: %w", m.qualify(name), err)
	}
	it := m.contents().member(name)
	// What the interface calls an alias may be a module that the implementation includes.
	if it == nil || it.slot < 0 && it.kind == moduleItem && it.asModule().place == nil {
		table := l.hiddenSlots(at.unit, true)
		for i, h := range table.slots {
			if !h.shadowed && h.path == at.path+name {
				return h.item, &blockPath{at.unit, []int{table.first + i}, h.path + "."}, nil
			}
		}
	}
	if it == nil {
		it = m.implementation().contents().member(name)
		if it == nil || it.slot >= 0 {
			return nil, nil, l.notExported(m, at, name, it != nil, l.hiddenSlots(at.unit, true).err)
		}
	}
	switch {
	case it.slot >= 0:
		return it, at.inner(it), nil
	case it.kind != moduleItem:
		return nil, nil, fmt.Errorf("%s is an external: it is a primitive, and no value in memory", m.qualify(name))
	case it.asModule().place == nil:
		return nil, nil, fmt.Errorf("%s is an alias of %s; use that name", m.qualify(name), it.asModule().name)
	}
	return it, it.asModule().place, nil
}

// notExported explains why a name has no slot.
func (l *Library) notExported(m *module, at *blockPath, name string, defined bool, why error) error {
	switch {
	case m.force().functor != nil:
		return fmt.Errorf("%s is a functor, so it has no %s; name a module that applies it", m.name, name)
	case defined:
		why = cmp.Or(why, errors.New("the compiler gave it no slot"))
		return fmt.Errorf("%s is not exported, and cannot be reached: %w", m.qualify(name), why)
	}
	suggestion := query.Suggest(name, slices.Values(l.memberNames(m, at)))
	if why != nil && !errors.Is(why, errNotKept) && l.source.BlockSize(at.unit) > l.hiddenSlots(at.unit, true).first {
		return fmt.Errorf("%s exports no %s%s\nUnexported values need a .cmt: %w", cmp.Or(m.name, at.unit), name, suggestion, why)
	}
	return fmt.Errorf("%s has no value or module called %s%s", cmp.Or(m.name, at.unit), name, suggestion)
}

func (l *Library) memberNames(m *module, at *blockPath) (names []string) {
	if f := m.contents(); f != nil {
		for _, it := range f.items {
			if f.member(it.name) == it && (it.slot >= 0 || it.kind == moduleItem) {
				names = append(names, it.name)
			}
		}
	}
	for _, h := range l.hiddenSlots(at.unit, false).slots {
		if name, ok := strings.CutPrefix(h.path, at.path); ok && !h.shadowed && !strings.Contains(name, ".") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Members returns the names that may follow those given, if they lead to a module.
func (l *Library) Members(unit string, names []string) []string {
	l.begin()
	defer l.endQuietly() // a note would garble the line being completed
	m := l.unit(unit)
	at := m.place
	for _, name := range names {
		it, next, err := l.member(m, at, name)
		if err != nil || it.kind != moduleItem {
			return nil
		}
		m, at = it.asModule(), next
	}
	return l.memberNames(m, at)
}

// UnitType returns the type of a unit's block, or else why its interface is not known.
func (l *Library) UnitType(unit string) (*types.Type, error) {
	l.begin()
	defer l.end()
	if _, err := l.source.Interface(UnitKey(unit)); err != nil {
		return nil, err
	}
	return l.unit(unit).asType(), nil
}

// Unnamed says why the unit's type does not cover its whole block, or returns nil.
func (l *Library) Unnamed(unit string) error {
	l.begin()
	defer l.end()
	if err := l.hiddenSlots(unit, false).err; !errors.Is(err, errNotKept) {
		return err
	}
	return nil
}

// declared finds an item by its path from a unit, in interfaces and then in sources.
func (l *Library) declared(m *module, path []string, kind itemKind) *item {
	for views := 0; m != nil && views < maxDepth; m, views = m.implementation(), views+1 {
		var found *item
		if len(path) == 1 {
			found = m.contents().find(kind, path[0])
		} else if sub := m.contents().find(moduleItem, path[0]); sub != nil {
			found = l.declared(sub.asModule(), path[1:], kind)
		}
		if found != nil {
			return found
		}
	}
	return nil
}

// Type returns the type at a path from a unit, exported or not, or nil.
func (l *Library) Type(unit string, path []string) *types.Decl {
	l.begin()
	defer l.endQuietly() // the caller may only be probing
	return l.declared(l.unit(unit), path, typeItem).asDecl()
}

// Implemented returns a type as the .cmt of its unit defines it, or nil.
func (l *Library) Implemented(unit, name string) *types.Decl {
	l.begin()
	defer l.endQuietly() // the caller has another type to go by
	return l.unit(unit).implementation().contents().find(typeItem, name).asDecl()
}

// Extension returns the exception or extension constructor at a path from a unit.
func (l *Library) Extension(unit string, path []string) (types.Constructor, bool) {
	l.begin()
	defer l.end()
	if it := l.declared(l.unit(unit), path, extensionItem); it != nil {
		return it.asExtension(), true
	}
	return types.Constructor{}, false
}
