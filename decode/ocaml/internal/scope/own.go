package scope

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// Own reports whether a unit has type files among the project's own, without reading any.
func (s *Scope) Own(u code.Unit) bool { return s.files.isOwn(u.Name) }

// OwnUnits returns those that are [Scope.Own], in link order.
func (s *Scope) OwnUnits() []code.Unit {
	return slices.DeleteFunc(slices.Clone(s.files.all()), func(u code.Unit) bool { return !s.Own(u) })
}

// Tree returns the typed source of a unit, which is named as the compiler does or as the
// user does. The error wraps [cmi.ErrMissing] if it has no .cmt.
func (s *Scope) Tree(unit string) (*typedtree.Unit, error) { return s.lib.Tree(s.unitCalled(unit)) }

// Externals returns the C functions that a unit declares.
func (s *Scope) Externals(u code.Unit) []cmi.External { return s.lib.Externals(u.Name) }

// UnitOf returns the unit that has a definition, given its name in the frame tables, such as
// Server.run. There a member of a pack goes without the pack's name. From is the unit that has the table.
func (s *Scope) UnitOf(definition, from string) string {
	name, _, _ := strings.Cut(definition, ".")
	switch _, isLinked := s.Unit(name); {
	case name == "" || name == s.files.fileUnit(from):
		return from
	case isLinked:
		return name
	}
	members := slices.DeleteFunc(slices.Clone(s.files.all()), func(u code.Unit) bool { return s.files.fileUnit(u.Name) != name })
	if len(members) != 1 {
		return name
	}
	return members[0].Name
}
