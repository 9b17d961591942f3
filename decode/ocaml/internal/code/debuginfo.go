package code

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// maxInlined is above any depth of inlining; it ends a damaged chain.
const maxInlined = 256

// debugLocations decodes the source positions of a call site, innermost first.
// There are none unless its unit was compiled with -g.
func (r *Index) debugLocations(d *Descriptor) (locs []Location) {
	r.debugRecords(d, func(_ *cmem.Peeker, _ core.Addr, loc Location) { locs = append(locs, loc) })
	return locs
}

// debugRecords calls visit with the address and contents of each record of a call site.
func (r *Index) debugRecords(d *Descriptor, visit func(*cmem.Peeker, core.Addr, Location)) {
	if d.debug == 0 {
		return
	}
	m, reference := r.Peek(), d.at.Add(int64(d.debug))
	at := m.Addr(reference)
	if r.AtLeast(4, 11) {
		offset := m.Int32(reference)
		if offset == 0 {
			return
		}
		at = reference.Add(int64(offset))
	}
	for n := 0; at != 0 && n < maxInlined; n++ {
		loc, next := r.debugRecord(m, at)
		if m.Err != nil {
			return
		}
		visit(m, at, loc)
		at = next
	}
}

// debugRecord decodes the record at a. Next is that of the call into which
// this one was inlined, or 0.
func (r *Index) debugRecord(m *cmem.Peeker, a core.Addr) (loc Location, next core.Addr) {
	info := m.Word(a)
	names := a + core.Addr(info&0x3fffffc)
	loc.Line = int(info >> 44)
	if !r.AtLeast(4, 11) {
		loc.File = m.Text(names)
		return loc, m.Addr(a + repr.WordSize)
	}
	function := names + 4
	if r.AtLeast(5, 2) {
		if wide := info>>63 == 1; wide {
			loc.Line, function = loc.Line&(1<<19-1), names+12
		} else {
			loc.Line = int(info >> 51)
		}
	}
	loc.Function, loc.File = m.Text(function), m.Text(names.Add(int64(m.Int32(names))))
	if info&1 != 0 {
		next = a + repr.WordSize
	}
	return loc, next
}
