package scope

import (
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
)

// The usual locations come in tiers, from the nearest and cheapest to the widest. A
// tier is worked out only when those before it lack a file.
const (
	besideTier = iota
	buildTier
	loadPathTier
	libraryTier
	tierCount
)

// locations yields where to look for a file, starting with those in first.
func (f *files) locations(first []*location) iter.Seq[*location] {
	return func(yield func(*location) bool) {
		for _, p := range slices.Concat(first, f.given) {
			if !yield(p) {
				return
			}
		}
		for i := range tierCount {
			for _, p := range f.tier(i) {
				if !yield(p) {
					return
				}
			}
		}
	}
}

func (f *files) tier(i int) []*location {
	for len(f.tiers) <= i {
		find := [...]func() []*location{f.beside, f.buildTrees, f.loadPath, f.libraries}[len(f.tiers)]
		f.tiers = append(f.tiers, find())
	}
	return f.tiers[i]
}

// programs returns the paths on this machine at which the program may be: the
// bytecode file, the executable and any plugins, each with links resolved too.
func (f *files) programs() (paths []string) {
	named, _ := f.program().paths()
	for _, path := range f.local(named) {
		path, _ = filepath.Abs(path)
		resolved, _ := filepath.EvalSymlinks(path)
		paths = append(paths, resolved, path)
	}
	return distinct(paths)
}

// distinct drops empty and repeated paths.
func distinct(paths []string) []string {
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(paths, func(path string) bool {
		repeated := seen[path]
		seen[path] = true
		return repeated
	})
}

func locationsAt(paths []string, depth int, o owner) (locations []*location) {
	var seen []os.FileInfo // a process's root is often this machine's
	for _, path := range distinct(paths) {
		info, err := os.Stat(path)
		if err == nil && info.IsDir() && !slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			seen = append(seen, info)
			locations = append(locations, &location{path: path, depth: depth, owner: o})
		}
	}
	return locations
}

// beside returns the files in a snapshot, the folders of the program and of the core,
// the one in which dune compiled the program's modules, and the program's bundle.
func (f *files) beside() []*location {
	var dirs []string
	for _, path := range f.programs() {
		dir, name := filepath.Split(path)
		stem, _, _ := strings.Cut(name, ".")
		dirs = append(dirs, filepath.Join(dir, "."+stem+".eobjs", "byte"), filepath.Clean(dir))
	}
	return slices.Concat(f.carried(), locationsAt(dirs, 0, program), f.findBundles())
}

// ancestors returns the folders above the program, then the working folder and those above it.
func (f *files) ancestors() (dirs []string) {
	cwd, _ := os.Getwd()
	for _, path := range append(f.programs(), filepath.Join(cwd, "x")) {
		for dir := filepath.Dir(path); dir != path; dir, path = filepath.Dir(dir), dir {
			dirs = append(dirs, dir)
		}
	}
	return distinct(dirs)
}

// buildTrees returns the _build folders of the projects around the program and the
// user, and the folders near both, where a Makefile leaves its files.
func (f *files) buildTrees() []*location {
	var trees, near []string
	for _, path := range f.programs() {
		near = append(near, filepath.Dir(path))
	}
	for _, dir := range f.ancestors() {
		trees = append(trees, filepath.Join(dir, "_build"))
	}
	return slices.Concat(locationsAt(trees, anyDepth, project), locationsAt(near, 1, project), locationsAt([]string{"."}, 0, project))
}

// loadPath returns the folders in which the compiler found its libraries, which the
// .cmt of any of the program's own units records. The last linked see the most.
func (f *files) loadPath() []*location {
	const enough = 3
	var dirs []string
	own, read := f.ownLocations(), 0
	for _, u := range slices.Backward(f.all()) {
		for _, p := range own {
			for _, path := range p.find(u.Name, []string{".cmt"}) {
				read++
				if read <= enough {
					dirs = append(dirs, f.loadPathOf(path)...)
				}
			}
		}
	}
	return locationsAt(f.local(dirs), 0, machine)
}

func (f *files) loadPathOf(cmt string) (dirs []string) {
	data, _ := f.read(cmt)
	tree, err := cmi.ReadImplementation(data)
	if err != nil {
		return nil // whoever needs the file itself reports it
	}
	for _, dir := range tree.LoadPath {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(tree.BuildDir, dir)
		}
		dirs = append(dirs, dir)
	}
	return dirs
}

// local returns where paths of the target may be on this machine.
func (f *files) local(named []string) (paths []string) {
	for _, name := range named {
		paths = append(paths, f.program().local(name)...)
	}
	return paths
}

// libraries returns the folders in which opam, findlib and distributions install libraries.
func (f *files) libraries() []*location {
	const depth = 3 // lib/package/subpackage/private
	dirs := []string{os.Getenv("OCAMLLIB"), os.Getenv("CAMLLIB")}
	dirs = append(dirs, filepath.SplitList(os.Getenv("OCAMLPATH"))...)
	// A prefix holds the program itself, the interpreter or a compiler in its bin folder.
	compiler, _ := exec.LookPath("ocamlc")
	prefixes := []string{os.Getenv("OPAM_SWITCH_PREFIX")}
	_, executable := f.program().paths()
	for _, path := range slices.Concat(f.programs(), f.program().local(executable), []string{compiler}) {
		if bin := filepath.Dir(path); filepath.Base(bin) == "bin" {
			prefixes = append(prefixes, filepath.Dir(bin))
		}
	}
	for _, dir := range f.ancestors() {
		prefixes = append(prefixes, filepath.Join(dir, "_opam"))
	}
	for _, prefix := range distinct(append(prefixes, f.switches()...)) {
		lib := filepath.Join(prefix, "lib")
		if _, err := os.Stat(filepath.Join(prefix, ".opam-switch")); err != nil {
			lib = filepath.Join(lib, "ocaml") // the rest of lib is other languages'
		}
		dirs = append(dirs, lib)
	}
	system := []string{"/usr/lib/ocaml", "/usr/lib64/ocaml", "/usr/local/lib/ocaml", "/usr/lib/x86_64-linux-gnu/ocaml", "/usr/lib/aarch64-linux-gnu/ocaml"}
	return locationsAt(append(dirs, f.local(system)...), depth, machine)
}

// switches returns the opam switches of the user and of those in the target's root,
// less those whose standard library is not the program's: listing one takes long.
func (f *files) switches() (prefixes []string) {
	roots := append([]string{os.Getenv("OPAMROOT")}, f.local([]string{"/root/.opam", "/home/opam/.opam"})...)
	if home, err := os.UserHomeDir(); roots[0] == "" && err == nil {
		roots[0] = filepath.Join(home, ".opam")
	}
	for _, root := range distinct(roots) {
		for _, prefix := range listFolder(root) {
			data, _ := readFile(filepath.Join(prefix, "lib", "ocaml", "stdlib.cmi"))
			if i, err := cmi.ReadInterface(data); err != nil || i.Digest == f.digest("Stdlib") {
				prefixes = append(prefixes, prefix)
			}
		}
	}
	return prefixes
}
