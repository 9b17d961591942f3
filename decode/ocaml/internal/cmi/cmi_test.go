package cmi

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/internal/fixture"
)

// folder is a source whose files are all the type files under some folders.
type folder struct {
	t          testing.TB
	all        []string
	paths      map[string]string // by lower-case file name
	interfaces map[string]*Interface
	last       *Implementation
}

func newFolder(t testing.TB, dirs ...string) *folder {
	f := &folder{t: t, paths: map[string]string{}, interfaces: map[string]*Interface{}}
	for _, dir := range dirs {
		err := filepath.WalkDir(dir+"/", func(path string, e fs.DirEntry, err error) error {
			if err == nil && strings.HasPrefix(filepath.Ext(path), ".cm") {
				f.all, f.paths[strings.ToLower(e.Name())] = append(f.all, path), path
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return f
}

func (f *folder) read(name string) ([]byte, error) {
	path, ok := f.paths[strings.ToLower(name)]
	if !ok {
		return nil, ErrMissing
	}
	return os.ReadFile(path)
}

func (f *folder) Interface(unit string) (*Interface, error) {
	if i := f.interfaces[unit]; i != nil {
		return i, nil
	}
	data, err := f.read(unit + ".cmi")
	if err != nil {
		return nil, err
	}
	f.interfaces[unit], err = ReadInterface(data)
	return f.interfaces[unit], err
}

func (f *folder) Implementation(unit string) (*Implementation, error) {
	if f.last != nil && UnitKey(f.last.Unit) == unit {
		return f.last, nil
	}
	data, err := f.read(unit + ".cmt")
	if err != nil {
		return nil, err
	}
	f.last, err = ReadImplementation(data)
	return f.last, err
}

func (f *folder) BlockSize(string) int { return -1 }

func (f *folder) Report(err error) {
	if err != ErrMissing { //nolint:errorlint // read returns it bare
		f.t.Error(err)
	}
}

// audit converts every item of a module, and returns the names of those with a part
// that was not understood. Such a part is a variable called "_", or an opaque "_".
func audit(m *module, depth int) (faults []string) {
	if functor := m.force().functor; functor != nil || m.contents() == nil || depth > 3 {
		return nil
	}
	for _, it := range m.contents().items {
		var parts []*types.Type
		switch it.kind {
		case valueItem:
			parts = append(parts, it.valueType())
		case typeItem:
			c := it.frame.converter()
			def := c.representation(it.raw.Field(1))
			if kind := it.raw.Field(1).Field(typeKind); kind.Size() == 2 && def.Form == types.Unknown {
				faults = append(faults, m.qualify(it.name))
			}
			parts = fieldTypes(def.Fields, def.Constructors...)
		case extensionItem:
			parts = fieldTypes(nil, it.asExtension())
		case moduleItem:
			if it.slot >= 0 {
				faults = append(faults, audit(it.asModule(), depth+1)...)
			}
		}
		if seen := map[*types.Type]bool{}; !understood(parts, seen) {
			faults = append(faults, m.qualify(it.name))
		}
	}
	return faults
}

func fieldTypes(fields []types.Field, constructors ...types.Constructor) (all []*types.Type) {
	for _, c := range constructors {
		fields = append(fields, c.Fields...)
	}
	for _, f := range fields {
		all = append(all, f.Type)
	}
	return all
}

func understood(parts []*types.Type, seen map[*types.Type]bool) bool {
	for _, t := range parts {
		if t == nil || seen[t] {
			continue
		}
		seen[t] = true
		if t.Kind == types.KindVar && t.Name == "_" || t.Decl != nil && t.Decl.Name == "_" || !understood(t.Args, seen) {
			return false
		}
	}
	return true
}

func TestEveryShippedFileLoads(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // it reads much, and keeps little
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		files, counts := newFolder(t, c.Stdlib(t)), map[string]int{}
		for _, path := range files.all {
			extension := filepath.Ext(path)
			if extension != ".cmi" && extension != ".cmti" && extension != ".cmt" {
				continue
			}
			counts[extension]++
			if err := load(files, path); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
		t.Log(counts)
		if counts[".cmi"] < 50 {
			t.Error("the standard library was not found")
		}
	})
}

func load(files *folder, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	lib := NewLibrary(files, sharedEnv)
	m := lib.emptyModule("")
	if filepath.Ext(path) == ".cmt" {
		tree, err := ReadImplementation(data)
		if err != nil {
			return err
		}
		if len(tree.Digest) != 16 {
			return fmt.Errorf("the digest of its interface is %q", tree.Digest)
		}
		m.body.frame = lib.root(tree.format).structure(tree.structure, m)
	} else {
		i, err := ReadInterface(data)
		if err != nil || filepath.Ext(path) == ".cmti" { // a copy of the .cmi
			return err
		}
		m.body.frame = lib.root(i.format).instantiate(i.signature, m)
	}
	if faults := audit(m, 0); faults != nil {
		return fmt.Errorf("not understood: %v", faults)
	}
	return nil
}

var sharedEnv = types.NewEnv(nil)

var shop = fixture.Program{Sources: []string{"types/shop.mli", "types/shop.ml", "types/forms.ml", "types/wait.ml"}}
