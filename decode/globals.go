package decode

import (
	"fmt"
	"strings"

	"github.com/camlscope/camlscope/decode/internal/repr"
	"github.com/camlscope/camlscope/decode/internal/view"
	"github.com/camlscope/camlscope/decode/value"
)

// A Global is a top-level value of a compilation unit.
type Global struct {
	Unit  string // as written in source, such as "Mylib.Server"
	Path  string // an expression for it: "Server.sessions", or "Server.(3)" without type files
	Type  string // "" if unknown
	Value value.Value
}

// Globals returns the top-level values of the units whose names satisfy want, in link order.
func (t *Target) Globals(want func(unit string) bool) ([]Global, error) {
	units, err := t.rt.Units()
	d := t.decoder(value.Options{})
	var globals []Global
	for _, u := range units {
		name := repr.UnitName(u.Name)
		if u.Block == 0 || !want(name) {
			continue
		}
		module := d.Decode(view.Ref{Word: repr.Word(u.Block), Unit: true})
		if module.Children == nil {
			continue
		}
		for i, next := 0, module.Children(0); ; i++ {
			child, ok := next()
			if !ok {
				break
			}
			globals = append(globals, Global{Unit: name, Path: fmt.Sprintf("%s.(%d)", name, i), Value: child.Value})
		}
	}
	return globals, err
}

// Complete returns the expressions that start with prefix, up to their next dot.
func (t *Target) Complete(prefix string) (names []string) {
	units, _ := t.rt.Units() // whatever was found will do
	for _, u := range units {
		if name := repr.UnitName(u.Name); strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names
}
