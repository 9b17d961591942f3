package lua

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// Lua keeps names of this form for itself, so none of a program's can clash with them.
const (
	globalsName   = "_G"
	registryName  = "_REGISTRY"
	mainName      = "_MAIN"
	metatableStep = "._METATABLE"
)

// roles names the words that an object starts with.
var roles = map[tag][]string{
	shortStringTag: {"next", "header", "next in bucket"},
	longStringTag:  {"next", "header", "length"},
	tableTag:       {"next", "header", "array", "nodes", "last free", "metatable", "gray list"},
	luaClosureTag:  {"next", "header", "gray list", "prototype"},
	cClosureTag:    {"next", "header", "gray list", "C function"},
	userdataTag:    {"next", "header", "length", "metatable"},
	threadTag:      {"next", "header", "top", "global state", "call"},
	upvalueTag:     {"next", "header", "slot"},
	prototypeTag:   {"next", "header"},
}

func (vm *vm) Object(addr core.Addr) (lang.Object, error) {
	o, err := vm.object(addr)
	if err != nil {
		return lang.Object{}, err
	}
	out := lang.Object{
		Summary: "a " + vm.describe(o).Name, Words: len(o.words), Roles: roles[o.tag],
		Header: []value.BitField{
			{Name: "mark", High: 15, Low: 8, Meaning: colour(uint8(o.words[1] >> 8))},
			{Name: "tag", High: 7, Meaning: fmt.Sprintf("%d (%v)", uint8(o.tag), o.tag)},
		},
		Field: func(i int) lang.Field { return vm.field(o, i) },
	}
	switch o.tag {
	case shortStringTag, longStringTag:
		out.Summary = "a string of " + value.Plural(o.stringLength(), "byte")
		out.Words += o.stringLength()/8 + 1
	case tableTag:
		t, _ := vm.far().table(o) // a damaged one has only its metatable
		out.Fields, out.Field = 1+len(t.array)/2+2*len(t.nodes)/3, func(i int) lang.Field { return vm.tableField(t, i) }
	case threadTag:
		t := thread{vm, o}
		out.Roles = slices.Concat(out.Roles, []string{"last traced"}[:t.threadStackEnd-len(out.Roles)], []string{"stack end", "stack", "open upvalues"})
		slots, names := t.slots(), sync.OnceValue(t.localNames)
		out.Fields, out.Field = len(slots)/2, func(i int) lang.Field {
			return vm.slotField(slotAt(slots, 2*i), t.slotAddr(i), step(names()[i], i))
		}
	case prototypeTag:
		fields := prototype{vm, o}.references(nil)
		out.Fields, out.Field = len(fields), func(i int) lang.Field { return vm.pointerField(fields[i], 0, step("", i)) }
	case upvalueTag:
		out.Fields = 1
	default:
		out.Fields = 1 + o.count()
	}
	if o.tag == userdataTag {
		out.Words += int(o.userdataBytes() / 8)
	}
	return out, nil
}

func colour(mark uint8) string {
	const white, black = 0b11 << 3, 1 << 5
	switch {
	case mark&white != 0:
		return "white"
	case mark&black != 0:
		return "black"
	}
	return "gray"
}

func step(name string, i int) string {
	if name != "" {
		return "." + name
	}
	return fmt.Sprintf(".(%d)", i)
}

func (vm *vm) slotField(s slot, addr core.Addr, step string) lang.Field {
	return lang.Field{Step: step, Slot: addr, Value: func() value.Value { return vm.decode(s) }}
}

func (vm *vm) pointerField(pointer uint64, addr core.Addr, step string) lang.Field {
	if pointer == 0 {
		return lang.Field{}
	}
	return lang.Field{Step: step, Slot: addr, Value: func() value.Value { return vm.Word(pointer) }}
}

// field returns a field of a closure, a userdata or an upvalue. Field 0 of the
// first two is their code or metatable.
func (vm *vm) field(o object, i int) lang.Field {
	word := func(n int) core.Addr { return o.addr.Add(8 * int64(n)) }
	switch {
	case o.tag == upvalueTag:
		return vm.slotField(vm.upvalue(uint64(o.addr)), core.Addr(o.words[upvalueSlot]), "")
	case o.tag == userdataTag && i == 0:
		return vm.pointerField(o.words[userdataMetatable], word(userdataMetatable), metatableStep)
	case o.tag == userdataTag:
		return vm.slotField(slotAt(o.words, userdataValues+2*(i-1)), word(userdataValues+2*(i-1)), step("", i))
	case o.tag == cClosureTag && i == 0:
		return lang.Field{}
	case o.tag == cClosureTag:
		return vm.slotField(slotAt(o.words, closureCode+2*i-1), word(closureCode+2*i-1), step("", i))
	case i == 0:
		return vm.pointerField(o.words[closureCode], word(closureCode), step("", i))
	}
	name := ""
	if p, ok := vm.prototypeOf(o); ok && identifier().MatchString(p.upvalueName(i-1)) {
		name = p.upvalueName(i - 1)
	}
	return vm.slotField(vm.upvalue(o.words[closureCode+i]), word(closureCode+i), step(name, i))
}

// tableField returns the metatable, an item of the array, or a node's value or key, in that order.
func (vm *vm) tableField(t table, i int) lang.Field {
	if i == 0 {
		return vm.pointerField(t.words[tableMetatable], t.addr+8*tableMetatable, metatableStep)
	}
	place, isKey := i-1, false
	if past := place - len(t.array)/2; past > 0 {
		place, isKey = place-past+past/2, past%2 == 1
	}
	switch key, data := t.entry(place); {
	case data.isNil():
		return lang.Field{}
	case isKey:
		return vm.slotField(key, 0, step("", i))
	default:
		return vm.slotField(data, 0, cmp.Or(vm.keyStep(key), step("", i)))
	}
}

func (vm *vm) Step(from core.Addr, _ heap.Type, i int) (string, heap.Type) {
	o, _ := vm.Object(from) // it has been scanned
	if i >= o.Fields {
		return heap.Elided, 0
	}
	return o.Field(i).Step, 0
}

// standardNames are the globals of a new state.
var standardNames = []string{
	"_G", "_VERSION", "arg", "assert", "collectgarbage", "coroutine", "debug", "dofile", "error", "getmetatable", "io", "ipairs", "load",
	"loadfile", "math", "next", "os", "package", "pairs", "pcall", "print", "rawequal", "rawget", "rawlen", "rawset", "require", "select",
	"setmetatable", "string", "table", "tonumber", "tostring", "type", "utf8", "warn", "xpcall",
}

// globals returns the address of a state's table of globals, which is item 2 of its registry.
func (vm *vm) globals(s *state) uint64 {
	registry, _ := vm.tableAt(uint64(s.registry())) // a damaged one has no items
	if len(registry.array) < 4 {
		return 0
	}
	return slotAt(registry.array, 2).pointer()
}

// Names returns each state's roots and globals, and then the locals of its main thread.
func (vm *vm) Names() (names []lang.Name) {
	for _, s := range vm.states {
		add := func(name string, library bool, v func() value.Value) {
			names = append(names, lang.Name{Text: s.prefix + name, Value: v, Library: library})
		}
		for name, addr := range map[string]uint64{globalsName: vm.globals(s), registryName: uint64(s.registry()), mainName: uint64(s.main)} {
			add(name, true, func() value.Value { return vm.Word(addr) })
		}
		globals, _ := vm.tableAt(vm.globals(s)) // a damaged one has no entries
		for key, data := range globals.entries {
			if name := vm.fieldName(key); name != "" {
				add(name, slices.Contains(standardNames, name), func() value.Value { return vm.decode(data) })
			}
		}
		main, _ := vm.object(s.main) // findStates has read it
		slots := thread{vm, main}.slots()
		for i, name := range (thread{vm, main}).localNames() {
			if 2*i < len(slots) {
				add(name, false, func() value.Value { return vm.decode(slotAt(slots, 2*i)) })
			}
		}
	}
	return names
}
