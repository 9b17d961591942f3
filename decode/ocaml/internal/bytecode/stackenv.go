package bytecode

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
)

// StackPosition returns how many words from the base of the stack a unit's top
// level keeps a name, at a return address. It fails for a name that is bound twice.
func (r *Image) StackPosition(pc core.Addr, unit, name string) (int, bool) {
	return stackPosition(r.stackEnv(pc, unit), name)
}

// stackEnv returns the ce_stack of the event at a return address in a unit.
func (r *Image) stackEnv(pc core.Addr, unit string) marshal.Value {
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
