package core

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A snapshot is an ELF core with notes of its own; docs/snapshots.md is the
// format's definition. The types are unlike any of the kernel's, because some
// readers go by type alone.
const (
	snapshotOwner   = "CAMLSCOPE"
	snapshotVersion = 1

	ntManifest elf.NType = 0x43530001
	ntBlob     elf.NType = 0x43530002

	// maxHoles bounds the ranges of zeroes left out within mappings, and so the
	// host mappings that it takes to put them back.
	maxHoles = 8192
)

// A manifest is the JSON in a snapshot's first note.
type manifest struct {
	Version  int               `json:"version"`
	Partial  []string          `json:"partial,omitempty"`
	Threads  []string          `json:"threads"`
	Mappings []manifestMapping `json:"mappings"`
	Modules  []manifestModule  `json:"modules"`
	Files    []manifestFile    `json:"files,omitempty"`
}

type manifestMapping struct {
	Start uint64 `json:"start"`
	Size  uint64 `json:"size"`
	Perm  Perm   `json:"perm"`
	// Present is how many bytes, from the start, the segments stand for. Those
	// that they do not hold are zeroes.
	Present uint64 `json:"present,omitempty"`
	// Missing is why the rest is absent, where no module's image has it.
	Missing string `json:"missing,omitempty"`
}

// Blobs are numbered from 1, in the order of their notes.
type manifestModule struct {
	Start uint64 `json:"start"`
	Image int    `json:"image,omitempty"`
	Debug int    `json:"debug,omitempty"`
	Whole bool   `json:"whole,omitempty"`
}

type manifestFile struct {
	Path []byte `json:"path"` // not a string, since it need not be UTF-8
	Data int    `json:"data"`
}

type snapshot struct {
	manifest
	blobs [][]byte
}

func (s *snapshot) blob(n int) []byte {
	if n < 1 || n > len(s.blobs) {
		return nil
	}
	return s.blobs[n-1]
}

var errDamagedSnapshot = errors.New("the snapshot's own note is damaged")

// readSnapshot returns nil for a core that is no snapshot.
func readSnapshot(h *elfHeaders, data []byte) (*snapshot, error) {
	var s *snapshot
	for n := range h.notes(data) {
		switch {
		case n.name != snapshotOwner:
		case n.kind == ntBlob && s != nil:
			s.blobs = append(s.blobs, n.desc)
		case n.kind == ntManifest && s == nil:
			s = new(snapshot)
			err := json.Unmarshal(n.desc, &s.manifest)
			if s.Version > snapshotVersion {
				return nil, fmt.Errorf("a snapshot of format version %d, and this camlscope reads up to %d; upgrade it", s.Version, snapshotVersion)
			}
			if err != nil {
				return nil, fmt.Errorf("%w: %w", errDamagedSnapshot, err)
			}
		}
	}
	return s, nil
}

func (p *Process) loadSnapshot(s *snapshot, f *os.File, loads []segment, files []Mapping) error {
	if len(loads) > len(s.Mappings)+2*maxHoles {
		return errDamagedSnapshot
	}
	p.partial = append(p.partial, s.Partial...)
	for i, name := range s.Threads[:min(len(s.Threads), len(p.threads))] {
		p.threads[i].Name = name
	}
	p.files.carried = map[string][]byte{}
	for _, file := range s.Files {
		if data := s.blob(file.Data); data != nil {
			p.files.carried[string(file.Path)] = data
		}
	}
	if err := p.snapshotMappings(s, files); err != nil {
		return err
	}
	p.snapshotModules(s)
	if p.exe == nil {
		return errors.New("the snapshot lacks its copy of the executable")
	}
	var regions []region
	for i, m := range p.mappings {
		n := 0
		for n < len(loads) && loads[n].Start < m.End {
			n++
		}
		data, err := p.assemble(f, m.Start, min(s.Mappings[i].Present, m.Size()), loads[:n])
		if err != nil {
			return err
		}
		reason, original := cmp.Or(s.Mappings[i].Missing, "is not in the snapshot"), p.ModuleAt(m.Start).original(m)
		if uint64(len(data)) < s.Mappings[i].Present {
			reason, original = cutOff, nil
		}
		regions, loads = appendRegions(regions, m, reason, data, original), loads[n:]
	}
	p.setMemory(regions)
	p.readStartup()
	if vdso, ok := p.MappingAt(p.auxv.get(atVDSO)); ok {
		p.addVDSO(vdso)
	}
	return p.useExe()
}

func (p *Process) snapshotMappings(s *snapshot, files []Mapping) error {
	fileAt := map[Addr]Mapping{}
	for _, f := range files {
		fileAt[f.Start] = f
	}
	var end Addr
	for _, entry := range s.Mappings {
		m := fileAt[Addr(entry.Start)]
		m.Start, m.End, m.Perm = Addr(entry.Start), Addr(entry.Start+entry.Size), entry.Perm
		if m.Start < end || m.End <= m.Start {
			return errDamagedSnapshot
		}
		p.mappings, end = append(p.mappings, m), m.End
	}
	return nil
}

func (p *Process) snapshotModules(s *snapshot) {
	for i, entry := range s.Modules {
		first, _ := p.MappingAt(Addr(entry.Start))
		h, err := parseHeaders(s.blob(entry.Image))
		if err != nil {
			continue
		}
		m := newModule(first.File, first.Start, h)
		m.image, m.whole, m.derived = s.blob(entry.Image), entry.Whole, true
		m.debug = func() []byte { return s.blob(entry.Debug) }
		if p.modules = append(p.modules, m); i == 0 {
			p.exe = m
		}
	}
}

// useExe prefers the executable that the user gave, which may have more
// debugging information than the snapshot's copy.
func (p *Process) useExe() error {
	if p.opts.Exe == "" {
		return nil
	}
	first, _ := p.MappingAt(p.exe.start)
	m, err := p.loadModule(first, true)
	if err == nil {
		p.exe, p.modules[0] = m, m
	}
	return err
}

// assemble returns the size bytes at start as one view, from the segments that
// hold them and zeroes between. It stops short where the file is cut.
func (p *Process) assemble(f *os.File, start Addr, size uint64, pieces []segment) ([]byte, error) {
	if size == 0 {
		return nil, nil
	}
	if len(pieces) > 0 && pieces[0].Start == start && pieces[0].dumped == size {
		return pieces[0].data, nil
	}
	if len(pieces) == 0 || pieces[0].Start != start || !tile(pieces) || uint64(pieces[len(pieces)-1].End-start) < size {
		return nil, fmt.Errorf("the snapshot's segments are damaged at %s", start)
	}
	data, err := p.arena.reserve(size)
	if err != nil {
		return nil, err
	}
	for _, s := range pieces {
		off := uint64(s.Start - start)
		to := clip(data, off, uint64(len(s.data)))
		if !mapOver(to, f, s.offset) {
			copy(to, s.data)
		}
		if uint64(len(s.data)) < s.dumped {
			return clip(data, 0, off+uint64(len(s.data))), nil
		}
		p.untouched = append(p.untouched, extent{s.Start + Addr(s.dumped), s.End})
	}
	return data, nil
}

// tile reports whether each segment starts where the one before it ends.
func tile(segments []segment) bool {
	for i := 1; i < len(segments); i++ {
		if segments[i].Start != segments[i-1].End {
			return false
		}
	}
	return true
}

// mapOver maps a part of f in place of reserved memory, if both are whole pages.
func mapOver(reserved []byte, f *os.File, offset uint64) bool {
	at := unsafe.Pointer(unsafe.SliceData(reserved))
	if len(reserved) == 0 || (uint64(uintptr(at))|uint64(len(reserved))|offset)%uint64(os.Getpagesize()) != 0 {
		return false
	}
	_, err := unix.MmapPtr(int(f.Fd()), int64(offset), at, uintptr(len(reserved)), unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_FIXED)
	return err == nil
}

// add stores a blob, once, and returns its number.
func (s *snapshot) add(data []byte) int {
	if data == nil {
		return 0
	}
	i := slices.IndexFunc(s.blobs, func(b []byte) bool { return bytes.Equal(b, data) })
	if i < 0 {
		i, s.blobs = len(s.blobs), append(s.blobs, data)
	}
	return i + 1
}
