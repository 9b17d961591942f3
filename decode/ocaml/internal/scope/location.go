package scope

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A location is a folder that may hold type files, or one such file. It is listed once,
// when first searched.
type location struct {
	path  string
	depth int // how many levels of subfolders count
	owner owner

	index map[string][]string // paths, nearest first, by lower-case file name
}

// newIndexedLocation returns a location that is on no disk, to which the caller adds the files.
func newIndexedLocation(o owner) *location { return &location{owner: o, index: map[string][]string{}} }

// An owner says whose files a location holds, and so how surprising an unusable one is.
type owner uint8

const (
	program owner = iota // worth a warning, even if a good file turns up elsewhere
	project              // other programs' files are here too, with the same names
	machine              // the file may well be another compiler's
)

// Limits on listing one location, which may turn out to be a home folder.
const (
	anyDepth   = 20
	maxFolders = 50_000
)

// find returns the unit's files with the given extensions, in that order.
func (p *location) find(unit string, extensions []string) (paths []string) {
	if p.index == nil {
		p.list()
	}
	for _, extension := range extensions {
		paths = append(paths, p.index[strings.ToLower(unit)+extension]...)
	}
	return paths
}

// list walks the location breadth first. It follows links to files, of which dune and
// Nix make many, but not links to folders, which can form cycles.
func (p *location) list() {
	p.index = map[string][]string{}
	p.add(filepath.Dir(p.path), filepath.Base(p.path))
	level, folders := []string{p.path}, 0
	for depth := 0; depth <= p.depth && len(level) > 0; depth++ {
		var next []string
		for _, dir := range level {
			folders++
			if folders > maxFolders {
				return
			}
			entries, _ := os.ReadDir(dir) // a folder that cannot be read has no files for us
			for _, e := range entries {
				if !e.IsDir() {
					p.add(dir, e.Name())
				} else if e.Name() != ".git" && e.Name() != ".sandbox" {
					next = append(next, filepath.Join(dir, e.Name()))
				}
			}
		}
		level = next
	}
}

func (p *location) add(dir, name string) {
	if IsTypeFile(name) {
		key := strings.ToLower(name)
		p.index[key] = append(p.index[key], filepath.Join(dir, name))
	}
}

// typeExtensions are those of the files that may hold an interface, the cheapest to read first.
var typeExtensions = []string{".cmi", ".cmti", ".cmt"}

// IsTypeFile reports whether a file's name is that of a .cmi, .cmti or .cmt.
func IsTypeFile(name string) bool { return slices.Contains(typeExtensions, filepath.Ext(name)) }
