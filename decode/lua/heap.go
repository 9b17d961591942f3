package lua

import (
	"cmp"
	"context"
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
		for _, addr := range s.global[vm.globalMetatables:][:basicTypes] {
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
	v := vm.around(b)
	b.Fields = b.Fields[:0]
	// Most objects are tables and short strings, which are read in place.
	if words := b.Words[b.Index:]; len(words) >= tableSize/8 {
		switch tag(words[1]) {
		case shortStringTag:
			b.Size, b.Shape = stringHeader+int64(uint8(words[1]>>24))+1, uint16(shortStringTag)<<10
			return
		case tableTag:
			v.scanTable(b, words[:tableSize/8])
			return
		}
	}
	v.scan(b)
}

func (v *view) scan(b *heap.Block) {
	vm := v.vm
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
		v.scanTable(b, o.words)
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
		p := prototype{vm, o}
		for _, a := range prototypeArrays {
			b.Size += int64(len(p.bytes(a)))
		}
		b.Fields = p.references(b.Fields)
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

// scanTable lists the metatable, the items of the array, and each node's value and key.
func (v *view) scanTable(b *heap.Block, words []uint64) {
	array, nodes, ok := v.tableParts(words)
	if !ok {
		b.Damaged = true
		return
	}
	b.Size = tableSize + 8*int64(len(array)+len(nodes))
	b.Shape = uint16(tableTag)<<10 | uint16(bits.Len(uint(len(array)/2))<<5|bits.Len(uint(len(nodes)/3))%32)
	fields := slices.Grow(b.Fields, 1+len(array)/2+2*len(nodes)/3)
	fields = appendSlots(append(fields, words[tableMetatable]), array)
	for node := nodes; len(node) >= 3; node = node[3:] {
		key, data := nodeEntry(node)
		if data.isNil() {
			key = slot{}
		}
		fields = append(fields, data.pointer(), key.pointer())
	}
	b.Fields = fields
	if weakKeys, weakValues := v.weakness(words[tableMetatable]); weakKeys || weakValues {
		b.Weak = !weakValues
		dropWeak(fields[1:], &table{array: array, nodes: nodes}, weakKeys, weakValues)
	}
	// A registry starts with its main thread and its globals, which are roots themselves.
	if len(array) >= 4 && slotAt(array, 0).tag == threadTag|collectable && v.isRegistry(b.Addr) {
		fields[1], fields[2] = 0, 0
	}
}

// dropWeak clears, among the fields of a table's entries, those that keep nothing alive.
func dropWeak(fields []uint64, t *table, weakKeys, weakValues bool) {
	for i := range t.capacity() {
		key, data := t.entry(i)
		losesKey := weakKeys && isWeak(key)
		// The value under a weak key is an ephemeron's.
		if losesKey && !data.tag.isString() || weakValues && isWeak(data) {
			fields[0] = 0
		}
		if 2*i >= len(t.array) {
			fields = fields[1:]
		}
		if losesKey {
			fields[0] = 0
		}
		fields = fields[1:]
	}
}

func (vm *vm) isMain(addr core.Addr) bool {
	return slices.ContainsFunc(vm.states, func(s *state) bool { return s.main == addr })
}

func (vm *vm) isRegistry(addr core.Addr) bool {
	return slices.ContainsFunc(vm.states, func(s *state) bool { return s.registry() == addr })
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
	b.Size += threadExtra + int64(t.capacity())*slotSize + int64(t.callInfos())*callInfoSize
	b.Damaged = t.read(t.words[t.threadStack], t.capacity()*slotSize/8) == nil
	for _, s := range t.states {
		if s.main == t.addr {
			b.Size += int64(t.globalSize) + s.stringTableBytes()
		}
	}
	b.Fields = appendSlots(b.Fields, t.slots())
	open, ok := t.as(upvalueTag, t.words[t.threadUpvalues])
	for n := 0; ok && n < mostUpvalues; n++ {
		b.Fields = append(b.Fields, uint64(open.addr))
		open, ok = t.as(upvalueTag, open.words[nextOpen])
	}
}

func (vm *vm) Class(b *heap.Block) lang.Class {
	o, _ := vm.around(b).load(uint64(b.Addr)) // it has been scanned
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
		t, _ := vm.far().table(o) // a damaged one has no entries
		d.Shape = t.shape()
		d.Name, d.Chain = strings.TrimSpace(vm.className(o.words[tableMetatable])+" table"), "chain of tables"
		if keys, values := vm.far().weakness(o.words[tableMetatable]); keys || values {
			d.Name = "weak table"
		}
	case userdataTag:
		d.Name = strings.TrimSpace(vm.className(o.words[userdataMetatable]) + " userdata")
	case luaClosureTag, cClosureTag:
		d.Name, d.Code = "closure "+vm.cFunctionName(o.words[closureCode]), true
		if p, ok := vm.prototypeOf(o); ok {
			d.Name = "closure " + p.position()
		}
		d.Shape = map[tag]string{cClosureTag: "C closure", luaClosureTag: "Lua closure"}[o.tag]
	}
	return d
}

// shape gives the table's room, which Scan rounds likewise.
func (t *table) shape() string {
	var parts []string
	if len(t.array) > 0 {
		parts = append(parts, "up to "+value.Plural(1<<bits.Len(uint(len(t.array)/2))-1, "item"))
	}
	if len(t.nodes) > 0 {
		parts = append(parts, value.Plural(len(t.nodes)/3, "node"))
	}
	return "table of " + cmp.Or(strings.Join(parts, " and "), "nothing")
}
