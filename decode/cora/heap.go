package cora

import (
	"context"
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
)

// objects yields each object that is in use, without its words.
func (vm *vm) objects(yield func(object) bool) {
	for _, a := range vm.arenas {
		words := lang.ReadWords(vm.proc, a.start, a.size/8)
		for at := 0; at < 8*len(words); {
			addr, header := a.start.Add(int64(at)), words[at/8]
			size := a.slotSize(addr, header)
			inUse := size > 0 && vm.inUse(header)
			if inUse && !yield(object{addr: addr, kind: kind(header >> 32), size: size}) {
				return
			}
			if size == 0 || a.large && !inUse {
				size = blockSize - at%blockSize
			}
			at += size
		}
	}
}

func (p *process) Allocated(yield func(core.Addr) bool) {
	for _, vm := range p.vms {
		for o := range vm.objects {
			if !yield(o.addr) {
				return
			}
		}
	}
}

func (p *process) Account(l lang.Ledger) {
	for _, note := range []func(core.Addr, int64){l.Own, l.Refer} {
		for _, a := range p.arenas {
			note(a.start, int64(a.size))
		}
	}
}

// usage adds up the slots of the objects that are in use, and all the rest of the arenas.
func (p *process) usage() (used, free int64) {
	for _, vm := range p.vms {
		for o := range vm.objects {
			used += int64(o.size)
		}
	}
	for _, a := range p.arenas {
		free += int64(a.size)
	}
	return used, free - used
}

func (p *process) Memory(context.Context) (heap.Memory, error) {
	m := heap.Memory{Closed: true}
	m.Used, m.Free = p.usage()
	for _, a := range p.arenas {
		data, err := p.proc.Bytes(a.start, a.size)
		if err != nil {
			m.Missing = append(m.Missing, err.Error())
		}
		m.Regions = append(m.Regions, heap.Region{Start: a.start, Data: data})
	}
	return m, nil
}

// Roots returns what the trampoline marks. Like it, they pass over any slot that points to no object.
func (p *process) Roots(ctx context.Context) (roots heap.Roots, _ error) {
	const program, library, frames = 0, 1, 2
	add := func(r heap.Root, w word) {
		if p.isAllocated(w.pointer()) {
			r.Addr = w.pointer()
			roots.Strong = append(roots.Strong, r)
		}
	}
	for _, vm := range p.vms {
		for _, g := range vm.globals() {
			rank := program
			if p.fromLibrary(vm, g) {
				rank = library
			}
			add(heap.Root{Name: g.name, Rank: rank}, g.value)
		}
		holder := "<" + vm.prefix + "stack>"
		add(heap.Root{Name: "<" + vm.prefix + "result>", Holder: holder, Rank: frames}, word(vm.words[vmResult]))
		for _, f := range vm.frames() {
			for i, w := range f.slots(p.proc) {
				if word(w).pointer() != 0 {
					add(heap.Root{Name: fmt.Sprintf("<R[%d] of %s>", i, p.codeName(f.code)), Holder: holder, Rank: frames}, word(w))
				}
			}
		}
	}
	return roots, ctx.Err()
}

func (p *process) Scan(b *heap.Block) {
	b.Fields = b.Fields[:0]
	o, err := p.object(b.Addr)
	if err != nil {
		b.Damaged = true
		return
	}
	b.Size, b.Shape = int64(o.size), uint16(o.kind)<<12|uint16(min(o.size, blockSize)/8)
	fields, _ := p.values(o)
	for _, w := range fields {
		b.Fields = append(b.Fields, uint64(word(w).pointer()))
	}
}

func (p *process) Class(b *heap.Block) lang.Class {
	o, _ := p.object(b.Addr) // it has been scanned
	c := lang.Class{Tag: int(o.kind), Key: uint64(o.kind), Text: p.text(o)}
	if o.kind == nativeKind {
		c.Key, c.Closure = 1<<63|uint64(o.code()), true
	}
	return c
}

func (p *process) Describe(addr core.Addr, _ heap.Type) heap.Description {
	o, err := p.object(addr)
	if err != nil {
		return lang.Damaged()
	}
	d := heap.Description{Kind: o.kind.String(), Shape: fmt.Sprintf("%v in %d bytes", o.kind, o.size), Name: o.kind.String()}
	if o.size >= blockSize {
		d.Shape = "large " + d.Kind
	}
	switch o.kind {
	case consKind:
		d.Chain, d.Links = "list", 1<<1
	case vectorKind:
		fields, _ := o.fields()
		d.Elements = int64(len(fields))
	case nativeKind:
		d.Name, d.Code = "closure "+p.codeName(o.code()), true
	}
	return d
}
