package tinyactor

import (
	"context"
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// heapRuntime keeps the methods of [heap.Runtime] out of the VM's own.
type heapRuntime struct{ *VM }

func (h heapRuntime) Memory(context.Context) (heap.Memory, error) {
	m := heap.Memory{Closed: true, Missing: h.gaps()}
	for _, ar := range h.areas() {
		if len(ar.data) > 0 && ar.kind != otherArea {
			m.Regions = append(m.Regions, heap.Region{Start: ar.start, Data: ar.data})
			m.Used += int64(len(ar.data))
		}
		m.Free += int64(ar.end-ar.start) - int64(len(ar.data))
		if ar.kind == heapArea {
			m.Free -= int64(len(ar.owner.stack))
		}
	}
	return m, nil
}

// gaps says which actors cannot be measured in full.
func (vm *VM) gaps() []string {
	const most = 5
	c := vm.actors()
	var gaps []string
	for _, a := range c.actors {
		switch {
		case a.copying() || a.copyingOut:
			gaps = append(gaps, fmt.Sprintf("the objects of %v were being moved", a))
		case len(a.faults) > 0 && !a.faults[0].transient:
			gaps = append(gaps, fmt.Sprintf("%v is damaged: %v", a, a.faults[0].err))
		}
	}
	if len(gaps) > most {
		gaps = append(gaps[:most], fmt.Sprintf("so it is with %d more actors", len(gaps)-most))
	}
	return append(gaps, c.missing...)
}

func (h heapRuntime) objectAt(addr core.Addr) (object, bool) {
	ar := h.areas().find(addr)
	if ar == nil {
		return object{}, false
	}
	o, err := ar.objectAt(addr)
	return o, err == nil
}

func (h heapRuntime) Scan(b *heap.Block) {
	const exactShapes = 1 << 12
	b.Fields = b.Fields[:0]
	o, ok := h.objectAt(b.Addr)
	b.Damaged = !ok
	if !ok {
		return
	}
	b.Size, b.Shape = o.size(), uint16(o.data[0])*exactShapes+uint16(min(o.fields(), exactShapes-1))
	for i := range o.fields() {
		var addr core.Addr
		if w := o.field(i); w.isPointer() {
			addr = w.addr()
		}
		b.Fields = append(b.Fields, uint64(addr))
	}
}

func (h heapRuntime) Step(from core.Addr, _ heap.Type, i int) (string, heap.Type) {
	o, _ := h.objectAt(from) // it has been scanned
	return o.step(i), 0
}

func (h heapRuntime) Describe(addr core.Addr, _ heap.Type) heap.Description {
	o, ok := h.objectAt(addr)
	name := o.tag.String()
	d := heap.Description{Kind: name, Shape: name, Name: name}
	switch {
	case !ok:
		return lang.Damaged()
	case o.tag == pairTag:
		d.Chain = "list"
	case o.tag == closureTag:
		d.Shape = "closure with " + value.Plural(o.fields(), "capture")
		d.Name, d.Code = "closure "+h.functionName(o.function()), true
	}
	return d
}

func (h heapRuntime) Class(b *heap.Block) lang.Class {
	o, ok := h.objectAt(b.Addr)
	if !ok {
		return lang.Class{}
	}
	c := lang.Class{Tag: int(o.data[0]), Key: uint64(o.data[0]), Closure: o.tag == closureTag}
	if c.Closure {
		c.Key |= uint64(o.function()) << 8
	}
	if o.isText() {
		c.Text = o.text()
	}
	return c
}
