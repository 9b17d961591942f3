package scope

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
)

// Own reports whether a unit has type files among the project's own, without reading any.
func (s *Scope) Own(u rt.Unit) bool { return s.files.isOwn(u.Name) }

// Externals returns the C functions that a unit declares.
func (s *Scope) Externals(u rt.Unit) []cmi.External { return s.lib.Externals(u.Name) }
