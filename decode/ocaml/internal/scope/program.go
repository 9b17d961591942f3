package scope

import (
	"cmp"
	"crypto/md5"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/bytecode"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
)

// A Program is what the search for type files needs to know: one stop of a
// process, or an executable that is not running. It is comparable.
type Program interface {
	Units() ([]code.Unit, error)
	// CodeDigests returns, by unit, the digest with which each linked .cmx ends.
	CodeDigests() map[string]string

	blockSize(code.Unit) int
	// buildID returns the section .note.gnu.build-id of a native program, or nil.
	buildID() []byte
	// paths returns, as the target names them, the files that hold OCaml code, and
	// the executable, which may be the interpreter.
	paths() (files []string, executable string)
	// local returns where a path of the target may be on this machine.
	local(path string) []string
	// carried returns the files within a snapshot.
	carried() map[string][]byte
	observer() core.Observer
}

const buildIDSection = ".note.gnu.build-id"

// Running returns the program of a stopped process.
func Running(r *rt.Runtime) Program { return running{r} }

type running struct{ *rt.Runtime }

func (r running) local(path string) []string { return r.Process().LocalPaths(path) }
func (r running) carried() map[string][]byte { return r.Process().Carried() }
func (r running) observer() core.Observer    { return r.Process().Observer() }

func (r running) blockSize(u code.Unit) int {
	b, _ := r.Reader().Block(u.Block) // none counts as empty
	return b.Wosize()
}

func (r running) buildID() []byte {
	tables, native := r.Lookup("caml_frametable")
	if !native {
		return nil
	}
	note, _, _ := tables.Module.Section(buildIDSection)
	return note
}

func (r running) paths() (files []string, executable string) {
	executable = r.Process().Executable().Path
	files = []string{cmp.Or(r.BytecodeFile(), executable)}
	if tables, native := r.Lookup("caml_frametable"); native && tables.Module.Path != executable {
		files = append(files, tables.Module.Path) // a library that a C host has loaded
	}
	for _, plugin := range r.Plugins() {
		files = append(files, plugin.Path)
	}
	return files, executable
}

// An executable is a program that is known only from its file.
type executable struct {
	path    string
	options core.Options
	units   []code.Unit
	code    map[string]string
	note    []byte
}

// ErrNotExecutable reports a file that is neither an ELF executable or library, nor bytecode.
var ErrNotExecutable = errors.New("not an executable")

// ReadExecutable reads the list of units from a native program, stripped or not, or from bytecode.
func ReadExecutable(path string, o core.Options) (Program, error) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, ErrNotExecutable
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	e := &executable{path: path, options: o}
	linked, err := bytecode.ReadUnits(file, info.Size())
	if !errors.Is(err, bytecode.ErrNotBytecode) {
		for _, u := range linked {
			e.units = append(e.units, code.Unit{Name: u.Name, Interface: u.Interface})
		}
		return e, err
	}
	native, err := elf.NewFile(file)
	if err != nil || native.Type == elf.ET_CORE {
		return nil, ErrNotExecutable
	}
	data := sectionData(native, ".data")
	for offset := range code.UnitLists(data) {
		e.units = code.ParseUnitList(data[offset:])
		if slices.ContainsFunc(e.units, func(u code.Unit) bool { return u.Name == "Stdlib" }) {
			e.code, e.note = code.ParseCodeDigests(data[offset:]), sectionData(native, buildIDSection)
			return e, nil
		}
	}
	return nil, fmt.Errorf("%s holds no list of OCaml units: it is not an OCaml program, or has its bytecode "+
		"compiled in (then give its process id or a core)", path)
}

func sectionData(file *elf.File, name string) (data []byte) {
	if s := file.Section(name); s != nil {
		data, _ = s.Data() // a damaged section holds nothing
	}
	return data
}

func (e *executable) Units() ([]code.Unit, error)    { return e.units, nil }
func (e *executable) CodeDigests() map[string]string { return e.code }
func (e *executable) blockSize(code.Unit) int        { return 0 }
func (e *executable) buildID() []byte                { return e.note }
func (e *executable) paths() ([]string, string)      { return []string{e.path}, e.path }
func (e *executable) carried() map[string][]byte     { return nil }
func (e *executable) observer() core.Observer        { return e.options.Observer }

func (e *executable) local(path string) []string {
	if e.options.Sysroot != "" && path != e.path {
		return []string{filepath.Join(e.options.Sysroot, path), path}
	}
	return []string{path}
}

// identify returns the build id of a program or, without one, a digest of its units.
func identify(p Program) string {
	const noteHeader = 16
	if note := p.buildID(); len(note) > noteHeader {
		return hex.EncodeToString(note[noteHeader:])
	}
	units, _ := p.Units() // whoever lists the units reports the error
	sum, digests := md5.New(), p.CodeDigests()
	for _, u := range units {
		if u.Plugin == nil {
			fmt.Fprintf(sum, "%s %x %x\n", u.Name, u.Interface, digests[u.Name])
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}
