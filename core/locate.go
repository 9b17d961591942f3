package core

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/core/internal/corefile"
	"github.com/camlscope/camlscope/core/internal/elfimage"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/raw"
)

const vdsoName = "[vdso]"

// findModules makes a module of each ELF file among the mappings. The address
// inExe lies in the executable.
func (p *Process) findModules(inExe Addr) error {
	exe, _ := p.MappingAt(inExe)
	exe = p.startedBy(exe)
	for i, m := range p.mappings {
		if m.Start == p.auxv.Get(corefile.AtVDSO) {
			p.addVDSO(m)
		}
		if m.File == "" || m.Offset != 0 || p.ModuleAt(m.Start) != nil || !p.startsModule(i) {
			continue
		}
		isExe := p.exe == nil && m.File == exe.File
		mod, err := p.loadModule(m, isExe)
		switch {
		case err != nil:
			return err
		case isExe:
			p.exe, p.modules = mod, slices.Insert(p.modules, 0, mod)
		case mod != nil:
			p.modules = append(p.modules, mod)
		}
	}
	if p.exe == nil {
		return errors.New("the target does not say where its executable was loaded; it may be damaged")
	}
	return nil
}

// startedBy returns a mapping of the program that the dynamic linker was asked to
// run, if that is what the kernel started. Otherwise it returns the mapping given.
func (p *Process) startedBy(exe Mapping) Mapping {
	if name := filepath.Base(exe.File); !strings.HasPrefix(name, "ld-") && !strings.HasPrefix(name, "ld.so") {
		return exe
	}
	for _, m := range p.mappings {
		if m.File == "" || m.Offset != 0 {
			continue
		}
		page, _ := p.Bytes(m.Start, machine.PageSize)
		h, err := elfimage.ParseHeaders(page)
		if err != nil {
			continue
		}
		// Only a program has the entry through which debuggers find the linker.
		if _, ok := h.Dynamic(newModule(m.File, m.Start, h).Bias, p.Bytes)[elf.DT_DEBUG]; ok {
			return m
		}
	}
	return exe
}

// startsModule tells a loaded file, which takes several mappings, from one that
// the program merely mapped to read it.
func (p *Process) startsModule(i int) bool {
	for _, next := range p.mappings[i+1 : min(i+3, len(p.mappings))] {
		if next.File == p.mappings[i].File {
			return true
		}
	}
	return p.mappings[i].Perm&Exec != 0
}

func (p *Process) addVDSO(m Mapping) {
	const maxSize = 1 << 20
	if mod := p.inherit(vdsoName, m.Start); mod != nil {
		p.modules = append(p.modules, mod)
		return
	}
	image, err := p.Bytes(m.Start, int(min(m.Size(), maxSize)))
	if h, herr := elfimage.ParseHeaders(image); err == nil && herr == nil {
		mod := newModule(vdsoName, m.Start, h)
		mod.image = bytes.Clone(image) // a later stop may inherit it
		p.modules = append(p.modules, mod)
	}
}

// loadModule finds the file that first is the start of. It returns nil for a
// file that is no module.
func (p *Process) loadModule(first Mapping, isExe bool) (*Module, error) {
	if m := p.inherit(first.File, first.Start); m != nil {
		return m, nil
	}
	page, _ := p.Bytes(first.Start, machine.PageSize)
	loaded, notELF := elfimage.ParseHeaders(page)
	if page != nil && notELF != nil && !isExe {
		return nil, nil
	}
	image, local, err := p.findFile(first, isExe)
	if err == nil {
		h, _ := elfimage.ParseHeaders(image)
		m := newModule(first.File, first.Start, h)
		m.image, m.whole = image, true
		m.debug = sync.OnceValue(func() []byte { return p.files.debugFile(m, local) })
		return m, nil
	}
	if isExe && p.opts.Exe != "" {
		return nil, err
	}
	m := newModule(first.File, first.Start, loaded)
	m.image = elfimage.Rebuild(&m.headers, m.Bias, p.Bytes)
	if m.image != nil {
		m.whole, m.derived = true, true
		return m, nil
	}
	var wrong *wrongFileError
	isWrong := errors.As(err, &wrong)
	switch {
	case isExe && isWrong:
		return nil, fmt.Errorf("%w; give the one that ran with --exe", err)
	case isExe:
		return nil, fmt.Errorf("cannot read the executable: %w; give its path with --exe, or the root of its machine with --sysroot", err)
	case notELF != nil:
		return nil, nil
	case isWrong && !p.excuses(wrong):
		return nil, fmt.Errorf("%w; give a folder that has the right one with --sysroot", err)
	case isWrong:
		m.lost = "is another build on this machine"
	default:
		m.lost = "is missing"
	}
	p.opts.Observer.Notef("%v; going on without this library's code and symbols (see --sysroot)", err)
	return m, nil
}

// excuses reports whether a wrong library may count as a missing one. This
// machine's own libraries are expected to differ from those of another, and
// most questions can be answered without them.
func (p *Process) excuses(wrong *wrongFileError) bool {
	if p.opts.Sysroot != "" {
		return wrong.local == wrong.path
	}
	return strings.HasPrefix(wrong.path, "/lib") || strings.HasPrefix(wrong.path, "/usr/lib")
}

// findFile returns the first file that matches what is mapped from first on,
// and where it is. Failing that, it explains the likeliest candidate.
func (p *Process) findFile(first Mapping, isExe bool) (image []byte, local string, err error) {
	var failure error
	for _, local := range p.candidates(first, isExe) {
		image, err := p.files.arena.MapPath(local)
		if err == nil {
			difference := p.difference(first, image)
			if difference == "" {
				return image, local, nil
			}
			err = &wrongFileError{local: local, path: first.File, difference: difference}
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failure = cmp.Or(failure, err)
		}
	}
	if isExe && p.opts.Exe != "" {
		first.File = p.opts.Exe
	}
	return nil, "", cmp.Or(failure, fmt.Errorf("%s is missing", first.File))
}

func (p *Process) candidates(first Mapping, isExe bool) []string {
	if isExe && p.opts.Exe != "" {
		return []string{p.opts.Exe}
	}
	paths := p.files.candidates(first.File)
	if p.live == nil || p.live.dir == "" {
		return paths
	}
	// These reach the very file that is mapped, even after it was deleted.
	if isExe && first.File == p.kernelsExecutable() {
		return slices.Insert(paths, 0, filepath.Join(p.live.dir, "exe"))
	}
	return append(paths, fmt.Sprintf("%s/map_files/%x-%x", p.live.dir, uint64(first.Start), uint64(first.End)))
}

// kernelsExecutable returns the path of the file that the kernel started.
func (p *Process) kernelsExecutable() string {
	m, _ := p.MappingAt(p.auxv.Get(corefile.AtPhdr))
	return m.File
}

// A wrongFileError says that the file at local is not what the target had at path.
type wrongFileError struct{ local, path, difference string }

func (e *wrongFileError) Error() string {
	return fmt.Sprintf("%s does not match the target: %s", e.local, e.difference)
}

// difference says how a file differs from the one mapped from first on, as far
// as the target's memory shows. It is empty if they match.
func (p *Process) difference(first Mapping, image []byte) string {
	h, err := elfimage.ParseHeaders(image)
	if err != nil {
		return "it is " + err.Error()
	}
	if t := elf.Type(h.Type); t != elf.ET_EXEC && t != elf.ET_DYN {
		return "it is neither an executable nor a shared library"
	}
	if h.Arch != p.arch {
		return fmt.Sprintf("it is for %s, and the target is %s", h.Arch, p.arch)
	}
	m := newModule(first.File, first.Start, h)
	page, _ := p.Bytes(first.Start, machine.PageSize)
	loaded, _ := elfimage.ParseHeaders(page)
	id, want := h.BuildID(image), loaded.BuildID(page)
	switch {
	case want != nil && id == nil:
		return fmt.Sprintf("it has no build id, and the target's had %x", want)
	case want != nil && !bytes.Equal(id, want):
		return fmt.Sprintf("its build id is %x, and the target's was %x", id, want)
	}
	for prog := range h.Segments(elf.PT_LOAD) {
		if _, ok := raw.Slice(image, prog.Off, prog.Filesz); !ok || elfimage.PermOf(prog)&Exec != 0 && prog.Filesz == 0 {
			return "it is truncated, or holds only debugging information"
		}
	}
	if want != nil {
		return ""
	}
	return p.contentDifference(m, image)
}

// contentDifference compares a file's read-only segments with as much of them
// as the target has. Only the ELF header may differ: stripping changes it.
func (p *Process) contentDifference(m *Module, image []byte) string {
	const prefix = "there is no build id to compare, and "
	entry := p.auxv.Get(corefile.AtEntry)
	if mapping, _ := p.MappingAt(entry); mapping.File == m.Path && entry != m.Bias+Addr(m.headers.Entry) {
		return prefix + "its entry point differs"
	}
	for prog := range m.headers.Segments(elf.PT_LOAD) {
		start := m.Bias + Addr(prog.Vaddr)
		if mapping, ok := p.MappingAt(start); ok && mapping.File == m.Path && mapping.Offset+uint64(start-mapping.Start) != prog.Off {
			return prefix + "its segments are laid out differently"
		}
		if elfimage.PermOf(prog)&Write != 0 || p.live != nil && elfimage.PermOf(prog)&Exec != 0 {
			continue // a debugger's breakpoints change code
		}
		for off := max(prog.Off, elfimage.HeaderSize); off < prog.Off+prog.Filesz; off = raw.AlignUp(off+1, machine.PageSize) {
			want := image[off:min(raw.AlignUp(off+1, machine.PageSize), prog.Off+prog.Filesz)]
			got, err := p.Bytes(start+Addr(off-prog.Off), len(want))
			if err != nil {
				break
			}
			if !bytes.Equal(got, want) {
				return fmt.Sprintf(prefix+"its contents differ in the page at offset %#x", off&^(machine.PageSize-1))
			}
		}
	}
	return ""
}
