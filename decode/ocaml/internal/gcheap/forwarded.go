package gcheap

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// Copies lists, in order, the blocks that a running minor collection has promoted.
//
// The collector moves a block's first field to the copy, and fills in the others
// later. Until then they hold a link and leftovers, and only the original has them.
type Copies []promotion

type promotion struct{ start, end, original core.Addr }

// Copies returns nil unless a minor collection was copying blocks. At other times
// a block that looks forwarded is left from an earlier one, in an allocation that
// an exception cut short.
func (r *Heap) Copies() Copies {
	return r.copies.Value(func() Copies {
		if r.Collecting() != threads.MinorCollection || !r.Promoting() {
			return nil
		}
		var copies Copies
		for _, g := range r.minorHeaps() {
			for b := range r.Blocks(g) {
				tag := b.Header.Tag()
				if b.State == Allocated && b.Forwarded && b.Header.Wosize() > 1 && tag.Scanned() && !r.Reader().IsCont(tag) {
					start := r.Peek().Addr(b.Addr)
					copies = append(copies, promotion{start, start + (b.End - b.Addr), b.Addr})
				}
			}
		}
		slices.SortFunc(copies, func(a, b promotion) int { return cmp.Compare(a.start, b.start) })
		return copies
	})
}

// Source returns where the word that belongs at a is to be read.
func (c Copies) Source(a core.Addr) core.Addr {
	i := sort.Search(len(c), func(i int) bool { return c[i].end > a })
	if i == len(c) || a < c[i].start+repr.WordSize {
		return a
	}
	return c[i].original + (a - c[i].start)
}

// WholeReader is Reader, except that it shows [Copies] with all their fields.
func (r *Heap) WholeReader() *repr.Reader {
	copies := r.Copies()
	if copies == nil {
		return r.Reader()
	}
	reader := *r.Reader()
	reader.Memory = wholeMemory{reader.Memory, copies}
	return &reader
}

type wholeMemory struct {
	repr.Memory
	copies Copies
}

func (m wholeMemory) Word(a core.Addr) (uint64, error) { return m.Memory.Word(m.copies.Source(a)) }

// Bytes mends whole words only: strings, which have the rest, are copied at once.
func (m wholeMemory) Bytes(a core.Addr, n int) ([]byte, error) {
	data, err := m.Memory.Bytes(a, n)
	if err != nil || a%repr.WordSize != 0 || n < repr.WordSize {
		return data, err
	}
	last := a.Add(int64(n/repr.WordSize-1) * repr.WordSize)
	if m.copies.Source(last) == last { // so the block that is being read is no copy
		return data, nil
	}
	data = slices.Clone(data)
	for at := a; at <= last; at += repr.WordSize {
		w, err := m.Word(at)
		if err != nil {
			return nil, err
		}
		binary.LittleEndian.PutUint64(data[at-a:], w)
	}
	return data, nil
}
