package ocaml

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/value"
)

// eval evaluates an expression. A type hint applies to its result.
func (t *Target) eval(text string, o value.Options) (view.Ref, error) {
	return t.evalWith(text, o, func(view.Ref, int) {})
}

// evalWith is eval, and calls onField with each field that is taken by number, if that ends the expression or fails.
func (t *Target) evalWith(text string, o value.Options, onField func(of view.Ref, i int)) (view.Ref, error) {
	source, start, err := t.cutFunction(text)
	if err != nil {
		return view.Ref{}, err
	}
	e, err := query.Parse(source)
	if err != nil {
		return view.Ref{}, err
	}
	var hint *types.Type
	if o.Type != "" {
		hint, err = t.names().Env().Parse(o.Type)
		if err != nil {
			return view.Ref{}, fmt.Errorf("in the type, %w", err)
		}
	}
	var ref view.Ref
	if e.Names != nil {
		ref, err = t.resolve(e.Names)
		if err != nil {
			return ref, err
		}
	}
	needsType := func(s query.Step) bool { return s.Name != "" || s.Kind == query.Element || s.Kind == query.Key }
	if (o.Raw || hint != nil) && !slices.ContainsFunc(e.Steps, needsType) {
		ref.Type = nil // no file need be read
	}
	if e.Names == nil || e.Offset != 0 || e.Derefs > 0 {
		word, err := e.Base(t.proc, o.Thread, uint64(ref.Word))
		if err != nil {
			return ref, err
		}
		ref = view.Ref{Word: repr.Word(word)}
	}
	switch isAddress := strings.HasPrefix(strings.TrimLeft(source, " ("), "0x"); {
	case start != nil:
		ref.Type = start.Type
	case isAddress && !o.Raw && hint == nil && (len(e.Steps) == 0 || e.Steps[0].Kind != query.Cast):
		ref = t.typeAt(ref)
	}
	var lastField func()
	for _, step := range e.Steps {
		if !o.Raw && !ref.Cast && step.Kind != query.Cast {
			ref = t.solvingDecoder(value.Options{}).Solved(ref)
		}
		from := ref
		ref, err = t.follow(ref, step, o.Thread)
		if step.Kind == query.Field && step.Name == "" {
			lastField = func() { onField(from, step.Index) }
		} else if err == nil {
			lastField = nil
		}
		if err != nil {
			break
		}
	}
	if lastField != nil {
		lastField()
	}
	if err != nil {
		return ref, fmt.Errorf("%s: %w", text, err)
	}
	if hint != nil {
		return ref.As(hint)
	}
	return ref, nil
}

// follow takes one step from ref. A key or an index may read the registers of a thread.
func (t *Target) follow(ref view.Ref, step query.Step, thread int) (view.Ref, error) {
	if step.Kind == query.Cast {
		typ, err := t.names().Env().Parse(step.Type)
		if err != nil {
			return ref, fmt.Errorf("in the type, %w", err)
		}
		return ref.As(typ)
	}
	step, err := step.Resolve(func(text string) (value.Value, error) { return t.Value(text, value.Options{Thread: thread}) })
	if err != nil {
		return ref, err
	}
	next, err := t.decoder(value.Options{}).Follow(ref, step)
	if form := ref.Type.Layout().Form; err != nil && step.Name != "" && (form == types.Unknown || form == types.Object) {
		return t.decoder(value.Options{}).Follow(t.typeAt(ref), step)
	}
	return next, err
}

// resolve evaluates a dotted name, which may run on into record fields.
func (t *Target) resolve(names []string) (view.Ref, error) {
	ref, fields, err := t.lookup(names)
	for i := 0; i < len(fields) && err == nil; i++ {
		ref, err = t.follow(ref, query.Step{Name: fields[i]}, 0)
		switch {
		case err != nil && t.debug == nil && t.isUnitMiscased(names): // main is also a symbol
			err = miscased(names)
		case err != nil:
			err = fmt.Errorf("%s: %w", strings.Join(names, "."), err)
		}
	}
	return ref, err
}

// lookup finds the value that a dotted name starts with, and returns the rest of the name.
func (t *Target) lookup(names []string) (view.Ref, []string, error) {
	if t.debug != nil {
		if ref, found, err := t.debug.Local(names[0]); found || err != nil {
			return ref, names[1:], err
		}
	}
	if _, n := t.names().FindUnit(names); n == 0 {
		for n := len(names); n > 0; n-- {
			if symbol, ok := t.proc.Lookup(strings.Join(names[:n], ".")); ok && symbol.Kind != core.TLS {
				units, _ := t.rt.Units() // a symbol needs none
				isUnit := slices.ContainsFunc(units, func(u code.Unit) bool { return u.Block == symbol.Addr })
				return view.Ref{Word: repr.Word(symbol.Addr), Unit: isUnit}, names[n:], nil
			}
		}
	}
	if _, err := t.rt.Units(); err != nil {
		return view.Ref{}, nil, fmt.Errorf("no symbol is called %s, and the units are not known: %w", names[0], err)
	}
	names, err := t.names().Qualify(names)
	if err != nil {
		return view.Ref{}, nil, err
	}
	u, n := t.names().FindUnit(names)
	if n == len(names) {
		ref, err := t.unitRef(u)
		return ref, nil, err
	}
	if n == 0 && len(names) > 1 && t.isUnitMiscased(names) {
		return view.Ref{}, nil, miscased(names)
	}
	v, rest, err := t.names().Resolve(names)
	if n > 0 && (err != nil || !u.Initialised) {
		if ref, rest, ok := t.static(u, names[n:]); ok {
			return ref, rest, nil
		}
	}
	if n > 0 && u.Block == 0 && len(v.Slots) <= 1 {
		if w, ok := t.rt.TopLevel(u.Name, names[n]); ok {
			return view.Ref{Word: w, Type: v.Type}, names[n+1:], nil
		}
	}
	if n == 0 && (len(names) == 1 || errors.Is(err, cmi.ErrMissing)) {
		err = t.unknownName(names[0])
	}
	if err != nil {
		return view.Ref{}, nil, err
	}
	ref, err := t.load(v)
	return ref, rest, err
}

func miscased(names []string) error {
	return fmt.Errorf("a unit's name starts with a capital; did you mean %s?", capitalised(strings.Join(names, ".")))
}

func capitalised(name string) string { return strings.ToUpper(name[:1]) + name[1:] }

// isUnitMiscased reports whether names would start with a unit if they started with a capital.
func (t *Target) isUnitMiscased(names []string) bool {
	if names[0] == "" || capitalised(names[0]) == names[0] {
		return false
	}
	full, _ := t.names().Qualify(append([]string{capitalised(names[0])}, names[1:]...)) // if it is ambiguous, there is no one name to offer
	_, n := t.names().FindUnit(full)
	return n > 0
}

// unknownName suggests what a name that starts no path may have been meant as.
func (t *Target) unknownName(name string) error {
	if paths := t.names().Exporters(name); len(paths) > 0 {
		return fmt.Errorf("a value's name starts with its unit; did you mean %s?", strings.Join(paths, " or "))
	}
	units, _ := t.rt.Units() // lookup has checked
	known := func(yield func(string) bool) {
		for _, u := range units {
			yield(repr.UnitName(u.Name))
		}
		for symbol := range t.proc.Executable().Symbols() {
			yield(symbol.Name)
		}
	}
	return fmt.Errorf("no unit or symbol is called %s%s", name, query.Suggest(name, known))
}

// unitRef returns a unit's module block. Its type files are sought only if its type is used.
func (t *Target) unitRef(u code.Unit) (view.Ref, error) {
	name := repr.UnitName(u.Name)
	if u.Block == 0 {
		return view.Ref{}, fmt.Errorf("%s has no module block yet: in bytecode, a unit gets it when its top level ends. "+
			"Until then, -g gives the values that it has bound once, outside its submodules", name)
	}
	module := types.NewDecl("module "+name, 0, func() types.Definition {
		return types.Definition{Form: types.Alias, Elem: t.names().UnitType(u)}
	})
	return view.Ref{Word: repr.Word(u.Block), Unit: true, Type: module.Apply()}, nil
}

// load reads a named value from its slot.
func (t *Target) load(v cmi.Value) (view.Ref, error) {
	u, linked := t.names().Unit(v.Unit)
	if !linked {
		return view.Ref{}, fmt.Errorf("%s is not linked into this program", repr.UnitName(v.Unit))
	}
	ref, err := t.unitRef(u)
	if err != nil || len(v.Slots) == 0 {
		return ref, err
	}
	d := t.decoder(value.Options{})
	for _, slot := range v.Slots {
		if ref.Word == repr.Unit && !u.Initialised {
			return view.Ref{Word: ref.Word, Type: v.Type, Unset: true}, nil
		}
		ref, err = d.Index(view.Ref{Word: ref.Word}, slot)
		if err != nil {
			return ref, err
		}
	}
	unset := !u.Initialised && view.Unset(ref.Word, v.Type)
	if !unset && ref.Word == repr.Unit && v.Slots[0] >= t.firstDoubtful(u) {
		t.proc.Observer().Remarkf("%s has not finished its top level, so this value may only be unset", repr.UnitName(u.Name))
	}
	return view.Ref{Word: ref.Word, Type: v.Type, Unset: unset}, nil
}

// firstDoubtful returns the first of a unit's slots in which 0, [] or None may only
// mean that the top level has not got that far. Constants are in place from the
// start, so a filled slot vouches for earlier ones only if none is plainly unset.
func (t *Target) firstDoubtful(u code.Unit) (slot int) {
	reader := t.rt.Reader()
	b, err := reader.Block(u.Block)
	if u.Initialised || err != nil {
		return math.MaxInt
	}
	shape, _ := t.names().UnitType(u).Shape(0, b.Wosize(), 0)
	for i := range b.Wosize() {
		if w, _ := reader.Field(b, i); w != repr.Unit {
			slot = i + 1
		} else if view.Unset(w, shape.Type(i)) {
			return 0
		}
	}
	return slot
}
