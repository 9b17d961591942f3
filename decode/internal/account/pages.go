package account

import (
	"cmp"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/raw"
)

const pageSize = 4096

// pages says which memory is resident. Where the target does not record that, a
// page is taken to be resident unless it is all zeroes.
type pages struct {
	proc     *core.Process
	recorded bool
	mappings []core.Residency
	// resident and swapped are the sums over those.
	resident, swapped int64

	last         core.Addr // the page looked at last, plus one
	lastResident bool
}

func newPages(p *core.Process) *pages {
	s := &pages{proc: p}
	s.mappings, s.recorded = p.Residency()
	for _, m := range s.mappings {
		s.resident += int64(m.Resident)
		s.swapped += int64(m.Swapped)
	}
	return s
}

// untouched reports whether r is known to hold nothing.
func (s *pages) untouched(r Range) bool {
	if !s.recorded || s.swapped > 0 {
		return false
	}
	m, _ := s.proc.MappingAt(r.Start)
	return m.File == "" && r.End <= m.End && !s.of(m).Shared && s.bytes(r) == 0
}

// bytes returns how much of r is resident.
func (s *pages) bytes(r Range) (resident int64) {
	if s.recorded {
		n, _ := s.proc.ResidentBytes(r.Start, r.End)
		return int64(n)
	}
	for a := r.Start; a < r.End; {
		page := a &^ (pageSize - 1)
		end := min(r.End, page+pageSize)
		if s.holdsData(page) {
			resident += int64(end - a)
		}
		a = end
	}
	return resident
}

// holdsData reports whether a page can be read and is not all zeroes.
func (s *pages) holdsData(page core.Addr) bool {
	if s.last != page+1 {
		data, err := s.proc.Bytes(page, pageSize)
		s.last, s.lastResident = page+1, err == nil && !raw.IsZero(data)
	}
	return s.lastResident
}

// of returns what is recorded of a mapping, which may be nothing.
func (s *pages) of(m core.Mapping) core.Residency {
	i, found := slices.BinarySearchFunc(s.mappings, m.Start, func(r core.Residency, a core.Addr) int { return cmp.Compare(r.Start, a) })
	if !found {
		return core.Residency{}
	}
	return s.mappings[i]
}
