package core

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/camlscope/camlscope/core/internal/corefile"
	"github.com/camlscope/camlscope/core/internal/elfimage"
	"github.com/camlscope/camlscope/internal/arena"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/raw"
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
	link, _ := p.Word(Addr(h.Dynamic(exe.Bias, p.Bytes)[elf.DT_DEBUG]) + 8)
	seen := map[uint64]bool{0: true}
	for !seen[link] && len(seen) < maxLibraries {
		seen[link] = true
		entry, err := p.Bytes(Addr(link), 32) // l_addr, l_name, l_ld, l_next
		if err != nil {
			break
		}
		link = raw.WordAt(entry, 24)
		bias := Addr(raw.WordAt(entry, 0))
		name, _ := p.CString(Addr(raw.WordAt(entry, 8)), maxPath)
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
func (p *Process) headersOf(base Addr, path string, isExe bool) (elfimage.Headers, error) {
	page, _ := p.Bytes(base, machine.PageSize)
	if h, err := elfimage.ParseHeaders(page); err == nil {
		return h, nil
	}
	image, _, err := p.findFile(Mapping{Start: base, File: path}, isExe)
	if err != nil {
		return elfimage.Headers{}, err
	}
	return elfimage.ParseHeaders(image)
}

// guessExecutable returns the path and the load address of the executable of a
// core that lists no files.
func (p *Process) guessExecutable() (string, Addr, error) {
	base := p.auxv.Get(corefile.AtPhdr) &^ (machine.PageSize - 1)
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
	path, _ := p.CString(p.auxv.Get(corefile.AtExecFn), maxPath)
	if path != "" && !filepath.IsAbs(path) && p.files.cwd != "" {
		path = filepath.Join(p.files.cwd, path)
	}
	path = cmp.Or(path, p.opts.Exe)
	if path == "" {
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
		var scratch arena.Arena
		image, err := scratch.MapPath(path)
		matches := err == nil && p.difference(Mapping{Start: base, File: path}, image) == ""
		if scratch.Free() == nil && matches {
			return path
		}
	}
	return ""
}
