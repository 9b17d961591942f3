package chibi

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
)

// A census is the result of walking every chunk.
type census struct {
	used, free int64
	contexts   []object
	starts     map[core.Addr][]uint64 // by the start of a chunk, a bit for each place where an object starts
	damage     []core.Addr            // where the walk of a chunk stopped
}

func (vm *vm) takeCensus() census {
	c := census{starts: map[core.Addr][]uint64{}}
	for _, chunk := range vm.chunks {
		if at, whole := c.walk(vm.proc, chunk); !whole {
			c.damage = append(c.damage, at)
		}
	}
	return c
}

// walk steps through a chunk. Its free stretches are listed in order of address,
// each with its size and the next, from a dummy at its start.
func (c *census) walk(p *core.Process, chunk chunk) (at core.Addr, whole bool) {
	const step = alignment / 8
	words := lang.ReadWords(p, chunk.start, int(chunk.end-chunk.start)/8)
	if len(words) < step {
		return chunk.start, false
	}
	starts := make([]uint64, len(words)/step/64+1)
	c.starts[chunk.start] = starts
	nextFree := core.Addr(words[1])
	for i := step; i+step <= len(words); {
		at = chunk.start.Add(8 * int64(i))
		if at == nextFree {
			size := words[i]
			if size == 0 || size%alignment != 0 || size/8 > uint64(len(words)-i) {
				return at, false
			}
			nextFree, c.free, i = core.Addr(words[i+1]), c.free+int64(size), i+int(size/8)
			continue
		}
		o, ok := chunk.heap.parse(at, words[i:])
		if !ok {
			return at, false
		}
		if o.tag == contextTag {
			c.contexts = append(c.contexts, o)
		}
		starts[i/step/64] |= 1 << (i / step % 64)
		c.used, i = c.used+8*int64(len(o.words)), i+len(o.words)
	}
	return 0, true
}

func (vm *vm) isAllocated(addr core.Addr) bool {
	chunk := vm.chunkAt(addr)
	starts, place := vm.census().starts[chunk.start], (addr-chunk.start)/alignment
	return addr%alignment == 0 && int(place/64) < len(starts) && starts[place/64]>>(place%64)&1 != 0
}

func (vm *vm) Allocated(yield func(core.Addr) bool) {
	for _, c := range vm.chunks {
		for i, starts := range vm.census().starts[c.start] {
			for ; starts != 0; starts &= starts - 1 {
				if !yield(c.start.Add(alignment * int64(64*i+bits.TrailingZeros64(starts)))) {
					return
				}
			}
		}
	}
}

func (vm *vm) Account(l lang.Ledger) {
	for _, note := range []func(core.Addr, int64){l.Own, l.Refer} {
		for _, c := range vm.chunks {
			note(c.header, int64(c.end-c.header))
		}
	}
}

func (vm *vm) Memory(context.Context) (heap.Memory, error) {
	m := heap.Memory{Closed: true, Used: vm.census().used, Free: vm.census().free}
	for _, at := range vm.census().damage {
		m.Missing = append(m.Missing, fmt.Sprintf("the heap is damaged or missing at %v; run verify", at))
	}
	for _, c := range vm.chunks {
		if data, err := vm.proc.Bytes(c.start, int(c.end-c.start)); err == nil {
			m.Regions = append(m.Regions, heap.Region{Start: c.start, Data: data})
		}
	}
	return m, nil
}

// Roots returns each root context, which the collector starts from, and the
// variables that C has preserved. The globals that it reaches are roots too, for their names.
func (vm *vm) Roots(ctx context.Context) (roots heap.Roots, _ error) {
	const libraries, program, c, collector = 0, 1, 2, 3
	add := func(name string, rank int, w word) {
		if w.isPointer() {
			roots.Strong = append(roots.Strong, heap.Root{Name: name, Addr: core.Addr(w), Rank: rank})
		}
	}
	for _, h := range vm.heaps {
		for _, b := range vm.bindings(h) {
			if !b.imported {
				add(b.name, program, b.cell.field(pairCdr))
			}
		}
		add(h.prefix+modulesName, libraries, word(h.globals[globalModules]))
		add(h.prefix+preservedName, c, word(h.globals[globalPreserved]))
		add(h.prefix+contextName, collector, word(h.root))
	}
	for _, running := range vm.activations() {
		add(fmt.Sprintf("<thread %d>", running.frame.Thread.ID), collector+1, word(running.context.addr))
	}
	for _, v := range vm.preserved() {
		rank := c
		if vm.proc.ModuleAt(v.frame.Site()) == vm.library {
			rank = collector + 1
		}
		add("<preserved by "+vm.functionOf(v.frame)+">", rank, v.value)
	}
	return roots, ctx.Err()
}

func (vm *vm) scanned(b *heap.Block) (object, bool) {
	h := vm.chunkAt(b.Addr).heap
	if h == nil || b.Addr%alignment != 0 {
		return object{}, false
	}
	return h.parse(b.Addr, b.Words[b.Index:])
}

func (vm *vm) Scan(b *heap.Block) {
	o, ok := vm.scanned(b)
	if !ok {
		b.Fields, b.Damaged = nil, true
		return
	}
	b.Size, b.Shape, b.Fields = 8*int64(len(o.words)), uint16(o.tag), o.words[o.first:][:o.fields]
	// Nearly every procedure leads to the program's globals or to the root context.
	// Those are roots themselves, and following such pointers would make all memory shared.
	if vm.ownCells()[o.addr] {
		b.Fields = []uint64{b.Fields[0], 0, b.Fields[2]}
	} else if i := slices.Index(b.Fields, uint64(o.heap.root)); i >= 0 {
		b.Fields = slices.Clone(b.Fields)
		b.Fields[i] = 0
	}
}

// findOwnCells returns the cells of the globals that the program has defined.
func (vm *vm) findOwnCells() map[core.Addr]bool {
	cells := map[core.Addr]bool{}
	for _, h := range vm.heaps {
		for _, b := range vm.bindings(h) {
			if !b.imported {
				cells[b.cell.addr] = true
			}
		}
	}
	return cells
}

func (vm *vm) Class(b *heap.Block) lang.Class {
	o, _ := vm.scanned(b)
	c := lang.Class{Tag: o.tag, Key: uint64(o.tag)}
	switch o.tag {
	case stringTag:
		c.Text = vm.text(o)
	case procedureTag:
		c.Key, c.Closure = 1<<63|uint64(o.field(procedureCode)), true
	}
	return c
}

func (vm *vm) Describe(addr core.Addr, _ heap.Type) heap.Description {
	o, err := vm.object(addr)
	if err != nil {
		return lang.Damaged()
	}
	name := vm.typeName(o)
	d := heap.Description{Kind: name, Shape: name, Name: name}
	switch o.tag {
	case pairTag:
		d.Chain, d.Links = "list", 1<<(pairCdr-1)
	case vectorTag:
		d.Elements = int64(o.fields)
	case procedureTag:
		file, line := vm.position(o, 0)
		d.Name, d.Code = "closure "+vm.procedureName(o), true
		if file != "" {
			d.Name += fmt.Sprintf(" %s:%d", file[strings.LastIndexByte(file, '/')+1:], line)
		}
	}
	return d
}
