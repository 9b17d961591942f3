package scope

import (
	"context"
	"encoding/hex"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/decode/ocaml/internal/bundle"
)

// bundleFolders is the environment variable that names folders of bundles.
const bundleFolders = "CAMLSCOPE_BUNDLES"

// AddBundle adds a bundle, ahead of the usual locations.
func (s *Scope) AddBundle(path string) error {
	b, err := bundle.Open(path)
	if err != nil {
		return err
	}
	s.files.given = append(s.files.given, s.files.mount(b)...)
	s.Reset()
	return nil
}

// mount returns the locations within a bundle, whose paths start with that of the bundle.
func (f *files) mount(b *bundle.Bundle) []*location {
	own, installed := newIndexedLocation(program), newIndexedLocation(machine)
	for _, name := range b.Names {
		p := installed
		if path.Dir(name) == bundle.Own {
			p = own
		}
		p.add(b.Path+"/"+path.Dir(name), path.Base(name))
	}
	f.bundles = append(f.bundles, b)
	return []*location{own, installed}
}

// bundleOf returns the bundle that a path leads into, or nil, and the name within it.
func (f *files) bundleOf(path string) (*bundle.Bundle, string) {
	for _, b := range f.bundles {
		if name, ok := strings.CutPrefix(path, filepath.Clean(b.Path)+"/"); ok {
			return b, name
		}
	}
	return nil, ""
}

// findBundles returns the locations in the bundles that lie beside the program, or in
// the folders that the environment names. One for this very build wins; failing that,
// one that is named after the program still has the files that have not changed.
func (f *files) findBundles() []*location {
	id := sync.OnceValue(func() string { return identify(f.program()) }) // most programs have no bundle
	var named, others []string
	for _, program := range f.programs() {
		stem, _, _ := strings.Cut(filepath.Base(program), ".")
		for _, path := range listFolder(filepath.Dir(program)) {
			switch name := filepath.Base(path); {
			case strings.HasPrefix(name, stem+".") && path != program:
				named = append(named, path)
			case strings.Contains(name, "types") || strings.Contains(name, "bundle"):
				others = append(others, path)
			}
		}
	}
	for _, dir := range filepath.SplitList(os.Getenv(bundleFolders)) {
		others = slices.Concat([]string{filepath.Join(dir, id()+bundleExtension)}, others, listFolder(dir))
	}
	var older *bundle.Bundle
	for _, path := range distinct(slices.Concat(named, others)) {
		if !bundle.Is(path) {
			continue
		}
		switch b, err := bundle.Open(path); {
		case err != nil:
			f.note(err.Error())
		case b.ID == id():
			return f.mount(b)
		case older == nil && slices.Contains(named, path):
			older = b
		}
	}
	if older == nil {
		return nil
	}
	return f.mount(older)
}

func listFolder(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // a folder that cannot be read has no files for us
	for _, e := range entries {
		paths = append(paths, filepath.Join(dir, e.Name()))
	}
	return paths
}

const bundleExtension = ".types"

// BundleName returns the name under which a bundle is sought first in a folder of them.
func (s *Scope) BundleName() string { return identify(s.files.program()) + bundleExtension }

// WriteBundle writes the files of a survey as a bundle.
func (s *Scope) WriteBundle(ctx context.Context, w io.Writer, units []UnitFiles) error {
	m := bundle.Manifest{ID: identify(s.files.program()), Code: map[string]string{}}
	for unit, digest := range s.files.program().CodeDigests() {
		if digest != "" {
			m.Code[unit] = hex.EncodeToString([]byte(digest))
		}
	}
	var files []bundle.File
	for _, u := range units {
		folder := bundle.Installed
		if u.Own {
			folder = bundle.Own
		}
		for _, path := range distinct([]string{u.Interface, u.Implementation}) {
			files = append(files, bundle.File{Folder: folder, Name: filepath.Base(path), Read: func() ([]byte, error) { return s.files.read(path) }})
		}
	}
	return bundle.Write(ctx, w, m, files)
}
