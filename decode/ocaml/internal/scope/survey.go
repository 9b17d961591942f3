package scope

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
)

// UnitFiles are the type files that were found for one unit.
type UnitFiles struct {
	Name string // as the compiler knows it
	Own  bool   // it belongs to the project, and not to an installed library
	// Linked is false for a unit that holds only types or aliases, and that others import.
	Linked bool

	Interface, Implementation string // paths; "" for one that is missing
	Refused                   error  // why a file that was there is of no use
}

// Survey finds the files of every unit, and checks each against the program.
func (s *Scope) Survey(ctx context.Context) ([]UnitFiles, error) {
	units, err := s.files.interfacesOfAll(ctx)
	for i := 0; i < len(units) && err == nil; i++ {
		s.files.program().observer().Step("checking type files", int64(i), int64(len(units)))
		s.files.addImplementation(&units[i])
		err = ctx.Err()
	}
	return units, err
}

// interfacesOfAll returns the linked units in link order, and then those that they import.
func (f *files) interfacesOfAll(ctx context.Context) ([]UnitFiles, error) {
	linked, err := f.program().Units()
	var units []UnitFiles
	seen := map[string]bool{}
	for _, u := range linked {
		units, seen[cmi.UnitKey(u.Name)] = append(units, UnitFiles{Name: u.Name, Linked: true}), true
	}
	for i := 0; i < len(units) && err == nil; i++ {
		key := cmi.UnitKey(units[i].Name)
		file, missing := f.Interface(key)
		units[i].Own = f.isOwn(key) || strings.HasPrefix(key, "Dune__exe")
		units[i].Interface, units[i].Refused = f.interfaces[key].path, refusal(missing)
		if missing != nil {
			continue
		}
		for _, imported := range slices.Sorted(maps.Keys(file.Imports)) {
			if !seen[cmi.UnitKey(imported)] {
				units, seen[cmi.UnitKey(imported)] = append(units, UnitFiles{Name: imported}), true
			}
		}
		err = ctx.Err()
	}
	return units, err
}

func (f *files) addImplementation(u *UnitFiles) {
	key := cmi.UnitKey(u.Name)
	if u.Interface == "" {
		return
	}
	_, kept := f.trees[key]
	_, missing := f.Implementation(key)
	u.Implementation, u.Refused = f.trees[key].path, refusal(missing)
	if !kept {
		delete(f.trees, key) // decoded, it is several times its size
	}
}

// refusal returns the reason in the error of a search that did find a file, or nil.
func refusal(err error) error {
	if m, ok := errors.AsType[missingError](err); ok {
		return m.refused
	}
	return err
}
