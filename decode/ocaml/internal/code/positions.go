package code

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// A Site is a call, or one block of an allocation.
type Site struct {
	// Words is the size of the block with its header. It is 0 for a call.
	Words int64
	// Positions has the expression, and then the calls that it was inlined at. It is
	// empty if the compiler recorded none.
	Positions []typedtree.Position
	// Definitions names what holds each position, as in Server.run.loop.
	Definitions []string
}

// Own returns the position within the function that holds the code.
func (s Site) Own() (typedtree.Position, bool) {
	if len(s.Positions) == 0 {
		return typedtree.Position{}, false
	}
	return s.Positions[len(s.Positions)-1], true
}

// Sites returns what a descriptor stands for: one call, or from 4.11 the blocks of an
// allocation, lowest address first. The code fills in the last of them first.
func (r *Index) Sites(d *Descriptor) []Site {
	var words []int64
	if r.AtLeast(4, 11) {
		words = r.allocatedWords(d)
	}
	sites := make([]Site, max(1, len(words)))
	for i := range sites {
		if i < len(words) {
			sites[i].Words = words[i]
		}
		r.debugRecords(d.ofBlock(i), func(m *cmem.Peeker, at core.Addr, loc Location) {
			sites[i].Definitions = append(sites[i].Definitions, loc.Function)
			sites[i].Positions = append(sites[i].Positions, r.position(m, at, loc))
		})
	}
	return sites
}

// position decodes the columns of the debug record at a.
func (r *Index) position(m *cmem.Peeker, a core.Addr, loc Location) typedtree.Position {
	info, p := m.Word(a), typedtree.Position{File: loc.File, Line: loc.Line}
	switch wide := info>>63 == 1; {
	case !r.AtLeast(5, 2):
		p.Start, p.End = int(info>>36&0xff), int(info>>26&0x3ff)
	case wide:
		names := a + core.Addr(info&0x3fffffc)
		p.Start, p.End = m.Int32(names+4)&0xffff, m.Int32(names+repr.WordSize)
	default:
		p.Start, p.End = int(info>>42&0x3f), int(info>>35&0x7f+info>>26&0x1ff)
	}
	return p
}
