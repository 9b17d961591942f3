package ocaml

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/lifted"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/value"
)

// static finds the value that a path within a unit starts with, among those that
// flambda keeps outside the module block. It returns the rest of the path.
func (t *Target) static(u code.Unit, path []string) (view.Ref, []string, bool) {
	for _, s := range t.program.lifted.Statics(u) {
		names := strings.Split(s.Path, ".")
		if len(names) <= len(path) && slices.Equal(names, path[:len(names)]) {
			return t.staticRef(u, s), path[len(names):], true
		}
	}
	return view.Ref{}, nil, false
}

func (t *Target) staticRef(u code.Unit, s lifted.Static) view.Ref {
	w := repr.Word(t.rt.Peek().Word(s.Slot))
	return view.Ref{Word: w, Type: s.Type, Unset: !u.Initialised && view.Unset(w, s.Type)}
}

// withStatics completes the globals of a unit with the values that its block lacks.
func (t *Target) withStatics(u code.Unit, globals []lang.Global) []lang.Global {
	for _, s := range t.program.lifted.Statics(u) {
		if s.Path == "" {
			continue
		}
		unit, ref := repr.UnitName(u.Name), t.staticRef(u, s)
		g := lang.Global{Unit: unit, Path: unit + "." + s.Path, Type: typeText(ref), Value: t.decoder(value.Options{}).Decode(ref)}
		switch i := slices.IndexFunc(globals, func(other lang.Global) bool { return other.Path == g.Path }); {
		case i < 0:
			globals = append(globals, g)
		case !u.Initialised:
			globals[i] = g
		}
	}
	return globals
}
