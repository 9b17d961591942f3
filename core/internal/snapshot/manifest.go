// Package snapshot is the format of snapshots, as docs/snapshots.md defines it.
package snapshot

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core/internal/elfimage"
	"github.com/camlscope/camlscope/internal/machine"
)

// A snapshot is an ELF core with notes of its own; docs/snapshots.md is the
// format's definition. The types are unlike any of the kernel's, because some
// readers go by type alone.
const (
	owner   = "CAMLSCOPE"
	Version = 1

	ntManifest elf.NType = 0x43530001
	ntBlob     elf.NType = 0x43530002

	// MaxHoles bounds the ranges of zeroes left out within mappings, and so the
	// host mappings that it takes to put them back.
	MaxHoles = 8192
)

// A Manifest is the JSON in a snapshot's first note.
type Manifest struct {
	Version  int            `json:"version"`
	Partial  []string       `json:"partial,omitempty"`
	Threads  []string       `json:"threads"`
	Mappings []MappingEntry `json:"mappings"`
	Modules  []ModuleEntry  `json:"modules"`
	Files    []FileEntry    `json:"files,omitempty"`
	// The rest is absent from a snapshot of a core.
	// ResidentPages is as EncodePages returns it.
	ResidentPages []uint64             `json:"resident_pages,omitzero"`
	Descriptors   []machine.Descriptor `json:"descriptors,omitzero"`
	Clocks        *machine.Clocks      `json:"clocks,omitempty"`
}

// A MappingEntry is a mapping of the process or, where memory is missing from
// its middle, a part of one.
type MappingEntry struct {
	Start uint64       `json:"start"`
	Size  uint64       `json:"size"`
	Perm  machine.Perm `json:"perm"`
	// Present is how many bytes, from the start, the segments stand for. Those
	// that they do not hold are zeroes.
	Present uint64 `json:"present,omitempty"`
	// Missing is why the rest is absent, where no module's image has it.
	Missing string `json:"missing,omitempty"`
	// Continues says that this is a further part of the mapping before it.
	Continues bool `json:"continues,omitempty"`

	// These are of the whole mapping, as in [machine.Residency].
	Name      string `json:"name,omitempty"`
	Shared    bool   `json:"shared,omitempty"`
	Resident  uint64 `json:"resident,omitempty"`
	Anonymous uint64 `json:"anonymous,omitempty"`
	Swapped   uint64 `json:"swapped,omitempty"`
}

// A ModuleEntry gives a module's files as blobs, which are numbered from 1,
// in the order of their notes.
type ModuleEntry struct {
	Start uint64 `json:"start"`
	Image int    `json:"image,omitempty"`
	Debug int    `json:"debug,omitempty"`
	Whole bool   `json:"whole,omitempty"`
}

// A FileEntry is a file that the snapshot carries.
type FileEntry struct {
	Path []byte `json:"path"` // not a string, since it need not be UTF-8
	Data int    `json:"data"`
}

// A Snapshot is the manifest and the files that it refers to.
type Snapshot struct {
	Manifest
	blobs [][]byte
}

// Blob returns the blob of a number, or nil.
func (s *Snapshot) Blob(n int) []byte {
	if n < 1 || n > len(s.blobs) {
		return nil
	}
	return s.blobs[n-1]
}

// Add stores a blob, once, and returns its number.
func (s *Snapshot) Add(data []byte) int {
	if data == nil {
		return 0
	}
	i := slices.IndexFunc(s.blobs, func(b []byte) bool { return bytes.Equal(b, data) })
	if i < 0 {
		i, s.blobs = len(s.blobs), append(s.blobs, data)
	}
	return i + 1
}

// ErrDamaged says that a manifest makes no sense.
var ErrDamaged = errors.New("the snapshot's own note is damaged")

// Parse returns nil for a core that is no snapshot.
func Parse(h *elfimage.Headers, data []byte) (*Snapshot, error) {
	var s *Snapshot
	for n := range h.Notes(data) {
		switch {
		case n.Name != owner:
		case n.Kind == ntBlob && s != nil:
			s.blobs = append(s.blobs, n.Desc)
		case n.Kind == ntManifest && s == nil:
			s = new(Snapshot)
			err := json.Unmarshal(n.Desc, &s.Manifest)
			if s.Version > Version {
				return nil, fmt.Errorf("a snapshot of format version %d, and this camlscope reads up to %d; upgrade it", s.Version, Version)
			}
			if err != nil {
				return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
			}
		}
	}
	return s, nil
}

// EncodePages returns sorted extents as counts of pages, from address zero on: a
// gap, an extent, a gap, and so on.
func EncodePages(extents []machine.Extent) []uint64 {
	counts := make([]uint64, 0, 2*len(extents))
	var at machine.Addr
	for _, e := range extents {
		counts = append(counts, uint64(e.Start-at)/machine.PageSize, e.Size()/machine.PageSize)
		at = e.End
	}
	return counts
}

// DecodePages is the inverse of EncodePages.
func DecodePages(counts []uint64) ([]machine.Extent, error) {
	var extents []machine.Extent
	var at machine.Addr
	for ; len(counts) >= 2; counts = counts[2:] {
		start := at + machine.Addr(counts[0]*machine.PageSize)
		end := start + machine.Addr(counts[1]*machine.PageSize)
		if start < at || end < start {
			return nil, ErrDamaged
		}
		extents, at = append(extents, machine.Extent{Start: start, End: end}), end
	}
	return extents, nil
}
