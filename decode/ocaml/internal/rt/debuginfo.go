package rt

import "github.com/camlscope/camlscope/core"

// maxInlined is above any depth of inlining; it ends a damaged chain.
const maxInlined = 256

// debugLocations decodes the source positions of a call site, innermost first.
// There are none unless its unit was compiled with -g.
func (r *Runtime) debugLocations(d *descriptor) []Location {
	if d.debug == 0 {
		return nil
	}
	m, reference := r.peek(), d.at.Add(int64(d.debug))
	at := m.addr(reference)
	if r.AtLeast(4, 11) {
		offset := m.int32(reference)
		if offset == 0 {
			return nil
		}
		at = reference.Add(int64(offset))
	}
	var locs []Location
	for at != 0 && len(locs) < maxInlined {
		var loc Location
		if loc, at = m.debugRecord(at); m.err != nil {
			break
		}
		locs = append(locs, loc)
	}
	return locs
}

// debugRecord decodes the record at a. Next is that of the call into which
// this one was inlined, or 0.
func (m *peeker) debugRecord(a core.Addr) (loc Location, next core.Addr) {
	info := m.word(a)
	names := a + core.Addr(info&0x3fffffc)
	loc.Line = int(info >> 44)
	if !m.r.AtLeast(4, 11) {
		loc.File = m.text(names)
		return loc, m.addr(a + wordSize)
	}
	function := names + 4
	if m.r.AtLeast(5, 2) {
		if wide := info>>63 == 1; wide {
			loc.Line, function = loc.Line&(1<<19-1), names+12
		} else {
			loc.Line = int(info >> 51)
		}
	}
	loc.Function, loc.File = m.text(function), m.text(names.Add(int64(m.int32(names))))
	if info&1 != 0 {
		next = a + wordSize
	}
	return loc, next
}

// text reads a C string that is a name or a path.
func (m *peeker) text(a core.Addr) (s string) {
	if m.err == nil {
		s, m.err = m.r.proc.CString(a, maxPath)
	}
	return s
}
