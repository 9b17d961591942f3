package scope

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// carriedDir is the folder, on no disk, of the type files within a snapshot.
const carriedDir = "(snapshot)"

// maxCarried bounds the bytes of type files in a snapshot.
const maxCarried = 64 << 20

// Carry has a snapshot of the process carry the type files of the program's own
// units, so that it prints by name anywhere. Installed libraries' files stay behind.
func (s *Scope) Carry() {
	proc, room := s.files.runtime().Process(), maxCarried
	carry := func(path string) {
		if data, err := s.files.read(path); err == nil {
			if room -= len(data); room >= 0 {
				proc.Carry(filepath.Join(carriedDir, filepath.Base(path)), data)
			}
		}
	}
	// Units that hold only types or aliases are not linked, but are imported.
	var units []string
	seen := map[string]bool{}
	add := func(unit string) {
		if !seen[unit] && s.files.isOwn(unit) {
			units = append(units, unit)
		}
		seen[unit] = true
	}
	for _, u := range s.ownUnits() {
		add(u.Name)
	}
	for i := 0; i < len(units); i++ {
		if file, err := s.files.Interface(units[i]); err == nil {
			carry(s.files.interfaces[units[i]].path)
			for _, imported := range slices.Sorted(maps.Keys(file.Imports)) {
				add(imported)
			}
		}
	}
	for _, unit := range units {
		if _, kept := s.files.trees[unit]; room > 0 {
			if _, err := s.files.Implementation(unit); err == nil {
				carry(s.files.trees[unit].path)
			}
			if !kept {
				delete(s.files.trees, unit) // decoded, it is several times its size
			}
		}
	}
	if room < 0 {
		proc.Observer().Notef("the snapshot carries only the first %d MiB of the program's type files", maxCarried>>20)
	}
}

// carried returns the place of the type files that the target came with.
func (f *files) carried() *place {
	p := &place{path: carriedDir, owner: program, index: map[string][]string{}}
	for path := range f.runtime().Process().Carried() {
		if filepath.Dir(path) == carriedDir {
			p.add(carriedDir, filepath.Base(path))
		}
	}
	return p
}

// read returns a file on disk or in the snapshot. The result outlives the process.
func (f *files) read(path string) ([]byte, error) {
	if !strings.HasPrefix(path, carriedDir) {
		return readFile(path)
	}
	data, err := f.runtime().Process().ReadFile(path)
	return bytes.Clone(data), err
}
