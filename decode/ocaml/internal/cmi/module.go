package cmi

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// A module is one view of a structure or functor. Making one reads no file.
//
// A signature hides things, so a module may have a second, fuller view: that of
// its source in a .cmt. Abstract types are followed from view to view.
type module struct {
	lib  *Library
	name string
	// standard says that built-in types stand in for the module's own, under its name.
	standard       bool
	standardSource bool                   // it is the fuller view of such a unit
	anonymous      bool                   // a structure written as a functor's argument
	place          *blockPath             // nil if the module's block cannot be reached from here
	given          map[string]*types.Type // "with type" constraints of a package, by relative path
	// implicit are the variables that its types depend on, within the body of a functor.
	implicit  []*types.Type
	parameter bool // it is a functor's, so its abstract types may be anything

	load   func() body    // each is called at most once
	reveal func() *module // may return nil
	body   body
	fuller *module

	key     *module // the argument, if this is an application of a standard container's functor
	applied map[*module]*module
	decls   map[string]*types.Decl
	typ     *types.Type
	hidden  *hiddenTable // of a unit
	tree    *treeResult  // of a unit
}

// A body is what a module turns out to be: a structure, a functor, or neither if unknown.
type body struct {
	frame   *frame
	functor func(arg, result *module) body
}

// A blockPath says how to reach a module's block.
type blockPath struct {
	unit  string
	slots []int
	path  string // from the unit, with a dot after each name
}

func (p *blockPath) inner(it *item) *blockPath {
	if p == nil || it.slot < 0 {
		return nil
	}
	return &blockPath{p.unit, append(slices.Clip(p.slots), it.slot), p.path + it.name + "."}
}

func (m *module) qualify(name string) string {
	if m.name == "" {
		return name
	}
	return m.name + "." + name
}

// inner returns an empty module to be the submodule of m with the given name.
func (m *module) inner(name string) *module {
	sub := &module{lib: m.lib, name: m.qualify(name), standard: m.standard, implicit: m.implicit, parameter: m.parameter}
	for path, t := range m.given {
		if rest, ok := strings.CutPrefix(path, name+"."); ok {
			if sub.given == nil {
				sub.given = map[string]*types.Type{}
			}
			sub.given[rest] = t
		}
	}
	return sub
}

func (m *module) force() body {
	if load := m.load; load != nil && m.lib.enter() {
		defer m.lib.leave()
		m.load = nil // first, so that a module defined by itself is empty
		m.body = load()
	}
	return m.body
}

// contents returns the items of m, or nil. The module may be nil too.
func (m *module) contents() *frame {
	if m == nil {
		return nil
	}
	return m.force().frame
}

// implementation returns the fuller view of m, or nil.
func (m *module) implementation() *module {
	if reveal := m.reveal; reveal != nil && m.lib.enter() {
		defer m.lib.leave()
		m.reveal = nil
		m.fuller = reveal()
	}
	return m.fuller
}

// submodule returns a module within m, which is empty if there is no such one.
// Paths into the standard library are followed without its files, which a
// machine with no OCaml lacks.
func (m *module) submodule(name string) *module {
	if !m.standard {
		return m.declaredSubmodule(name)
	}
	if m.name == "" && name != "LargeFile" && name != "Pervasives" {
		return m.lib.unit(stdlibPrefix + name)
	}
	sub := m.inner(name)
	sub.load = func() body { return m.declaredSubmodule(name).force() }
	sub.reveal = func() *module { return m.declaredSubmodule(name).implementation() }
	return sub
}

func (m *module) declaredSubmodule(name string) *module {
	if it := m.contents().find(moduleItem, name); it != nil {
		return it.asModule()
	}
	// Without the file that lists a wrapped library's aliases, dune's naming still holds.
	if m.contents() == nil && m.place != nil && m.place.path == "" {
		if wrapped := strings.TrimSuffix(m.place.unit, "__") + "__" + name; m.lib.source.BlockSize(wrapped) >= 0 {
			return m.lib.unit(wrapped)
		}
	}
	return m.inner(name)
}

// apply returns the result of the functor m.
func (m *module) apply(arg *module) *module {
	if result := m.applied[arg]; result != nil {
		return result
	}
	result := &module{lib: m.lib, name: clip(m.name + "(" + arg.name + ")"), implicit: m.implicit}
	if len(arg.implicit) > len(m.implicit) { // of two nested functors, the inner has the variables of both
		result.implicit = arg.implicit
	}
	if m.standard && containerOf(m.name) != "" {
		result.key = arg
	}
	result.load = func() body {
		if functor := m.force().functor; functor != nil {
			return functor(arg, result)
		}
		return body{}
	}
	result.reveal = func() *module {
		if fuller := m.implementation(); fuller != nil {
			return fuller.apply(arg)
		}
		return nil
	}
	if m.applied == nil {
		m.applied = map[*module]*module{}
	}
	m.applied[arg] = result
	return result
}

// clip keeps the name of nested applications from growing without bound.
func clip(name string) string {
	if len(name) > 200 {
		return "_"
	}
	return name
}

// containerOf returns the built-in type that a standard functor, or its result, makes.
func containerOf(name string) string {
	switch functor, _, _ := strings.Cut(name, "("); functor {
	case "Map.Make", "Set.Make", "Hashtbl.Make", "Hashtbl.MakeSeeded":
		module, _, _ := strings.Cut(functor, ".")
		return module + ".t"
	}
	return ""
}

// decl returns the type of m with the given name. If there is none it is opaque.
func (m *module) decl(name string, arity int) *types.Decl {
	d := m.decls[name]
	if d == nil {
		d = m.findDecl(name)
		if d == nil {
			d = m.lib.hinted(m.qualify(name), arity)
		}
		if m.decls == nil {
			m.decls = map[string]*types.Decl{}
		}
		m.decls[name] = d
	}
	return d
}

// builtin returns the built-in type that stands in for one of m's own, or nil.
func (m *module) builtin(name string) *types.Decl {
	if !m.standard {
		return nil
	}
	return m.lib.env.Builtin(m.qualify(name))
}

func (m *module) findDecl(name string) *types.Decl {
	if d := m.builtin(name); d != nil {
		return d
	}
	if m.key != nil && m.lib.enter() {
		defer m.lib.leave()
		switch name {
		case "t":
			return m.lib.env.Builtin(containerOf(m.name)).Keyed(m.qualify(name), m.key.keyType()).Within(m.implicit)
		case "key", "elt":
			return m.key.decl("t", 0)
		}
	}
	return m.contents().find(typeItem, name).asDecl()
}

// keyType returns the type t of a functor's argument. In struct type t = int end
// it has no name that a user could write, so that gives int.
func (m *module) keyType() *types.Type {
	if given := m.given["t"]; given != nil {
		return given
	}
	if m.anonymous {
		if it := m.contents().find(typeItem, "t"); it != nil && it.raw.Field(1).Field(typeManifest).IsBlock() {
			return it.frame.converter().convert(it.raw.Field(1).Field(typeManifest).Field(0))
		}
	}
	return m.decl("t", 0).Apply()
}

// The tags of Types.module_type.
const (
	mtyIdent = iota
	mtySignature
	mtyFunctor
	mtyAlias
)

// bodyOf returns the body that a Types.module_type gives to owner.
func (f *frame) bodyOf(moduleType marshal.Value, owner *module) body {
	if !f.lib.enter() {
		return body{}
	}
	defer f.lib.leave()
	switch moduleType.Tag() {
	case mtyIdent:
		it, _ := f.moduleTypeAt(moduleType.Field(0))
		return it.asBody(owner)
	case mtySignature:
		return body{frame: f.instantiate(moduleType.Field(0), owner)}
	case mtyFunctor:
		return body{functor: func(arg, result *module) body {
			return f.with(parameter(moduleType), arg).bodyOf(last(moduleType, 0), result)
		}}
	case mtyAlias:
		return f.moduleAt(moduleType.Field(0)).force()
	}
	return body{}
}

// asBody returns the body that a module type's item, which may be nil, gives to owner.
func (it *item) asBody(owner *module) body {
	if it == nil {
		return body{}
	}
	return it.frame.bodyOf(it.raw.Field(1).Field(0).Field(0), owner) // mtd_type is an option
}

// parameter returns the name bound by a Mty_functor or a Tmod_functor.
func parameter(functor marshal.Value) ident {
	if functor.Size() > 2 {
		return identOf(functor.Field(0)) // before 4.10
	}
	return optionalIdent(functor.Field(0).Field(0))
}

// asType returns the type of m's block.
func (m *module) asType() *types.Type {
	if m.typ == nil {
		m.typ = m.lib.newDecl("module "+m.name, 0, m.definition).Within(m.implicit).Apply()
	}
	return m.typ
}

func (m *module) definition() types.Definition {
	switch b := m.force(); {
	case b.functor != nil:
		return types.Definition{Form: types.Function}
	case b.frame == nil:
		return types.Definition{}
	}
	def := types.Definition{Form: types.Module}
	for _, it := range m.contents().items {
		if it.slot >= 0 {
			def.Fields = append(def.Fields, it.field())
		}
	}
	if t := m.contents().find(typeItem, "t"); t != nil {
		if container, _ := t.container(); container != nil {
			def.Maker = m.name
		}
	}
	if m.place != nil && m.place.path == "" {
		for _, h := range m.lib.hiddenSlots(m.place.unit, false).slots {
			def.Fields = append(def.Fields, h.field())
		}
	}
	return def
}

func (it *item) field() types.Field {
	return types.Field{Name: it.name, Type: it.valueType(), Shadowed: it.frame.member(it.name) != it}
}

// member returns what a name means in an expression, where all kinds share one
// set of names. The frame may be nil.
func (f *frame) member(name string) *item {
	for _, kind := range [...]itemKind{valueItem, moduleItem, extensionItem, classItem} {
		if it := f.find(kind, name); it != nil {
			return it
		}
	}
	return nil
}
