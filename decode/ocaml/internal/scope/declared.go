package scope

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// OwnTypes returns the types that the program's own units declare.
func (s *Scope) OwnTypes() (all []*types.Decl) {
	for _, u := range s.OwnUnits() {
		all = append(all, s.lib.Types(u.Name)...)
	}
	return all
}

// Hider returns the unit that would define an abstract type if it had all its type files, or "".
func (s *Scope) Hider(t *types.Type) string {
	decl := t.Layout().Type.Decl
	if decl == nil || s.env.Builtin(decl.Name) == decl {
		return ""
	}
	path, _, _ := strings.Cut(decl.Name, "(")
	u, n := s.FindUnit(strings.Split(path, "."))
	if n == 0 || s.Lack(u.Name) == nil {
		return ""
	}
	return u.Name
}

// Lack says which of a unit's type files is missing or unusable, or returns nil if none is.
func (s *Scope) Lack(unit string) error { return s.lib.Lack(unit) }

// Users returns the test for a unit that the user wrote, as opposed to a library's. Those have
// their type files in the project. Without any such, they are those of a dune executable, or
// else all that are not known to be installed.
func (s *Scope) Users() func(unit string) bool {
	const executable = "Dune__exe"
	switch {
	case s.HasOwnFiles():
		return s.files.isOwn
	case slices.ContainsFunc(s.files.all(), func(u code.Unit) bool { return strings.HasPrefix(u.Name, executable) }):
		return func(unit string) bool { return strings.HasPrefix(unit, executable) }
	}
	return func(unit string) bool { return !s.Installed(unit) && !strings.HasPrefix(unit, "Lwt") }
}

// HasOwnFiles reports whether any type file of the program itself has been found.
func (s *Scope) HasOwnFiles() bool {
	// The program's own units are linked last.
	for _, u := range slices.Backward(s.files.all()) {
		if s.Own(u) {
			return true
		}
	}
	return false
}
