// Package scope gives the names in a program their meaning. It finds the program's
// type files, checks them against the digests that the program holds, and resolves
// the names of values and types through them.
package scope

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// A Scope is what is known about one program's names and types. The types that
// it returns are safe for concurrent use; its methods are for one goroutine.
type Scope struct {
	env   *types.Env
	files *files
	lib   *cmi.Library

	extensions map[string]types.Constructor // those looked up; without a name if not found
}

// New returns the scope of a program, whose latest stop program gives. It reads
// nothing until it is asked something.
func New(program func() Program) *Scope {
	s := &Scope{files: &files{program: program}}
	s.env = types.NewEnv(s.findType)
	s.Reset()
	return s
}

// Env returns the environment of type hints, in which the program's types have their names.
func (s *Scope) Env() *types.Env { return s.env }

// AddPlace adds a folder, searched in depth, or a single type file, ahead of the usual locations.
func (s *Scope) AddPlace(path string) {
	s.files.given = append(s.files.given, &location{path: path, depth: anyDepth, owner: program})
	s.Reset()
}

// Reset forgets the types read so far, so that new locations and hints take effect.
func (s *Scope) Reset() {
	s.files.forget()
	s.lib, s.extensions = cmi.NewLibrary(s.files, s.env), map[string]types.Constructor{}
}

// Unit returns a linked unit by the name in a [cmi.Value].
func (s *Scope) Unit(key string) (code.Unit, bool) {
	u, ok := s.files.linked()[key]
	return u, ok
}

// FindUnit returns the linked unit that the longest prefix of names stands for, and
// the length of that prefix, which is 0 if there is none.
func (s *Scope) FindUnit(names []string) (code.Unit, int) {
	units := s.files.all()
	for n := len(names); n > 0; n-- {
		name := strings.Join(names[:n], ".")
		if i := slices.IndexFunc(units, func(u code.Unit) bool { return u.Name == name || isWrittenAs(u.Name, name) }); i >= 0 {
			return units[i], n
		}
	}
	return code.Unit{}, 0
}

// isWrittenAs reports whether a unit has a name in source. Most differ in their last letter, which is quick to see.
func isWrittenAs(unit, name string) bool {
	const lowerCase = 0x20
	return unit != "" && name != "" && unit[len(unit)-1]|lowerCase == name[len(name)-1]|lowerCase && repr.UnitName(unit) == name
}

// Qualify returns names with the library that the user left out, as one may within
// that library or for the standard one: "Server.x" for "Mylib.Server.x". It returns
// names unchanged if they start with a unit, or if no library has such a module.
func (s *Scope) Qualify(names []string) ([]string, error) {
	if _, n := s.FindUnit(names); n > 0 {
		return names, nil
	}
	var own, standard []string
	for _, u := range s.files.all() {
		if name := repr.UnitName(u.Name); name == "Stdlib."+names[0] {
			standard = []string{name}
		} else if strings.HasSuffix(name, "."+names[0]) {
			own = append(own, name)
		}
	}
	if len(own) > 1 && standard == nil {
		return nil, fmt.Errorf("%s may be %s; give the full name", names[0], strings.Join(own, " or "))
	}
	if found := slices.Concat(standard, own); len(found) > 0 {
		return append(strings.Split(found[0], "."), names[1:]...), nil
	}
	return names, nil
}

// starts yields the units from which a path may be resolved, each with the rest of the
// path. Lib.M is first the unit Lib__M, and then whatever Lib calls M, as in a pack.
// A unit that holds only types or aliases need not be linked.
func (s *Scope) starts(names []string) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		u, n := s.FindUnit(names)
		if n == 0 {
			yield(names[0], names[1:])
		}
		for n > 0 && yield(u.Name, names[n:]) {
			u, n = s.FindUnit(names[:n-1])
		}
	}
}

// unitCalled returns the compiler's name for a unit that is named either way.
func (s *Scope) unitCalled(name string) string {
	if u, n := s.FindUnit(strings.Split(name, ".")); n > 0 {
		return u.Name
	}
	return name
}

// Resolve finds the value or module that a dotted name starts with, and returns the
// names that are left. The error wraps [cmi.ErrMissing] if a type file is.
func (s *Scope) Resolve(names []string) (cmi.Value, []string, error) {
	var first error
	for unit, path := range s.starts(names) {
		v, rest, err := s.lib.Resolve(unit, path)
		if err == nil {
			return v, rest, nil
		}
		first = cmp.Or(first, err)
	}
	return cmi.Value{}, nil, first
}

// Members returns the names within the module that a dotted name stands for.
func (s *Scope) Members(names []string) []string {
	for unit, path := range s.starts(names) {
		if members := s.lib.Members(unit, path); members != nil {
			return members
		}
	}
	return nil
}

// UnitType returns the type of a unit's block, whose Shape names the slots. It is
// nil if the unit has no usable type file; unless there is none at all, a note says why.
// A slot that the unit's top level has not reached holds the word 1, whatever its type.
func (s *Scope) UnitType(u code.Unit) *types.Type {
	t, err := s.lib.UnitType(u.Name)
	if err != nil && !errors.Is(err, cmi.ErrMissing) {
		s.lib.Report(err)
	}
	if t == nil && u.Pack != "" {
		return s.packedType(u)
	}
	return t
}

// Unnamed says why some of a unit's slots have no name, or returns nil if all have one.
func (s *Scope) Unnamed(u code.Unit) error {
	if _, err := s.lib.UnitType(u.Name); err != nil {
		return err
	}
	return s.lib.Unnamed(u.Name)
}

// Extension returns the exception or extension constructor with the name that the runtime keeps.
func (s *Scope) Extension(name string) (types.Constructor, bool) {
	if c, ok := s.env.Extension(name); ok {
		return c, true
	}
	c, known := s.extensions[name]
	if names := strings.Split(name, "."); !known && len(names) > 1 {
		for unit, path := range s.starts(names[:len(names)-1]) {
			c, known = s.lib.Extension(unit, slices.Concat(path, names[len(names)-1:]))
			if known {
				break
			}
		}
		s.extensions[name] = c
	}
	return c, c.Name != ""
}

// findType resolves a name in a hint through the type files.
func (s *Scope) findType(path string) (*types.Decl, error) {
	names := strings.Split(path, ".")
	if len(names) == 1 {
		return s.findUnqualified(path)
	}
	names, err := s.Qualify(names)
	if err != nil {
		return nil, err
	}
	unknown := fmt.Errorf("unknown type %s", path)
	for unit, rest := range s.starts(names[:len(names)-1]) {
		if d := s.lib.Type(unit, slices.Concat(rest, names[len(names)-1:])); d != nil {
			return d, nil
		}
		if _, err := s.lib.UnitType(unit); err != nil {
			unknown = fmt.Errorf("unknown type %s: %w", path, err)
		}
	}
	if d := s.lib.Type("Stdlib", names); d != nil {
		return d, nil
	}
	return nil, unknown
}

// findUnqualified looks for a type's name in each of the program's own units.
func (s *Scope) findUnqualified(name string) (*types.Decl, error) {
	var found []*types.Decl
	for _, u := range s.OwnUnits() {
		if d := s.lib.Type(u.Name, []string{name}); d != nil {
			found = append(found, d)
		}
	}
	switch len(found) {
	case 0:
		common := strings.Fields("int char bool unit float string bytes list array option result ref lazy_t exn int32 int64 nativeint")
		return nil, fmt.Errorf("unknown type %s%s", name, query.Suggest(name, slices.Values(common)))
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("%s may be %s or %s; give the full name", name, found[0].Name, found[1].Name)
}

// Exporters returns the paths under which the program's own units have a name.
func (s *Scope) Exporters(name string) (paths []string) {
	const few = 4
	for _, u := range s.OwnUnits() {
		if len(paths) < few && slices.Contains(s.lib.Members(u.Name, nil), name) {
			paths = append(paths, repr.UnitName(u.Name)+"."+name)
		}
	}
	return paths
}

// Installed reports whether a unit is from the standard library, or has type files
// that are not among the project's own.
func (s *Scope) Installed(name string) bool {
	unit := s.unitCalled(name)
	if isStandard(unit) || s.files.isOwn(unit) {
		return isStandard(unit)
	}
	_, err := s.lib.UnitType(unit)
	return err == nil
}

func isStandard(unit string) bool {
	return unit == "Stdlib" || unit == "Std_exit" || strings.HasPrefix(unit, "Stdlib__") || strings.HasPrefix(unit, "Camlinternal")
}
