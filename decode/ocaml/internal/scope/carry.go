package scope

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
)

// The folders, on no disk, of the type files within a snapshot.
const (
	carriedOwn       = "(snapshot)"
	carriedInstalled = "(snapshot)/installed"
)

// maxCarried bounds the bytes of type files in a snapshot.
const maxCarried = 128 << 20

// Carry returns the type files for a snapshot to carry, by name: every interface, and
// the implementations of the program's own units. Those of libraries are large, so use,
// unless it is nil, is called to do what the snapshot is for, and only what it reads is taken.
func (s *Scope) Carry(ctx context.Context, use func()) (map[string][]byte, error) {
	f := s.files
	f.quiet = true // whoever opens the snapshot hears of what is missing
	defer func() { f.quiet = false }()
	if use != nil {
		use()
	}
	units, _ := f.interfacesOfAll(ctx) // without its units, a program has no files to carry
	slices.Reverse(units)              // the last linked are the nearest to the program's own

	carried, room := map[string][]byte{}, maxCarried
	carry := func(u UnitFiles, path string) {
		name := filepath.Join(carriedInstalled, filepath.Base(path))
		if u.Own {
			name = filepath.Join(carriedOwn, filepath.Base(path))
		}
		if data, err := f.read(path); err == nil && carried[name] == nil {
			room -= len(data)
			if room >= 0 {
				carried[name] = data
			}
		}
	}
	for _, u := range units {
		carry(u, u.Interface)
	}
	for _, own := range []bool{true, false} {
		for _, u := range units {
			_, used := f.trees[cmi.UnitKey(u.Name)]
			if u.Own == own && (own || used || use == nil) && room > 0 && ctx.Err() == nil {
				f.addImplementation(&u)
				carry(u, u.Implementation)
			}
		}
	}
	if room < 0 {
		f.program().observer().Notef("the snapshot carries only the first %d MiB of type files; camlscope types --bundle saves them all", maxCarried>>20)
	}
	return carried, ctx.Err()
}

// carried returns the locations of the type files that the target came with.
func (f *files) carried() []*location {
	own, installed := newIndexedLocation(program), newIndexedLocation(machine)
	for path := range f.program().carried() {
		switch dir := filepath.Dir(path); dir {
		case carriedOwn:
			own.add(dir, filepath.Base(path))
		case carriedInstalled:
			installed.add(dir, filepath.Base(path))
		}
	}
	return []*location{own, installed}
}

// read returns a file on disk, in a bundle or in the snapshot. The result outlives the process.
func (f *files) read(path string) ([]byte, error) {
	if b, name := f.bundleOf(path); b != nil {
		return b.Read(name)
	}
	if strings.HasPrefix(path, carriedOwn) {
		return bytes.Clone(f.program().carried()[path]), nil
	}
	return readFile(path)
}
