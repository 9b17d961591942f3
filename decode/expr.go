package decode

import (
	"fmt"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/expr"
	"github.com/camlscope/camlscope/decode/internal/repr"
	"github.com/camlscope/camlscope/decode/internal/view"
	"github.com/camlscope/camlscope/decode/value"
)

// naming is what a Target knows about names and types.
type naming struct {
	// locals are names that a debugger has bound, such as a function's parameters.
	locals map[string]view.Ref
}

// eval evaluates an expression.
func (t *Target) eval(text string, o value.Options) (view.Ref, error) {
	e, err := expr.Parse(text)
	if err != nil {
		return view.Ref{}, err
	}
	var ref view.Ref
	var fields []string
	if e.Names != nil {
		if ref, fields, err = t.resolve(e.Names); err != nil {
			return ref, err
		}
	}
	for _, name := range fields {
		if ref, err = t.follow(ref, expr.Step{Name: name}); err != nil {
			return ref, fmt.Errorf("%s: %w", text, err)
		}
	}
	if e.Names == nil || e.Offset != 0 || e.Derefs > 0 {
		word, err := e.Base(t.proc, o.Thread, uint64(ref.Word))
		if err != nil {
			return ref, err
		}
		ref = view.Ref{Word: repr.Word(word)}
	}
	for _, step := range e.Steps {
		if ref, err = t.follow(ref, step); err != nil {
			return ref, fmt.Errorf("%s: %w", text, err)
		}
	}
	return ref, nil
}

// resolve finds the value that a dotted name starts with, and returns the rest of the name.
func (t *Target) resolve(names []string) (view.Ref, []string, error) {
	if ref, ok := t.locals[names[0]]; ok {
		return ref, names[1:], nil
	}
	units, _ := t.rt.Units() // without them, symbols still work
	for n := len(names); n > 0; n-- {
		name := strings.Join(names[:n], ".")
		for _, u := range units {
			if u.Name != name && repr.UnitName(u.Name) != name {
				continue
			}
			if u.Block == 0 {
				return view.Ref{}, nil, fmt.Errorf("%s has no module block yet: in bytecode, a unit gets it when its top level ends", name)
			}
			return view.Ref{Word: repr.Word(u.Block), Unit: true}, names[n:], nil
		}
		if symbol, ok := t.proc.Lookup(name); ok && symbol.Kind != core.TLS {
			return view.Ref{Word: repr.Word(symbol.Addr)}, names[n:], nil
		}
	}
	known := func(yield func(string) bool) {
		for _, u := range units {
			yield(repr.UnitName(u.Name))
		}
		for symbol := range t.proc.Executable().Symbols() {
			yield(symbol.Name)
		}
	}
	return view.Ref{}, nil, fmt.Errorf("no unit or symbol is called %s%s", names[0], expr.Suggest(names[0], known))
}

// follow takes one step from ref.
func (t *Target) follow(ref view.Ref, step expr.Step) (view.Ref, error) {
	if step.Name != "" {
		return ref, fmt.Errorf("no type is known here, so there is no %v; select a field by position, as in .(0)", step)
	}
	return t.decoder(value.Options{}).Index(ref, step.Index)
}
