package rt

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/stripped"
)

// ErrNoRuntime reports a process in which no OCaml runtime can be found.
var ErrNoRuntime = errors.New("no OCaml runtime found: this is not an OCaml program")

// Detect finds the OCaml runtime of p, recovering its symbols if it has none. It
// succeeds for a release or fork that is unknown, which Supported then refuses.
func Detect(p *core.Process) (*Runtime, error) {
	native := exports(p, "caml_frametable")
	if !native && exports(p, "caml_start_code") {
		return load(p, true), nil
	}
	if !native && !stripped.AddTables(p) {
		return nil, ErrNoRuntime
	}
	r := load(p, false)
	if !stripped.Incomplete(p) || r.Supported() != nil && r.Version() != r.Release.String() {
		return r, nil // a release that is refused by name still has plain values
	}
	if err := stripped.AddRest(r.Index); err != nil {
		return nil, err
	}
	return load(p, false), nil // what r has read, it read without those symbols
}

func load(p *core.Process, interpreter bool) *Runtime {
	build := &cmem.Build{Interpreter: interpreter, Release: newestMarked(p)}
	identify(build, p, versionString(build.At(p)))
	prog := &Program{modules: p.Modules(), build: build, code: code.NewProgram(p)}
	return prog.At(p)
}

func exports(p *core.Process, name string) bool {
	_, ok := cmem.Lookup(p, name)
	return ok
}

// newestMarked returns the newest release of the runtime's family whose marker
// it exports. OCaml 5 dropped and kept symbols of 4.x at will, so the family
// is settled first.
func newestMarked(p *core.Process) *release.Release {
	major := 5
	// Until its symbols are recovered, a program shows its family by the calls in its
	// assembly code: OCaml 5 added one that starts a fiber.
	if exports(p, "caml_heap_start") || stripped.SystemCalls(p) == 1 {
		major = 4
	}
	var found *release.Release
	for _, rel := range release.Table() {
		// 4.10 dropped the marker of 4.08, so the first row needs none.
		if rel.Major == major && (found == nil || isMarked(p, &rel, found)) {
			found = &rel
		}
	}
	return found
}

// isMarked reports whether the runtime has something that came with rel, and that an older release lacks.
func isMarked(p *core.Process, rel, older *release.Release) bool {
	if exports(p, rel.Marker) {
		return true
	}
	if tables, native := cmem.Lookup(p, "caml_frametable"); native && rel.Message != "" {
		constants, _, _ := tables.Module.Section(".rodata")
		return bytes.Contains(constants, []byte(rel.Message))
	}
	// The head of a heap chunk starts with the address of the allocation that holds it.
	const alignment = 8192
	m := (&cmem.Build{Release: older}).At(p).Peek()
	head := m.Global("caml_heap_start").Add(-rel.ChunkHead)
	return rel.ChunkHead > older.ChunkHead && head-m.Addr(head) < alignment && m.Err == nil
}

// identify lets the version string, if there is one, overrule the markers, which
// cannot tell the newest known release from a later one.
func identify(build *cmem.Build, p *core.Process, version string) {
	table := release.Table()
	build.Exact = cmp.Or(version, build.Release.String())
	if i := slices.IndexFunc(table, func(rel release.Release) bool { return strings.HasPrefix(version, rel.String()+".") }); i >= 0 {
		build.Release = &table[i]
	} else if version != "" {
		build.Unsupported = fmt.Errorf("OCaml %s is not supported: camlscope knows %s to %s, "+
			"and can only print plain values of other releases", version, &table[0], &table[len(table)-1])
		return
	}
	build.Unsupported = checkFork(build.At(p))
}

// checkFork refuses what passes for a known release and is not one.
func checkFork(r *cmem.Memory) error {
	_, suffix, _ := strings.Cut(r.Version(), "+")
	switch {
	case suffix != "" && !strings.HasPrefix(suffix, "dev") && !strings.HasPrefix(suffix, "rc") &&
		!strings.HasPrefix(suffix, "alpha") && !strings.HasPrefix(suffix, "beta"):
		return forkError("OCaml " + r.Version())
	case r.Exports("caml_local_realloc"):
		return forkError("OxCaml " + r.Version())
	case !r.AtLeast(4, 9) && !r.Exports("caml_alloc_custom_mem"):
		return errors.New("this OCaml is older than 4.08, and camlscope can only print its plain values")
	}
	return nil
}

func forkError(name string) error {
	return fmt.Errorf("%s is a fork with layouts of its own, and camlscope can only print its plain values", name)
}

// versionString returns the exact version, or "" if the program holds none.
func versionString(r *cmem.Memory) string {
	if r.Bytecode() {
		return interpreterVersion(r)
	}
	sys, ok := r.Lookup("camlStdlib__Sys")
	if !ok {
		sys, ok = r.Lookup("camlStdlib__sys")
	}
	if !ok {
		return ""
	}
	// The constants of Sys lie in its static data, where no other string looks
	// like a version. That keeps sys.argv.(0) from being taken for one.
	m := r.Peek()
	size := repr.Header(m.Word(sys.Addr - repr.WordSize)).Wosize()
	for slot := range m.Array(sys.Addr, uint64(min(size, 256)), repr.WordSize) {
		a := m.Addr(slot)
		if a%repr.WordSize != 0 || r.Process().ModuleAt(a) != sys.Module {
			continue
		}
		if s, err := r.Process().CString(a, maxVersion); err == nil && isVersion(s) {
			return s
		}
	}
	return ""
}

const maxVersion = 64

// interpreterVersion finds the text that "ocamlrun -version" prints.
func interpreterVersion(r *cmem.Memory) string {
	start, _ := r.Lookup("caml_start_code")
	rodata, _, _ := start.Module.Section(".rodata")
	_, rest, _ := bytes.Cut(rodata, []byte("The OCaml runtime, version "))
	version, _, _ := bytes.Cut(rest[:min(len(rest), maxVersion)], []byte{0})
	if s := strings.TrimSpace(string(version)); isVersion(s) {
		return s
	}
	return ""
}

// isVersion reports whether s is three numbers and perhaps a suffix.
func isVersion(s string) bool {
	var major, minor, patch uint
	if strings.Count(s, ".") < 2 || strings.ContainsFunc(s, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return false
	}
	n, _ := fmt.Sscanf(s, "%d.%d.%d", &major, &minor, &patch)
	return n == 3
}
