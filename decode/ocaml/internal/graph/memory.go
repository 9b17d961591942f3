package graph

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/value"
)

// Memory implements [heap.Runtime].
func (g *Graph) Memory(context.Context) (heap.Memory, error) {
	if err := g.rt.Supported(); err != nil {
		return heap.Memory{}, err
	}
	if g.rt.Collecting() == threads.Compaction {
		return heap.Memory{}, fmt.Errorf("the target was stopped in %v, which scrambles every pointer; take another snapshot", threads.Compaction)
	}
	regions, err := g.rt.Regions()
	if err != nil {
		return heap.Memory{}, err
	}
	// Only OCaml 4 lets a field point outside its memory.
	mem := heap.Memory{MaxMemory: g.rt.Process().MaxMemory(), Closed: g.rt.AtLeast(5, 0), Collecting: g.rt.Collecting() != threads.NoCollection}
	mem.Headers, mem.Filling = g.headers(), g.rt.Filling()
	for _, part := range g.rt.MissingRegions() {
		mem.Missing = append(mem.Missing, "cannot list "+part)
	}
	if c := g.rt.Collecting(); c == threads.MinorCollection && g.rt.Promoting() {
		mem.Missing = append(mem.Missing, fmt.Sprintf("the target was stopped in %v, with some blocks half moved", c))
	}
	if usage, err := g.rt.Usage(); err == nil {
		mem.Used, mem.Free = usage.MajorUsed, usage.MajorFree+usage.Minor
	}
	v := viewer{proc: g.rt.Process()}
	for _, r := range regions {
		v.add(r)
		if r.Kind == gcheap.MinorRegion {
			g.minor = append(g.minor, r)
			mem.Used, mem.Free = mem.Used+int64(r.End-r.Start), max(0, mem.Free-int64(r.End-r.Start))
		}
	}
	if v.err != nil {
		mem.Missing = append(mem.Missing, fmt.Sprintf("%s of the heap cannot be read: %v", value.Bytes(v.lost), v.err))
	}
	g.regions = v.regions
	mem.Regions = append(slices.Clip(v.regions), g.atoms()...)
	return mem, nil
}

// A viewer turns regions, in order of address, into views of memory.
type viewer struct {
	proc    *core.Process
	regions []heap.Region
	last    gcheap.Region // the one that ends regions, if the next may extend it

	start core.Addr // of span
	span  []byte

	lost int64
	err  error // the first cause of loss
}

// maxGap covers the head of a pool or of a large block. Joining regions across
// it turns thousands into a few.
const maxGap = 1024

func (v *viewer) add(r gcheap.Region) {
	inSpan := func() bool { return r.Start >= v.start && r.End <= v.start+core.Addr(len(v.span)) }
	previous := v.last
	v.last = r
	if inSpan() && r.Kind == previous.Kind && r.Start-previous.End < maxGap && (r.Kind == gcheap.PoolRegion || r.Kind == gcheap.LargeRegion) {
		last := &v.regions[len(v.regions)-1]
		last.Data = v.span[last.Start-v.start : r.End-v.start]
		return
	}
	if !inSpan() {
		v.start, v.span, _ = v.proc.Span(r.Start) // piece reports a failure
	}
	if inSpan() {
		v.keep(r, r.Start, v.span[r.Start-v.start:r.End-v.start])
		return
	}
	v.last = gcheap.Region{}
	if data, err := v.proc.Bytes(r.Start, int(r.End-r.Start)); err == nil {
		v.keep(r, r.Start, data)
		return
	}
	for a := r.Start; a < r.End; {
		a = v.piece(r, a)
	}
}

// piece keeps what can be read of a region at a, and returns where that ends.
func (v *viewer) piece(r gcheap.Region, a core.Addr) core.Addr {
	start, data, err := v.proc.Span(a)
	end := min(r.End, start+core.Addr(len(data))) &^ (repr.WordSize - 1)
	if err == nil && end > a {
		v.keep(r, a, data[a-start:end-start])
		return end
	}
	end = r.End
	if v.err == nil {
		v.err = err
	}
	if m, ok := v.proc.MappingAt(a); ok {
		end = min(end, m.End)
	}
	v.lost += int64(end - a)
	return end
}

func (v *viewer) keep(r gcheap.Region, start core.Addr, data []byte) {
	v.regions = append(v.regions, heap.Region{Start: start, Data: data, Static: r.Kind == gcheap.StaticRegion})
}

// atoms returns the table of empty blocks that OCaml 5 keeps among its
// constants. It has no symbol, but its headers are unmistakable.
func (g *Graph) atoms() []heap.Region {
	const notMarkable, tags = 0x300, 256
	runtime, ok := g.rt.Lookup("caml_minor_heaps_start")
	if !ok {
		return nil
	}
	var table []byte
	for tag := range uint64(tags) {
		table = binary.LittleEndian.AppendUint64(table, notMarkable|tag)
	}
	constants, start, _ := runtime.Module.Section(".rodata")
	i := bytes.Index(constants, table)
	if i < 0 {
		return nil
	}
	return []heap.Region{{Start: start.Add(int64(i)), Data: append(table, make([]byte, repr.WordSize)...), Static: true}}
}

// inHeap reports whether a lies in memory that is collected.
func (g *Graph) inHeap(a core.Addr) bool {
	i, found := slices.BinarySearchFunc(g.regions, a, func(r heap.Region, a core.Addr) int {
		switch {
		case r.Start > a:
			return 1
		case r.Start+core.Addr(len(r.Data)) <= a:
			return -1
		}
		return 0
	})
	return found && !g.regions[i].Static
}
