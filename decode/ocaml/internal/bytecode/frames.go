package bytecode

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A Frame describes the stack of a function that waits at a call, as its debug event does.
type Frame struct {
	Unit string // as the compiler names it
	// Return is where the return address lies, in bytes from the top of the frame.
	Return    int64
	Variables []Variable
}

// A Variable is one that a frame or a closure keeps.
type Variable struct {
	Name     string
	Stamp    int   // the compiler's number for it
	Position int   // in words from the base of a frame, from 1
	Offset   int64 // in bytes from its top
}

// FrameAt describes the frames that return to pc. It fails where there is no event.
func (r *Image) FrameAt(pc core.Addr) (Frame, bool) {
	const opPush = 9
	offset, code, u := r.linkedAt(pc)
	if u == nil || int(offset)+OpcodeSize > len(code) {
		return Frame{}, false
	}
	start, events := u.offset, u.decode(r.AtLeast(4, 11))
	if i := sort.Search(len(events), func(i int) bool { return events[i].pc >= offset }); i > 0 {
		start = events[i-1].pc
	}
	before, saved, ok := savedWords(code, int(start), int(offset))
	e, pushed := u.whole()[offset], 0
	if !e.IsBlock() && binary.LittleEndian.Uint32(code[offset:]) == opPush {
		e, pushed = u.whole()[offset+returnSlack], 1
	}
	if !ok || !e.IsBlock() {
		return Frame{}, false
	}
	env, size := r.environment(e)
	f, size := Frame{Unit: e.Field(evModule).Text(), Return: int64(before) * repr.WordSize}, size-pushed
	for _, v := range variables(env.Field(ceStack), asPosition) {
		if 0 < v.Position && v.Position <= size {
			v.Offset = int64(saved+size-v.Position) * repr.WordSize
			f.Variables = append(f.Variables, v)
		}
	}
	return f, true
}

// The fields of an Instruct.debug_event and a compilation_env that every release has in one place.
const (
	evModule = 1
	ceStack  = 0
	ceHeap   = 1
)

// environment returns the ev_compenv and the ev_stacksize of an event.
func (r *Image) environment(e marshal.Value) (marshal.Value, int) {
	evCompenv := 7
	if r.AtLeast(4, 11) {
		evCompenv++ // ev_defname
	}
	return e.Field(evCompenv), e.Field(evCompenv + 1).Int()
}

// savedWords finds the instruction that ends at an offset, starting from an earlier one. If it is
// a call, it returns how many words that pushes after the return address, and how many in all.
func savedWords(code []byte, start, end int) (after, all int, ok bool) {
	const opApply, opApply3, opCCall1, opCCall5, opCCallN, opPerform, opResume = 32, 35, 93, 97, 98, 149, 150
	const returnWords, primitiveWords = 3, 2 // a code pointer and a closure; then a count of extra arguments
	for at := start; 0 <= at && at < end && at+2*OpcodeSize <= len(code); {
		op, operand, size := instructionAt(code, at)
		at += size
		if at != end {
			continue
		}
		switch {
		case opApply <= op && op <= opApply3:
			return 0, returnWords, true
		case opCCall1 <= op && op <= opCCall5: // the first argument is in the accumulator
			return 1, primitiveWords + int(op-opCCall1), true
		case op == opCCallN:
			return 1, primitiveWords + operand, true
		case op == opPerform || op == opResume: // the place of the exception handler too
			return 1, returnWords + 1, true
		}
	}
	return 0, 0, false
}

// whole returns the unit's events as the compiler wrote them, by offset in the program's code.
func (u *debugUnit) whole() map[core.Addr]marshal.Value {
	return u.marshalled.Value(func() map[core.Addr]marshal.Value {
		list, _, _ := marshal.Decode(u.data) // a damaged list has no events
		events := map[core.Addr]marshal.Value{}
		for e := range list.List() {
			events[u.offset.Add(int64(e.Field(0).Int()))] = e
		}
		return events
	})
}

func asPosition(v marshal.Value) (int, bool) { return v.Int(), true }

// variables reads an Ident.tbl, a tree with a chain of bindings for each name. It returns
// those that have a position, in that order.
func variables(root marshal.Value, position func(marshal.Value) (int, bool)) (all []Variable) {
	const left, binding, right = 0, 1, 2
	const ident, data, previous = 0, 1, 2
	seen := map[marshal.Value]bool{}
	isNew := func(v marshal.Value) bool {
		was := seen[v]
		seen[v] = true
		return v.IsBlock() && !was
	}
	for todo := []marshal.Value{root}; len(todo) > 0; todo = todo[1:] {
		if node := todo[0]; isNew(node) {
			todo = append(todo, node.Field(left), node.Field(right))
			for b := node.Field(binding); isNew(b); b = b.Field(previous).Field(0) {
				if n, ok := position(b.Field(data)); ok {
					all = append(all, Variable{Name: b.Field(ident).Field(0).Text(), Stamp: b.Field(ident).Field(1).Int(), Position: n})
				}
			}
		}
	}
	slices.SortFunc(all, func(a, b Variable) int { return a.Position - b.Position })
	return all
}
