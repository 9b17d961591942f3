package rt

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// ErrNoRuntime reports a process in which no OCaml runtime can be found.
var ErrNoRuntime = errors.New("no OCaml runtime found: this is not an OCaml program, " +
	"or it is linked statically and stripped (name an unstripped copy with --exe)")

// Detect finds the OCaml runtime of p. It succeeds for a release or fork that
// is unknown, which [Runtime.Supported] then refuses.
func Detect(p *core.Process) (*Runtime, error) {
	r := &Runtime{proc: p}
	if !r.exports("caml_frametable") {
		if r.bytecode = r.exports("caml_start_code"); !r.bytecode {
			return nil, ErrNoRuntime
		}
	}
	table := releases()
	r.rel = r.newestMarked(table)
	if r.version = r.versionString(); r.version != "" {
		r.adoptVersion(table)
	} else {
		r.version = r.rel.String()
	}
	r.reader = &repr.Reader{Memory: p, Major: r.rel.major, Minor: r.rel.minor, Bytecode: r.bytecode}
	if r.unsupported == nil {
		r.unsupported = r.checkLineage()
	}
	return r, nil
}

func (r *Runtime) exports(name string) bool {
	_, ok := r.proc.Lookup(name)
	return ok
}

// newestMarked returns the newest release of the runtime's family whose marker
// it exports. OCaml 5 dropped and kept symbols of 4.x at will, so the family
// is settled first.
func (r *Runtime) newestMarked(table []release) *release {
	major := 4
	if !r.exports("caml_heap_start") {
		major = 5
	}
	var found *release
	for i, rel := range table {
		// 4.10 dropped the marker of 4.08, so the first row needs none.
		if rel.major == major && (found == nil || r.exports(rel.marker)) {
			found = &table[i]
		} else if found != nil {
			break
		}
	}
	return found
}

// adoptVersion lets the version string overrule the markers, which cannot
// tell the newest known release from a later one.
func (r *Runtime) adoptVersion(table []release) {
	i := slices.IndexFunc(table, func(rel release) bool { return strings.HasPrefix(r.version, rel.String()+".") })
	if i < 0 {
		r.unsupported = fmt.Errorf("OCaml %s is not supported: camlscope knows %s to %s, "+
			"and can only print plain values of other releases", r.version, &table[0], &table[len(table)-1])
		return
	}
	r.rel = &table[i]
}

// checkLineage refuses what passes for a known release and is not one.
func (r *Runtime) checkLineage() error {
	_, suffix, _ := strings.Cut(r.version, "+")
	switch {
	case suffix != "" && !strings.HasPrefix(suffix, "dev") && !strings.HasPrefix(suffix, "rc") &&
		!strings.HasPrefix(suffix, "alpha") && !strings.HasPrefix(suffix, "beta"):
		return forkError("OCaml " + r.version)
	case r.exports("caml_local_realloc"):
		return forkError("OxCaml " + r.version)
	case !r.AtLeast(4, 9) && !r.exports("caml_alloc_custom_mem"):
		return errors.New("this OCaml is older than 4.08, and camlscope can only print its plain values")
	}
	return nil
}

func forkError(name string) error {
	return fmt.Errorf("%s is a fork with layouts of its own, and camlscope can only print its plain values", name)
}

// versionString returns the exact version, or "" if the program holds none.
func (r *Runtime) versionString() string {
	if r.bytecode {
		return r.interpreterVersion()
	}
	sys, ok := r.proc.Lookup("camlStdlib__Sys")
	if !ok {
		if sys, ok = r.proc.Lookup("camlStdlib__sys"); !ok {
			return ""
		}
	}
	// The constants of Sys lie in its static data, where no other string looks
	// like a version. That keeps sys.argv.(0) from being taken for one.
	m := r.peek()
	size := repr.Header(m.word(sys.Addr - wordSize)).Wosize()
	for slot := range m.array(sys.Addr, uint64(min(size, 256)), wordSize) {
		a := m.addr(slot)
		if a%wordSize != 0 || r.proc.ModuleAt(a) != sys.Module {
			continue
		}
		if s, err := r.proc.CString(a, maxVersion); err == nil && isVersion(s) {
			return s
		}
	}
	return ""
}

const maxVersion = 64

// interpreterVersion finds the text that "ocamlrun -version" prints.
func (r *Runtime) interpreterVersion() string {
	code, _ := r.proc.Lookup("caml_start_code")
	rodata, _, _ := code.Module.Section(".rodata")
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
	n, _ := fmt.Sscanf(s, "%d.%d.%d", &major, &minor, &patch)
	return n == 3 && !strings.ContainsFunc(s, func(c rune) bool { return c <= ' ' || c > '~' })
}
