package debugger

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// SourcePath returns where the file that a compiler called name is on this
// machine. It returns name itself if the file cannot be found.
func (d *Debugger) SourcePath(name string) string {
	path, _ := d.findSource(name)
	return path
}

func (d *Debugger) findSource(name string) (path string, found bool) {
	if d.Substitute != nil {
		name = d.Substitute(name)
	}
	path, known := d.sources[name]
	if !known && name != "" {
		path = searchSource(name, d.stop.Process.Executable().Path)
		d.sources[name] = path
	}
	if path == "" {
		return name, false
	}
	return path, true
}

// duneRoot is what dune has the compiler record in place of the project's folder.
const duneRoot = "/workspace_root/"

// searchSource looks for a file where it was compiled. Failing that it looks,
// for ever shorter tails of its name, in the working folder and around the executable.
func searchSource(name, exe string) string {
	var candidates []string
	if filepath.IsAbs(name) {
		candidates = append(candidates, name)
	}
	tail := strings.TrimPrefix(strings.TrimPrefix(name, duneRoot), "/")
	for ok := true; ok; _, tail, ok = strings.Cut(tail, "/") {
		candidates = append(candidates, tail)
		for dir := exe; dir != filepath.Dir(dir); {
			dir = filepath.Dir(dir)
			candidates = append(candidates, filepath.Join(dir, tail))
		}
		if strings.HasPrefix(tail, "stdlib/") || strings.HasPrefix(tail, "runtime/") {
			break // the user's list.ml is not the standard library's
		}
	}
	// dune compiles copies; the original is the file to show and edit.
	build := regexp.MustCompile(`/_build/[^/]+/`)
	for _, copied := range candidates {
		for _, path := range []string{build.ReplaceAllString(copied, "/"), copied} {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				path, _ = filepath.Abs(path) // the working folder exists, since the file does
				return path
			}
		}
	}
	return ""
}

// isFile reports whether the user's name for a file means the one that the compiler recorded.
func (d *Debugger) isFile(given, recorded string) bool {
	if filepath.Base(given) != filepath.Base(recorded) {
		return false
	}
	given = filepath.Clean(given)
	path, found := d.findSource(recorded)
	if !filepath.IsAbs(given) && strings.HasSuffix("/"+path, "/"+given) || given == recorded {
		return true
	}
	if !found {
		return strings.HasSuffix(given, "/"+strings.TrimPrefix(recorded, duneRoot))
	}
	a, errA := os.Stat(given)
	b, errB := os.Stat(path)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

// findLine returns where the code of a line starts, in each function that has
// some. For a line without code, it takes the next line that has any.
func (d *Debugger) findLine(program debuginfo.Program, file string, line int) ([]stack.Frame, error) {
	var places []stack.Frame
	files := map[string]bool{}
	for _, fn := range program.Functions() {
		if !slices.ContainsFunc(program.Lines(fn.PC), func(l stack.Frame) bool { return d.isFile(file, l.File) }) {
			continue
		}
		for _, l := range program.Breaks(fn.PC) {
			if !d.isFile(file, l.File) {
				continue
			}
			files[d.SourcePath(l.File)] = true
			if l.Line >= line {
				places = append(places, l)
			}
		}
	}
	switch {
	case len(files) == 0:
		return nil, fmt.Errorf("no code comes from %s; was it built with -g?", file)
	case len(files) > 1:
		return nil, fmt.Errorf("%s is ambiguous: %s", file, strings.Join(slices.Sorted(maps.Keys(files)), ", "))
	case len(places) == 0 || line < 1:
		return nil, fmt.Errorf("%s has no code at or after line %d", file, line)
	}
	first := slices.MinFunc(places, func(a, b stack.Frame) int { return a.Line - b.Line }).Line
	return slices.DeleteFunc(places, func(l stack.Frame) bool { return l.Line != first }), nil
}
