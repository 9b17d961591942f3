package snapshot

import (
	"fmt"
	"os"
	"sort"

	"github.com/camlscope/camlscope/core/internal/corefile"
	"github.com/camlscope/camlscope/internal/arena"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/raw"
)

// Holes are cut at multiples of granule from a mapping's start, and the pieces
// are aligned to it, so that they can be mapped on hosts with 16 KiB pages too.
const granule = 16 << 10

// MinHole is the shortest run of zeroes that is worth a segment of its own.
const MinHole = 4 * granule

// CutHoles splits a mapping, whose contents are data, into segments that each
// end in zeroes which they leave out. It makes at most limit cuts.
func CutHoles(m machine.Mapping, data []byte, untouched []machine.Extent, minHole uint64, limit int) []corefile.Segment {
	size := uint64(len(data))
	var pieces []corefile.Segment
	var from uint64
	for off := uint64(0); off < size && len(pieces) < limit; {
		end := skipZeroes(m.Start, data, untouched, off)
		if end-off >= minHole {
			piece := machine.Mapping{Start: m.Start + machine.Addr(from), End: m.Start + machine.Addr(end), Perm: m.Perm}
			pieces, from = append(pieces, corefile.Segment{Mapping: piece, Data: data[from:off]}), end
		}
		off = end + granule
	}
	if from < size {
		pieces = append(pieces, corefile.Segment{Mapping: machine.Mapping{Start: m.Start + machine.Addr(from), End: m.End, Perm: m.Perm}, Data: data[from:]})
	}
	return pieces
}

// skipZeroes returns the offset of the first granule, from off on, that holds
// anything. It does not touch what is known to be untouched.
func skipZeroes(start machine.Addr, data []byte, untouched []machine.Extent, off uint64) uint64 {
	for size := uint64(len(data)); off < size; {
		at := start + machine.Addr(off)
		i := sort.Search(len(untouched), func(i int) bool { return untouched[i].End > at })
		switch {
		case i < len(untouched) && untouched[i].Start <= at && untouched[i].End-at >= granule:
			off += uint64(untouched[i].End-at) &^ (granule - 1)
		case raw.IsZero(raw.Clip(data, off, granule)):
			off += granule
		default:
			return off
		}
	}
	return uint64(len(data))
}

// Assemble returns the size bytes at start as one view, from the segments that
// hold them and zeroes between. It stops short where the file is cut.
func Assemble(a *arena.Arena, f *os.File, start machine.Addr, size uint64, pieces []corefile.Segment) ([]byte, error) {
	if size == 0 {
		return nil, nil
	}
	if len(pieces) > 0 && pieces[0].Start == start && pieces[0].Dumped == size {
		return pieces[0].Data, nil
	}
	if len(pieces) == 0 || pieces[0].Start != start || !tile(pieces) || uint64(pieces[len(pieces)-1].End-start) < size {
		return nil, fmt.Errorf("the snapshot's segments are damaged at %s", start)
	}
	data, err := a.Reserve(size)
	if err != nil {
		return nil, err
	}
	for _, s := range pieces {
		off := uint64(s.Start - start)
		to := raw.Clip(data, off, uint64(len(s.Data)))
		if !arena.MapOver(to, f, s.FileOffset) {
			copy(to, s.Data)
		}
		if uint64(len(s.Data)) < s.Dumped {
			return raw.Clip(data, 0, off+uint64(len(s.Data))), nil
		}
	}
	return data, nil
}

// tile reports whether each segment starts where the one before it ends.
func tile(segments []corefile.Segment) bool {
	for i := 1; i < len(segments); i++ {
		if segments[i].Start != segments[i-1].End {
			return false
		}
	}
	return true
}
