package core

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// Some targets do not list their mapped files: the cores of Delve and qemu,
// those of gcore when cut short, and processes on another machine. The dynamic
// linker keeps a list of its own in their memory.

const maxPath = 4096

// linkedFiles returns the file mappings of the executable at path, which is
// loaded at base, and of its libraries.
func (p *Process) linkedFiles(path string, base Addr) ([]Mapping, error) {
	h, err := p.headersOf(base, path, true)
	if err != nil {
		return nil, fmt.Errorf("cannot read the executable: %w; give its path with --exe", err)
	}
	exe := newModule(path, base, h)
	files := exe.mappings()
	const maxLibraries = 1 << 12 // the list may be a cycle
	link, _ := p.Word(Addr(p.dynamic(exe)[elf.DT_DEBUG]) + 8)
	seen := map[uint64]bool{0: true}
	for !seen[link] && len(seen) < maxLibraries {
		seen[link] = true
		entry, err := p.Bytes(Addr(link), 32) // l_addr, l_name, l_ld, l_next
		if err != nil {
			break
		}
		link = wordAt(entry, 24)
		bias := Addr(wordAt(entry, 0))
		name, _ := p.CString(Addr(wordAt(entry, 8)), maxPath)
		if filepath.Base(name) == name { // the executable itself, or the vDSO
			continue
		}
		if h, err := p.headersOf(bias, name, false); err == nil {
			files = append(files, newModule(name, bias, h).mappings()...)
		}
	}
	return files, nil
}

// headersOf reads the headers of a module from memory, or else from its file.
func (p *Process) headersOf(base Addr, path string, isExe bool) (elfHeaders, error) {
	page, _ := p.Bytes(base, pageSize)
	if h, err := parseHeaders(page); err == nil {
		return h, nil
	}
	image, _, err := p.findFile(Mapping{Start: base, File: path}, isExe)
	if err != nil {
		return elfHeaders{}, err
	}
	return parseHeaders(image)
}

// dynamic returns a module's dynamic section as it is in memory.
func (p *Process) dynamic(m *Module) map[elf.DynTag]uint64 {
	prog, _ := m.headers.segment(elf.PT_DYNAMIC)
	data, _ := p.Bytes(m.Bias+Addr(prog.Vaddr), int(min(prog.Filesz, 1<<16)))
	tags := map[elf.DynTag]uint64{}
	for ; wordAt(data, 0) != 0; data = clip(data, 16, uint64(len(data))) {
		tags[elf.DynTag(wordAt(data, 0))] = wordAt(data, 8)
	}
	return tags
}

// guessExecutable returns the path and the load address of the executable of a
// core that lists no files.
func (p *Process) guessExecutable() (string, Addr, error) {
	base := p.auxv.get(atPhdr) &^ (pageSize - 1)
	if base == 0 {
		i := slices.IndexFunc(p.mappings, func(m Mapping) bool {
			magic, _ := p.Bytes(m.Start, len(elf.ELFMAG))
			return string(magic) == elf.ELFMAG
		})
		if i < 0 {
			return "", 0, errors.New("it does not say what program it is of")
		}
		base = p.mappings[i].Start
	}
	path, _ := p.CString(p.auxv.get(atExecFn), maxPath)
	if path != "" && !filepath.IsAbs(path) && p.files.cwd != "" {
		path = filepath.Join(p.files.cwd, path)
	}
	if path = cmp.Or(path, p.opts.Exe); path == "" {
		path = p.executableBeside(base)
	}
	if path == "" {
		return "", 0, errors.New("it does not name its executable; give that with --exe")
	}
	return path, base, nil
}

// executableBeside looks in the core's folder for the file loaded at base.
func (p *Process) executableBeside(base Addr) string {
	entries, _ := os.ReadDir(p.files.beside)
	for _, entry := range entries {
		path := filepath.Join(p.files.beside, entry.Name())
		var scratch arena
		image, err := scratch.mapPath(path)
		matches := err == nil && p.difference(Mapping{Start: base, File: path}, image) == ""
		if scratch.free() == nil && matches {
			return path
		}
	}
	return ""
}
