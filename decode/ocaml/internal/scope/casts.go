package scope

import (
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// casts has the types whose values may really be of another type of the same module,
// with the same parameters. These libraries use Obj.magic between the two.
var casts = map[string]string{
	"Lwt_sequence.t": "node",
	"Lwt_dllist.t":   "node",
}

// Cast returns another type that a value of type t may really have, or nil. For an
// abstract type that is built in, such as Buffer.t, it is the one in the .cmt.
func (s *Scope) Cast(t *types.Type) *types.Type {
	l := t.Layout()
	if l.Type == nil || l.Type.Kind != types.KindNamed {
		return nil
	}
	decl := l.Type.Decl
	unit, name, _ := strings.Cut(decl.Name, ".")
	var other *types.Decl
	if actual, ok := casts[decl.Name]; ok {
		other = s.lib.Implemented(unit, actual)
	} else if l.Form == types.Unknown && name == "t" && s.env.Builtin(decl.Name) == decl {
		other = s.lib.Implemented("Stdlib__"+unit, name)
	}
	if other == nil || other.Arity != decl.Arity {
		return nil
	}
	return other.Apply(l.Type.Args...)
}
