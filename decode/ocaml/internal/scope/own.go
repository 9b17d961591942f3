package scope

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// Own reports whether a unit has type files among the project's own, without reading any.
func (s *Scope) Own(u code.Unit) bool { return s.files.isOwn(u.Name) }

// Tree returns the typed source of a unit, which is named as the compiler does or as the
// user does. The error wraps [cmi.ErrMissing] if it has no .cmt.
func (s *Scope) Tree(unit string) (*typedtree.Unit, error) { return s.lib.Tree(s.unitCalled(unit)) }

// Externals returns the C functions that a unit declares.
func (s *Scope) Externals(u code.Unit) []cmi.External { return s.lib.Externals(u.Name) }
