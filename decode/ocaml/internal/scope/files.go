package scope

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/bundle"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// files finds the type files of one program, and is the [cmi.Source] of its library.
type files struct {
	program func() Program
	listed  Program              // the stop that units is of
	units   map[string]code.Unit // by cmi.UnitKey
	code    map[string]string    // digests of .cmx files; nil until needed

	given      []*location      // by the user
	tiers      [][]*location    // the usual locations found so far
	bundles    []*bundle.Bundle // those among the locations
	imported   map[string]cmi.Digest
	interfaces map[string]loaded[*cmi.Interface]
	trees      map[string]loaded[*cmi.Implementation]
	folders    map[string]*location // see folder
	reported   map[string]bool
	quiet      bool // notes are dropped
}

// loaded is the outcome of a search for one file.
type loaded[T any] struct {
	file T
	path string
	err  error
}

func (f *files) forget() {
	f.folders = map[string]*location{}
	f.imported, f.reported = map[string]cmi.Digest{}, map[string]bool{}
	f.interfaces, f.trees = map[string]loaded[*cmi.Interface]{}, map[string]loaded[*cmi.Implementation]{}
}

// all returns the linked units in link order, or none. Whoever lists them for the user reports the error.
func (f *files) all() []code.Unit {
	units, _ := f.program().Units()
	return units
}

func (f *files) linked() map[string]code.Unit {
	if f.listed != f.program() {
		f.listed, f.units = f.program(), make(map[string]code.Unit, len(f.all()))
		for _, u := range f.all() {
			f.units[cmi.UnitKey(u.Name)] = u
		}
	}
	return f.units
}

// BlockSize implements [cmi.Source].
func (f *files) BlockSize(unit string) int {
	u, ok := f.linked()[unit]
	if !ok {
		return -1
	}
	return f.program().blockSize(u)
}

// maxNotes keeps a rebuilt project, whose files are all stale, from filling the screen.
const maxNotes = 5

// Report implements [cmi.Source]. That an installed library came without its .cmt
// files is common, and not for the user to mend.
func (f *files) Report(err error) {
	if m, ok := errors.AsType[missingError](err); ok && m.extension == ".cmt" && !f.isOwn(m.unit) {
		return
	}
	f.note(err.Error())
}

func (f *files) note(text string) {
	if f.quiet || f.reported[text] {
		return
	}
	f.reported[text] = true
	switch observer := f.program().observer(); {
	case len(f.reported) <= maxNotes:
		observer.Notef("%s", text)
	case len(f.reported) == maxNotes+1:
		observer.Notef("more type files are missing or unusable; their values are shown without types")
	}
}

var errStale = errors.New("it is from another build (its digest is not the program's)")

// digest returns what a unit's interface must hash to. For a unit with no code, only
// the files that import it can tell.
func (f *files) digest(unit string) cmi.Digest {
	return cmp.Or(f.linked()[unit].Interface, f.imported[unit])
}

// Interface implements [cmi.Source].
func (f *files) Interface(unit string) (*cmi.Interface, error) {
	found, ok := f.interfaces[unit]
	if !ok {
		found = search(f, unit, nil, typeExtensions, func(_ string, data []byte) (*cmi.Interface, error) {
			i, err := cmi.ReadInterface(data)
			if want := f.digest(unit); err == nil && (cmi.UnitKey(i.Unit) != f.fileUnit(unit) || want != "" && want != i.Digest) {
				return nil, errStale
			}
			return i, err
		})
		f.interfaces[unit] = found
		if found.err == nil {
			for name, digest := range found.file.Imports {
				f.imported[cmi.UnitKey(name)] = digest
			}
		}
	}
	return found.file, found.err
}

// Implementation implements [cmi.Source].
func (f *files) Implementation(unit string) (*cmi.Implementation, error) {
	found, ok := f.trees[unit]
	if ok {
		return found.file, found.err
	}
	i, err := f.Interface(unit)
	if err != nil {
		return nil, err
	}
	// Programs that share an interface may differ behind it, so the .cmt beside it goes first.
	beside := f.folder(filepath.Dir(f.interfaces[unit].path))
	found = search(f, unit, []*location{beside}, []string{".cmt"}, func(path string, data []byte) (*cmi.Implementation, error) {
		tree, err := cmi.ReadImplementation(data)
		if err == nil && (tree.Digest != i.Digest || f.recompiled(unit, path)) {
			return nil, errStale
		}
		return tree, err
	})
	f.trees[unit] = found
	return found.file, found.err
}

// recompiled reports whether the .cmx that goes with a .cmt is not the one that was
// linked. An implementation can change while its interface's digest does not.
func (f *files) recompiled(unit, cmt string) bool {
	if f.code == nil {
		f.code = f.program().CodeDigests()
	}
	want := f.code[f.linked()[unit].Name]
	if b, _ := f.bundleOf(cmt); b != nil {
		bundled := b.Code[f.linked()[unit].Name]
		return want != "" && bundled != "" && bundled != hex.EncodeToString([]byte(want))
	}
	dir, name := filepath.Split(strings.TrimSuffix(cmt, ".cmt") + ".cmx")
	if filepath.Base(dir) == "byte" {
		dir = filepath.Join(dir, "..", "native") // as dune lays them out
	}
	data, err := readFile(filepath.Join(dir, name))
	return err == nil && want != "" && !bytes.HasSuffix(data, []byte(want))
}

// search returns the first of a unit's files that parse accepts.
func search[T any](f *files, unit string, first []*location, extensions []string, parse func(path string, data []byte) (T, error)) loaded[T] {
	var refused error
	var refusedAt *location
	for p := range f.locations(first) {
		for _, path := range p.find(f.fileUnit(unit), extensions) {
			var file T
			data, err := f.read(path)
			if err == nil {
				file, err = parse(path, data)
			}
			if err == nil {
				if refused != nil && refusedAt.owner == program && (refusedAt != p || !errors.Is(refused, errStale)) {
					f.note(fmt.Sprintf("%v; using %s", refused, path))
				}
				return loaded[T]{file: file, path: path}
			}
			if refused == nil && !errors.Is(err, cmi.ErrNoInterface) {
				refused, refusedAt = fmt.Errorf("passing over %s: %w", path, err), p
			}
		}
	}
	if refused != nil && refusedAt.owner != machine {
		return loaded[T]{err: fmt.Errorf("%w; name the folder of the program's own files with --types", refused)}
	}
	return loaded[T]{err: missingError{f.fileUnit(unit), extensions[0], refused}}
}

// A missingError is for a file that is nowhere, except perhaps as another compiler's.
type missingError struct {
	unit, extension string
	refused         error
}

func (missingError) Unwrap() error { return cmi.ErrMissing }

func (e missingError) Error() string {
	advice := "; name its folder or a bundle with --types"
	if e.extension == ".cmt" {
		advice = "; build with -bin-annot (in dune: dune build @check), or name its folder with --types"
	}
	if e.refused != nil {
		advice = " (" + e.refused.Error() + ")" + advice
	}
	first := min(1, len(e.unit))
	file := strings.ToLower(e.unit[:first]) + e.unit[first:] + e.extension
	return fmt.Sprintf("%s, for %s, was %v%s", file, repr.UnitName(e.unit), cmi.ErrMissing, advice)
}

// readFile reads a regular file of a size that a type file can have.
func readFile(path string) (data []byte, err error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > marshal.MaxSize:
		return nil, fmt.Errorf("it is over the limit of %d MiB", marshal.MaxSize>>20)
	default:
		data, err = os.ReadFile(path)
	}
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return nil, pathErr.Err
	}
	return data, err
}

// isOwn reports whether a unit has an interface among the files of the project itself.
func (f *files) isOwn(unit string) bool {
	if isStandard(unit) {
		return false
	}
	return slices.ContainsFunc(f.ownLocations(), func(p *location) bool { return len(p.find(f.fileUnit(unit), typeExtensions)) > 0 })
}

func (f *files) ownLocations() []*location {
	return slices.DeleteFunc(slices.Concat(f.given, f.tier(besideTier), f.tier(buildTier)), func(p *location) bool { return p.owner == machine })
}

// folder returns the location of one of the program's folders, which is listed once for all its units.
func (f *files) folder(path string) *location {
	if f.folders[path] == nil {
		f.folders[path] = &location{path: path, owner: program}
	}
	return f.folders[path]
}
