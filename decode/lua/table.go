package lua

import (
	"bytes"
	"cmp"
	"math/bits"
	"strconv"

	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/lazy"
)

// A table has an array for the keys from 1 up, and nodes for all others.
type table struct {
	object
	array, nodes []uint64
}

func (v *view) table(o object) (t table, ok bool) {
	t.object = o
	t.array, t.nodes, ok = v.tableParts(o.words)
	return t, ok
}

// tableParts returns the array and the nodes of the table that some words are.
func (v *view) tableParts(words []uint64) (array, nodes []uint64, ok bool) {
	logNodes, length := uint8(words[1]>>24), int(words[1]>>32)
	if length > 0 && words[1]>>(v.roundedUpBit%64)&1 != 0 {
		length = 1 << bits.Len(uint(length-1))
	}
	if length > 0 {
		array = v.read(words[tableArray], length*slotSize/8)
	}
	hashed := words[tableLastFree] != 0 // otherwise the nodes are a shared dummy
	if hashed {
		nodes = v.read(words[tableNodes], nodeSize/8<<min(logNodes, 36))
	}
	return array, nodes, (length == 0 || array != nil) && (!hashed || nodes != nil)
}

func (vm *vm) tableAt(addr uint64) (table, bool) {
	o, ok := vm.as(tableTag, addr)
	if !ok {
		return table{}, false
	}
	return vm.far().table(o)
}

// capacity counts the table's places, filled or not: first the array's, then the nodes.
func (t *table) capacity() int { return len(t.array)/2 + len(t.nodes)/3 }

// entry returns the key and the value in place i. The value is nil if it is empty.
func (t *table) entry(i int) (key, data slot) {
	if 2*i < len(t.array) {
		return slot{uint64(i + 1), integerTag}, slotAt(t.array, 2*i)
	}
	return nodeEntry(t.nodes[3*(i-len(t.array)/2):])
}

func nodeEntry(node []uint64) (key, data slot) {
	return slot{node[2], tag(node[1] >> 8)}, slotAt(node, 0)
}

func (t *table) entries(yield func(key, data slot) bool) {
	for i := range t.capacity() {
		if key, data := t.entry(i); !data.isNil() && !yield(key, data) {
			return
		}
	}
}

// length counts the entries.
func (t *table) length() (n int) {
	for range t.entries {
		n++
	}
	return n
}

// mostMethods is more nodes than a metatable or a class has.
const mostMethods = 1 << 10

// get returns the value under a string, in a metatable or a class.
func (vm *vm) get(t table, name string) slot {
	for i := len(t.array) / 2; i < min(t.capacity(), len(t.array)/2+mostMethods); i++ {
		if key, data := t.entry(i); !data.isNil() && key.tag == shortStringTag|collectable && string(vm.text(key.bits)) == name {
			return data
		}
	}
	return slot{}
}

// weakness reports which halves of its tables' entries a metatable makes weak.
func (v *view) weakness(metatable uint64) (keys, values bool) {
	if metatable == 0 {
		return false, false
	}
	o, ok := v.load(metatable)
	// Once Lua has found that a metatable lacks an event, it sets a bit.
	if !ok || o.tag != tableTag || o.words[1]>>16&(1<<modeEvent) != 0 {
		return false, false
	}
	meta, _ := v.table(o) // a damaged one has no entries
	for node := meta.nodes; len(node) > 0; node = node[3:] {
		for _, s := range v.states {
			if node[2] == s.global[v.globalEventNames+modeEvent] {
				mode := v.text(slotAt(node, 0).pointer())
				return bytes.ContainsRune(mode, 'k'), bytes.ContainsRune(mode, 'v')
			}
		}
	}
	return false, false
}

// className returns the name that a metatable gives its objects, or "". That is its
// __name, or else the name of a variable that holds it or its __index.
func (vm *vm) className(metatable uint64) string {
	meta, ok := vm.tableAt(metatable)
	if !ok {
		return ""
	}
	if name := vm.text(vm.get(meta, "__name").pointer()); name != nil {
		return value.Safe(string(name))
	}
	index, _ := vm.tableAt(vm.get(meta, "__index").pointer()) // without one it has no name
	return cmp.Or(vm.loaded()[metatable], vm.loaded()[uint64(index.addr)], vm.ownName(index), vm.ownName(meta))
}

// ownName returns the name by which a table's own functions know it, as the
// constructor of a class that is a local variable does.
func (vm *vm) ownName(t table) string {
	for i := range min(t.capacity(), mostMethods) {
		_, data := t.entry(i)
		closure, isClosure := vm.as(luaClosureTag, data.pointer())
		if !isClosure {
			continue
		}
		p, _ := vm.prototypeOf(closure)
		for n, upvalue := range closure.words[closureCode+1:] {
			if p.words != nil && vm.upvalue(upvalue).pointer() == uint64(t.addr) && identifier().MatchString(p.upvalueName(n)) {
				return p.upvalueName(n)
			}
		}
	}
	return ""
}

var (
	identifier = lazy.Regexp(`^[A-Za-z_]\w{0,79}$`)
	keyword    = lazy.Regexp(`^(and|break|do|else|elseif|end|false|for|function|goto|if|in|local|nil|not|or|repeat|return|then|true|until|while)$`)
)

// fieldName returns a key that Lua can write after a dot, or "".
func (vm *vm) fieldName(key slot) string {
	if !key.tag.isString() {
		return ""
	}
	if text := vm.text(key.bits); identifier().Match(text) && !keyword().Match(text) {
		return string(text)
	}
	return ""
}

// keyStep returns the step that leads to the value under a key, or "" if the grammar has none.
func (vm *vm) keyStep(key slot) string {
	const longest = 80
	if name := vm.fieldName(key); name != "" {
		return "." + name
	}
	switch {
	case key.tag == integerTag:
		return ".{" + strconv.FormatInt(int64(key.bits), 10) + "}"
	case key.tag.isString() && len(vm.text(key.bits)) <= longest:
		return ".{" + value.Quote(vm.text(key.bits)) + "}"
	}
	return ""
}
