package scope

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
)

// Own reports whether a unit has type files among the project's own, without reading any.
func (s *Scope) Own(u code.Unit) bool { return s.files.isOwn(u.Name) }

// Externals returns the C functions that a unit declares.
func (s *Scope) Externals(u code.Unit) []cmi.External { return s.lib.Externals(u.Name) }
