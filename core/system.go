package core

import (
	"cmp"
	"slices"
	"sort"

	"github.com/camlscope/camlscope/internal/machine"
)

// A systemState is what the kernel knew of a process at its stop, and keeps out
// of cores. Each part is read when first wanted, and is nil if it is not known.
type systemState struct {
	residency   func() ([]Residency, []machine.Extent) // for each mapping, and its resident pages
	descriptors func() []Descriptor
	clocks      *Clocks
}

func unknownSystemState() systemState {
	return systemState{
		residency:   func() ([]Residency, []machine.Extent) { return nil, nil },
		descriptors: func() []Descriptor { return nil },
	}
}

// Residency says how much of each mapping was in physical memory. A live process
// and its snapshot know that; a core does not.
func (p *Process) Residency() ([]Residency, bool) {
	all, _ := p.system.residency()
	return all, all != nil
}

// ResidentBytes returns how many of the bytes from start to end were in physical
// memory, if [Process.Residency] is known.
func (p *Process) ResidentBytes(start, end Addr) (uint64, bool) {
	all, pages := p.system.residency()
	var total uint64
	first := sort.Search(len(pages), func(i int) bool { return pages[i].End > start })
	for _, e := range pages[first:] {
		if max(e.Start, start) >= end {
			break
		}
		total += uint64(min(e.End, end) - max(e.Start, start))
	}
	return total, all != nil
}

// Descriptors returns the open file descriptors, in order. A live process and
// its snapshot know them; a core does not.
func (p *Process) Descriptors() ([]Descriptor, bool) {
	all := p.system.descriptors()
	return all, all != nil
}

// Descriptor returns one of [Process.Descriptors].
func (p *Process) Descriptor(fd int) (Descriptor, bool) {
	all := p.system.descriptors()
	i, ok := slices.BinarySearchFunc(all, fd, func(d Descriptor, fd int) int { return cmp.Compare(d.FD, fd) })
	if !ok {
		return Descriptor{}, false
	}
	return all[i], true
}

// Clocks returns the time of the stop. A live process and its snapshot know it;
// a core does not.
func (p *Process) Clocks() (Clocks, bool) {
	if p.system.clocks == nil {
		return Clocks{}, false
	}
	return *p.system.clocks, true
}
