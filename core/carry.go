package core

import (
	"debug/elf"
	"maps"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core/internal/elfimage"
	"github.com/camlscope/camlscope/core/internal/snapshot"
)

// maxCarriedDWARF bounds the debugging information that a snapshot carries.
const maxCarriedDWARF = 64 << 20

// carryFiles puts in s what it takes to open it where none of the files are.
func (p *Process) carryFiles(s *snapshot.Snapshot, extra map[string][]byte) {
	files := map[string][]byte{}
	maps.Copy(files, p.files.all())
	maps.Copy(files, extra)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		s.Files = append(s.Files, snapshot.FileEntry{Path: []byte(path), Data: s.Add(files[path])})
	}
	for _, m := range p.modules {
		if m.image == nil || m.Path == vdsoName {
			continue
		}
		entry := snapshot.ModuleEntry{Start: uint64(m.start), Whole: m.isCarriedWhole()}
		var loaded uint64
		for _, mapping := range m.mappings() {
			if entry.Whole && mapping.Perm&Write == 0 {
				loaded = max(loaded, mapping.Offset+mapping.Size())
			}
		}
		image, alreadyCarried := files[m.Path]
		if !alreadyCarried || !entry.Whole {
			image = elfimage.Reduce(m.image, loaded, p.sectionFilter(m, m.image))
		}
		entry.Image = s.Add(image)
		if debug := m.debug(); debug != nil {
			entry.Debug = s.Add(elfimage.Reduce(debug, 0, p.sectionFilter(m, debug)))
		}
		s.Modules = append(s.Modules, entry)
	}
}

// isCarriedWhole reports whether a snapshot has a module's code and constants.
// It is enough to unwind through the C library and its kin, and to name their
// functions.
func (m *Module) isCarriedWhole() bool { return m.whole && !m.IsPlatform() }

// sectionFilter accepts the sections, of m's file or of its debug file, that
// name things, unwind, and find thread-local storage; and, outside the platform's
// libraries, those that give types and source lines.
func (p *Process) sectionFilter(m *Module, image []byte) func(*elf.Section) bool {
	isDWARF := func(s *elf.Section) bool {
		name, ok := strings.CutPrefix(strings.Replace(s.Name, ".zdebug_", ".debug_", 1), ".debug_")
		// Nothing here reads macros, indexes, or the places of local variables.
		return ok && !slices.Contains([]string{"loc", "loclists", "macro", "macinfo", "aranges", "pubnames", "pubtypes"}, name)
	}
	var size uint64
	if f, err := elfimage.Parse(image); err == nil {
		for _, s := range f.Sections {
			if isDWARF(s) && s.Type != elf.SHT_NOBITS {
				size += s.FileSize
			}
		}
	}
	withDWARF := !m.IsPlatform()
	if withDWARF && size > maxCarriedDWARF {
		withDWARF = false
		p.opts.Observer.Notef("the snapshot leaves out the %d MB of debugging information of %s; keep that file if you need C types and lines", size>>20, m.Path)
	}
	return func(s *elf.Section) bool {
		switch s.Name {
		case ".symtab", ".strtab", ".eh_frame", ".eh_frame_hdr", ".debug_frame":
			return true
		case ".dynsym", ".dynstr":
			return !m.IsPlatform() || m.symbols().Kind == elf.SHT_DYNSYM
		case ".rela.dyn", ".rela.plt":
			return !m.IsPlatform()
		}
		return withDWARF && isDWARF(s)
	}
}
