package ocaml

import (
	"errors"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/value"
)

// Globals returns the top-level values of the units whose names satisfy want: the user's own
// first, and otherwise in link order. The values of a submodule stand in its place, where their names are known.
func (t *Target) Globals(want func(unit string) bool) ([]lang.Global, error) {
	units, err := t.rt.Units()
	var globals []lang.Global
	isUsers := t.names().Users()
	own := slices.DeleteFunc(slices.Clone(units), func(u code.Unit) bool { return !isUsers(u.Name) })
	others := slices.DeleteFunc(slices.Clone(units), func(u code.Unit) bool { return isUsers(u.Name) })
	seen := map[string]bool{}
	for _, u := range slices.Concat(own, others) {
		name := repr.UnitName(u.Name)
		if u.Block == 0 || !want(name) {
			continue
		}
		l := listing{d: t.decoder(value.Options{}), unit: name, block: u.Block, doubtful: t.firstDoubtful(u), seen: seen}
		l.module(name, view.Ref{Word: repr.Word(u.Block), Type: t.names().UnitType(u)})
		if why := t.names().Unnamed(u); errors.Is(why, cmi.ErrMissing) {
			for i := range l.globals {
				if g := &l.globals[i]; g.Type == "" && strings.HasSuffix(g.Path, ")") {
					g.Unnamed = why.Error()
				}
			}
		}
		globals = append(globals, t.withStatics(u, l.globals)...)
	}
	return globals, err
}

// Installed reports whether a unit, named as in a [lang.Global], belongs to the standard
// library or to another that is installed, and not to the program's own project.
func (t *Target) Installed(unit string) bool { return t.names().Installed(unit) }

// A listing collects the values of one unit.
type listing struct {
	d        *view.Decoder
	unit     string
	block    core.Addr
	doubtful int // see firstDoubtful
	globals  []lang.Global
	seen     map[string]bool // a submodule's value may have a slot in the unit too, and a pack repeats its members
}

func (l *listing) module(path string, ref view.Ref) {
	const deepest = 8
	b, err := l.d.Block(ref.Word.Addr())
	if err != nil || b.Tag() != 0 {
		return
	}
	shape, _ := ref.Type.Shape(0, b.Wosize(), 0)
	for i := range b.Wosize() {
		field, err := l.d.Index(ref, i)
		if err != nil {
			break
		}
		g := lang.Global{Unit: l.unit, Path: path + shape.Step(i)}
		if l.seen[g.Path] {
			continue
		}
		l.seen[g.Path] = true
		if ref.Type.Layout().Maker != "" && (field.Type.Layout().Form == types.Function || shape.Step(i) == ".empty") {
			continue // the dozens that Map.Make and the like define
		}
		field.Unset = view.Unset(field.Word, field.Type)
		if isStructure(field) && strings.Count(g.Path, ".") < deepest {
			l.module(g.Path, field)
			continue
		}
		g.Value, g.Type = l.d.Decode(field), typeText(field)
		if b.Addr == l.block && i >= l.doubtful && field.Word == repr.Unit && field.Type != nil && !field.Unset {
			g.Value.Reason = "or not set yet"
		}
		l.globals = append(l.globals, g)
	}
}

// isStructure reports whether ref is a submodule, as opposed to a first-class one.
func isStructure(ref view.Ref) bool {
	return !ref.Word.IsInt() && ref.Type.Layout().Form == types.Module && ref.Type.Layout().Type.Kind != types.KindPackage
}

// Complete returns the expressions that start with prefix, up to their next dot.
func (t *Target) Complete(prefix string) (names []string) {
	units, _ := t.rt.Units() // whatever was found will do
	for _, u := range units {
		names = append(names, repr.UnitName(u.Name))
	}
	if dot := strings.LastIndexByte(prefix, '.'); dot > 0 {
		for _, member := range t.members(prefix[:dot]) {
			names = append(names, prefix[:dot+1]+member)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
	slices.Sort(names)
	return slices.Compact(names)
}

// members returns the names that may follow an expression and a dot.
func (t *Target) members(text string) []string {
	if e, err := query.Parse(text); err == nil && e.Names != nil && e.Steps == nil {
		if path, err := t.names().Qualify(e.Names); err == nil {
			if members := t.names().Members(path); members != nil {
				return members
			}
		}
	}
	ref, err := t.eval(text, value.Options{})
	if err != nil {
		return nil
	}
	return t.decoder(value.Options{}).FieldNames(ref)
}
