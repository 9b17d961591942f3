package lua

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// Memory returns all writable memory, since objects come from the application's allocator.
func (vm *vm) Memory(context.Context) (heap.Memory, error) {
	m := heap.Memory{Closed: true}
	for start, data := range lang.Writable(vm.proc) {
		m.Regions = append(m.Regions, heap.Region{Start: start, Data: data})
	}
	for _, s := range vm.states {
		m.Used += s.bytes()
	}
	return m, nil
}

func (vm *vm) Roots(ctx context.Context) (heap.Roots, error) {
	const program, library, collector = 0, 1, 2
	roots := heap.Roots{EphemeronsOf: vm.ephemerons}
	for _, s := range vm.states {
		add := func(name string, rank int, addr uint64) {
			roots.Strong = append(roots.Strong, heap.Root{Name: name, Addr: core.Addr(addr), Rank: rank})
		}
		add(s.prefix+globalsName, program, vm.globals(s))
		add(s.prefix+mainName, library, uint64(s.main))
		add(s.prefix+registryName, collector, uint64(s.registry()))
		for _, addr := range s.global[globalMetatables:][:basicTypes] {
			add("<metatables of basic types>", collector+1, addr)
		}
		for head, name := range map[int]string{globalFinalizing: "<objects to finalize>", globalFixed: "<reserved words>"} {
			for o, err := range vm.list(s, head) {
				if err != nil {
					roots.Missing = append(roots.Missing, err.Error())
					break
				}
				add(name, collector+1+head, uint64(o.addr))
			}
		}
	}
	return roots, ctx.Err()
}

// ephemerons returns the entries of a table with weak keys.
func (vm *vm) ephemerons(holder core.Addr) (all []heap.Ephemeron) {
	t, _ := vm.tableAt(uint64(holder)) // a damaged one has no entries
	for key, data := range t.entries {
		if isWeak(key) && data.pointer() != 0 {
			all = append(all, heap.Ephemeron{Holder: holder, Data: core.Addr(data.bits), Keys: []core.Addr{core.Addr(key.bits)}})
		}
	}
	return all
}

// isWeak reports whether a weak table can lose s. It never loses a string.
func isWeak(s slot) bool { return s.tag&collectable != 0 && !s.tag.isString() }

// Scan counts an object with all the arrays that it owns, as collectgarbage("count") does.
func (vm *vm) Scan(b *heap.Block) {
	v := view{vm, b.Addr.Add(-8 * int64(b.Index)), b.Words}
	b.Fields = b.Fields[:0]
	o, ok := v.load(uint64(b.Addr))
	if !ok {
		b.Damaged = true
		return
	}
	b.Size, b.Shape = 8*int64(len(o.words)), uint16(o.tag)<<10
	switch o.tag {
	case shortStringTag, longStringTag:
		b.Size += int64(o.stringLength()) + 1
		b.Damaged = o.tag == longStringTag && vm.text(uint64(o.addr)) == nil
	case tableTag:
		v.scanTable(b, o)
	case luaClosureTag:
		b.Fields = append(b.Fields, o.words[closureCode:]...)
	case cClosureTag:
		b.Fields = appendSlots(append(b.Fields, 0), o.words[closureCode+1:])
	case userdataTag:
		b.Size += int64(o.words[userdataLength])
		b.Fields = appendSlots(append(b.Fields, o.words[userdataMetatable]), o.words[min(userdataValues, len(o.words)):])
		b.Damaged = v.read(uint64(o.addr)+uint64(b.Size-1)&^7, 1) == nil || b.Size <= 0
	case upvalueTag:
		b.Fields = appendSlots(b.Fields, v.read(o.words[upvalueSlot], 2))
	case prototypeTag:
		prototype{vm, o}.scan(b)
	case threadTag:
		thread{vm, o}.scan(b)
	}
	if b.Damaged {
		b.Size, b.Fields = 0, b.Fields[:0]
	}
}

func appendSlots(fields, slots []uint64) []uint64 {
	for i := 0; i+1 < len(slots); i += 2 {
		fields = append(fields, slotAt(slots, i).pointer())
	}
	return fields
}

func (v view) scanTable(b *heap.Block, o object) {
	t, ok := v.table(o)
	b.Damaged = !ok
	b.Size += 8 * int64(len(t.array)+len(t.nodes))
	b.Shape += uint16(bits.Len(uint(len(t.array)/2))<<5 | bits.Len(uint(len(t.nodes)/3))%32)
	weakKeys, weakValues := v.weakness(o)
	b.Weak = weakKeys && !weakValues
	b.Fields = append(b.Fields, o.words[tableMetatable])
	for i := range t.capacity() {
		key, data := t.entry(i)
		switch {
		case data.isNil():
			key = slot{}
		case data.tag == threadTag|collectable && v.isMain(core.Addr(data.bits)):
			data = slot{} // it is a root itself
		case weakKeys && isWeak(key) && !data.tag.isString():
			key, data = slot{}, slot{} // an ephemeron
		case weakKeys && isWeak(key):
			key = slot{}
		case weakValues && isWeak(data):
			data = slot{}
		}
		b.Fields = append(b.Fields, data.pointer())
		if 2*i >= len(t.array) {
			b.Fields = append(b.Fields, key.pointer())
		}
	}
}

func (vm *vm) isMain(addr core.Addr) bool {
	return slices.ContainsFunc(vm.states, func(s *state) bool { return s.main == addr })
}

func (p prototype) scan(b *heap.Block) {
	for _, a := range []array{upvalueInfo, constants, code, lineDeltas, nested, localInfo, absoluteLines} {
		b.Size += int64(len(p.bytes(a)))
	}
	b.Fields = p.references(b.Fields)
}

// references appends the objects that a prototype keeps alive.
func (p prototype) references(fields []uint64) []uint64 {
	fields = appendSlots(append(fields, p.words[prototypeSource]), p.elements(constants))
	fields = append(fields, p.elements(nested)...)
	for _, a := range []array{upvalueInfo, localInfo} {
		for info := p.elements(a); len(info) > 0; info = info[2:] {
			fields = append(fields, info[0])
		}
	}
	return fields
}

func (t thread) scan(b *heap.Block) {
	const mostUpvalues, nextOpen = 1 << 20, 3
	calls := int64(uint16(t.words[1] >> 32))
	b.Size += threadExtra + int64(t.capacity())*slotSize + calls*callInfoSize
	b.Damaged = t.read(t.words[threadStack], t.capacity()*slotSize/8) == nil
	for _, s := range t.states {
		if s.main == t.addr {
			b.Size += globalSize + 8*int64(s.global[globalStringCount]>>32%(1<<30))
		}
	}
	b.Fields = appendSlots(b.Fields, t.slots())
	open, ok := t.as(upvalueTag, t.words[threadUpvalues])
	for n := 0; ok && n < mostUpvalues; n++ {
		b.Fields = append(b.Fields, uint64(open.addr))
		open, ok = t.as(upvalueTag, open.words[nextOpen])
	}
}

func (vm *vm) Class(b *heap.Block) lang.Class {
	o, _ := view{vm, b.Addr.Add(-8 * int64(b.Index)), b.Words}.load(uint64(b.Addr)) // it has been scanned
	c := lang.Class{Tag: int(o.tag & 0x0f), Key: uint64(o.tag) << 56}
	switch o.tag {
	case shortStringTag, longStringTag:
		c.Text = vm.text(uint64(o.addr))
	case tableTag:
		c.Key |= o.words[tableMetatable]
	case userdataTag:
		c.Key |= o.words[userdataMetatable]
	case luaClosureTag, cClosureTag:
		c.Key, c.Closure = c.Key|o.words[closureCode], true
	}
	return c
}

func (vm *vm) Describe(addr core.Addr, _ heap.Type) heap.Description {
	o, err := vm.object(addr)
	if err != nil {
		return lang.Damaged()
	}
	d := vm.describe(o)
	if t, ok := vm.tableAt(uint64(addr)); ok && (len(t.array) > 0 || t.capacity() > mostFields) {
		d.Elements = int64(t.length())
	}
	return d
}

func (vm *vm) describe(o object) heap.Description {
	kind := o.tag.String()
	d := heap.Description{Kind: kind, Shape: kind, Name: kind}
	switch o.tag {
	case tableTag:
		t, _ := view{vm: vm}.table(o) // a damaged one has no entries
		items := 0
		if len(t.array) > 0 {
			items = 1<<bits.Len(uint(len(t.array)/2)) - 1
		}
		d.Shape = fmt.Sprintf("table of up to %s, and %s", value.Plural(items, "item"), value.Plural(len(t.nodes)/3, "node"))
		d.Name, d.Chain = strings.TrimSpace(vm.className(o.words[tableMetatable])+" table"), "linked tables"
		if keys, values := (view{vm: vm}).weakness(o); keys || values {
			d.Name = "weak table"
		}
	case userdataTag:
		d.Name = strings.TrimSpace(vm.className(o.words[userdataMetatable]) + " userdata")
	case luaClosureTag, cClosureTag:
		p, inLua := vm.prototypeOf(o)
		d.Name, d.Code = "closure "+lang.CName(vm.proc, core.Addr(o.words[closureCode])), true
		if inLua {
			d.Name = "closure " + p.position()
		}
		d.Shape = cmp.Or(map[tag]string{cClosureTag: "C closure"}[o.tag], "Lua closure")
	}
	return d
}
