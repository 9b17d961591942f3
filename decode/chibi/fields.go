package chibi

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/lazy"
)

// The names of what has none in Scheme.
const (
	contextName   = "*context*"
	modulesName   = "*modules*"   // the environment that holds the libraries
	preservedName = "*preserved*" // the list that sexp_preserve_object adds to
)

var coreFields = map[int]string{
	pairTag:      "car cdr source",
	stringTag:    "bytes",
	exceptionTag: "kind message irritants procedure source trace",
	procedureTag: "bytecode captured",
	envTag:       "parent lambda bindings renames",
	bytecodeTag:  "name literals source",
	contextTag:   "stack env parent child globals winds parameters procedure name specific event result library",
}

// fieldNames returns nil if the fields have no names. A record's type lists only
// those that it adds to its parent's, which come first.
func (vm *vm) fieldNames(o object) []string {
	if o.tag < coreTypes {
		return strings.Fields(coreFields[o.tag])
	}
	t, _ := vm.as(typeTag, word(o.heap.types[o.tag].addr)) // a damaged one has no names
	var names []string
	for cell := range vm.chain(t.field(typeSlots), pairCdr) {
		if len(names) == o.fields {
			return nil
		}
		names = append(names, vm.nameOf(cell.field(pairCar)))
	}
	return append(make([]string, o.fields-len(names)), names...)
}

func label(names []string, i int) string {
	if i < len(names) && names[i] != "" {
		return names[i]
	}
	return strconv.Itoa(i)
}

var plainName = lazy.Regexp(`^[A-Za-z_]\w*$`)

func step(names []string, i int) string {
	name := label(names, i)
	switch {
	case plainName().MatchString(name):
		return "." + name
	case name != strconv.Itoa(i):
		return ".{" + value.Quote([]byte(name)) + "}"
	}
	return ".(" + name + ")"
}

func (vm *vm) Object(addr core.Addr) (lang.Object, error) {
	o, err := vm.object(addr)
	if err != nil {
		return lang.Object{}, err
	}
	name, names := vm.typeName(o), vm.fieldNames(o)
	c := vm.chunkAt(addr)
	return lang.Object{
		Summary: fmt.Sprintf("an object of type %s, %d bytes in all", name, 8*len(o.words)),
		Region:  fmt.Sprintf("the chunk of the heap from %v to %v", c.start, c.end),
		Header: []value.BitField{
			{Name: "flags", High: 44, Low: 40, Meaning: fmt.Sprintf("%05b", o.words[0]>>40&0x1f)},
			{Name: "mark", High: 39, Low: 32, Meaning: fmt.Sprint(uint8(o.words[0] >> 32))},
			{Name: "tag", High: 31, Meaning: fmt.Sprintf("%d (%s)", o.tag, name)},
		},
		Words: len(o.words), Roles: []string{"header"}, Fields: o.fields,
		Field: func(i int) lang.Field {
			return lang.Field{Step: step(names, i), Slot: addr.Add(8 * int64(o.first+i)), Value: func() value.Value { return vm.decode(o.field(o.first + i)) }}
		},
	}, nil
}

func (vm *vm) Step(from core.Addr, _ heap.Type, i int) (string, heap.Type) {
	o, _ := vm.object(from) // it has been scanned
	return step(vm.fieldNames(o), i), 0
}

// A binding is a top-level variable.
type binding struct {
	name     string
	cell     object // a pair of the name and the value
	imported bool
}

// bindings returns the variables that the program's environment can see, its own
// first. That is the environment of the outermost evaluation, or else the root context's.
func (vm *vm) bindings(h *schemeHeap) (all []binding) {
	const deepest = 1000
	root, _ := vm.as(contextTag, word(h.root)) // a damaged one has no environment
	if child, ok := vm.as(contextTag, root.field(contextChild)); ok {
		root = child
	}
	var seen []core.Addr
	env, ok := vm.as(envTag, root.field(contextEnv))
	for ok && len(seen) < deepest && !slices.Contains(seen, env.addr) {
		own := len(all) == 0
		for cell := range vm.chain(env.field(envBindings), pairSource) {
			if name, ok := vm.symbol(cell.field(pairCar)); ok {
				all = append(all, binding{h.prefix + value.Safe(name), cell, !own})
			}
		}
		// A rename leads to the cell of another environment.
		for rename := range vm.chain(env.field(envRenames), pairSource) {
			cell, isCell := vm.as(pairTag, rename.field(pairCdr))
			if name, ok := vm.symbol(rename.field(pairCar)); ok && isCell {
				all = append(all, binding{h.prefix + value.Safe(name), cell, true})
			}
		}
		seen = append(seen, env.addr)
		env, ok = vm.as(envTag, env.field(envParent))
	}
	return all
}

func (vm *vm) Names() (names []lang.Name) {
	for _, h := range vm.heaps {
		add := func(name string, library bool, w word) {
			names = append(names, lang.Name{Text: name, Library: library, Value: func() value.Value { return vm.decode(w) }})
		}
		add(h.prefix+contextName, true, word(h.root))
		add(h.prefix+modulesName, true, word(h.globals[globalModules]))
		add(h.prefix+preservedName, true, word(h.globals[globalPreserved]))
		for _, b := range vm.bindings(h) {
			add(b.name, b.imported, b.cell.field(pairCdr))
		}
	}
	return names
}
