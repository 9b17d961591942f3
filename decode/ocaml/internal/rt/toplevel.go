package rt

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// TopLevel returns a value that a bytecode unit has defined while its top level
// still runs. Until that ends the value is only on the stack, where the debug
// event of the outermost frame says. It fails for a name that is bound twice,
// since one of the two may be a local.
func (r *Runtime) TopLevel(unit, name string) (repr.Word, bool) {
	threads, _ := r.Threads() // without them, there is no such value
	for _, t := range threads {
		var outermost Frame
		err := r.Walk(t, func(f *Frame) bool {
			if f.Kind == ByteCode {
				outermost = *f
			}
			return true
		})
		if err != nil || outermost.PC == 0 || outermost.CFA != outermost.stackHigh {
			continue
		}
		if position, ok := stackPosition(r.stackEnv(outermost.PC, unit), name); ok {
			a := outermost.CFA.Add(-int64(position) * wordSize)
			w, err := r.proc.Word(a)
			return repr.Word(w), err == nil && a >= outermost.SP
		}
	}
	return 0, false
}

// stackEnv returns the ce_stack of the event at a return address in a unit.
func (r *Runtime) stackEnv(pc core.Addr, unit string) marshal.Value {
	const evPos, evModule = 0, 1
	evCompenv := 7
	if r.AtLeast(4, 11) {
		evCompenv++ // ev_defname
	}
	offset, linked := r.BytecodeOffset(pc)
	if u := r.debugUnitAt(offset); linked && u != nil {
		events, _, _ := marshal.Decode(u.data)
		for e := range events.List() {
			if at := u.offset.Add(int64(e.Field(evPos).Int())); at-offset <= returnSlack && e.Field(evModule).Text() == unit {
				return e.Field(evCompenv).Field(0)
			}
		}
	}
	return marshal.Value{}
}

// stackPosition searches an int Ident.tbl, a balanced tree ordered by name.
func stackPosition(node marshal.Value, name string) (position int, ok bool) {
	const left, binding, right, maxHeight = 0, 1, 2, 64
	const ident, data, previous = 0, 1, 2
	for range maxHeight {
		b := node.Field(binding)
		switch key := b.Field(ident).Field(0).Text(); {
		case !node.IsBlock():
			return 0, false
		case name < key:
			node = node.Field(left)
		case name > key:
			node = node.Field(right)
		default:
			return b.Field(data).Int(), b.Field(data).Int() > 0 && !b.Field(previous).IsBlock()
		}
	}
	return 0, false
}
