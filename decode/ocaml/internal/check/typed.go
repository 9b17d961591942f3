package check

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/internal/prefetch"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/verify"
)

// maxWalked is how many blocks, the nearest to the globals, the walk takes before it leaves the rest to a screen.
const maxWalked = 100_000

// unknownParent is the parent of a block that the screen has handed back.
const unknownParent = math.MinInt32

// A typedBlock is a block that matches its type, and how it was reached.
type typedBlock struct {
	repr.Block
	typ    *types.Type // nil for a unit's block
	shape  *types.Shape
	parent int32 // index in the queue; for a unit's block, ^ its index in units
	field  int32
}

// A typedField is field i of queue[n], which points to a and should be a t.
type typedField struct {
	n, i int
	t    *types.Type
	a    core.Addr
}

// A typedWalk is a breadth-first search from the program's own globals.
type typedWalk struct {
	*checker
	units  []code.Unit
	stubs  func() stubTypes
	queue  []typedBlock
	batch  []typedField // whose blocks are being fetched
	seen   *index
	naked  int64 // pointers that the sweep met
	screen *screen
}

func (c *checker) checkTypes(naked int64) {
	if c.activity.minorGC {
		c.skipf("types, because young blocks were being moved")
		return
	}
	w := typedWalk{checker: c, units: c.ownUnits(), stubs: sync.OnceValue(c.readStubTypes), seen: newIndex(c.regions), naked: naked}
	w.screen = &screen{typedWalk: &w, rules: map[*types.Type]*typeRule{}}
	w.queue = make([]typedBlock, 0, min(c.report.Blocks, maxWalked)+int64(len(w.units)))
	for i, u := range w.units {
		if shape := c.unitShape(u); shape != nil {
			b, _ := c.reader.Block(u.Block)
			w.queue = append(w.queue, typedBlock{Block: b, shape: shape, parent: ^int32(i)})
		}
	}
	switch {
	case len(w.units) == 0:
		c.skipf("types, for want of the program's .cmi or .cmt files (see --types)")
	case len(w.queue) == 0:
		c.skipf("types, because no unit with a usable type file has its globals in place")
	}
	for i := 0; i < len(w.queue) && c.ctx.Err() == nil; i++ {
		if i+lookahead < len(w.queue) {
			w.fetch(w.queue[i+lookahead].Addr)
		}
		w.visit(i)
		if i == len(w.queue)-1 {
			w.flush()
		}
	}
	w.screen.finish()
}

// ownUnits leaves out installed libraries. They are free with Obj.magic, are not
// what is being debugged, and have more type files than the heap has blocks.
func (c *checker) ownUnits() []code.Unit {
	units, _ := c.Runtime.Units() // if they are lost, so are the globals, which is reported
	return slices.DeleteFunc(slices.Clone(units), func(u code.Unit) bool { return !c.Scope.Own(u) })
}

// unitShape returns the names and types of a unit's slots, or nil.
func (c *checker) unitShape(u code.Unit) *types.Shape {
	b, err := c.reader.Block(u.Block)
	if err != nil {
		return nil
	}
	shape, _ := c.Scope.UnitType(u).Shape(int(b.Tag()), b.Wosize(), 0)
	return shape
}

func (w *typedWalk) visit(n int) {
	b := w.queue[n]
	fields, _ := w.proc.Bytes(b.Addr, b.Wosize()*wordSize)
	for i := range len(fields) / wordSize {
		t, word := b.shape.Type(i), wordAt(fields, i)
		switch {
		case t == nil, word == repr.Unit && b.typ == nil: // a global that is not yet set
		case word.IsInt():
			if !t.AdmitsInt(word.Int()) {
				// Obj.magic makes such dummies, for a record's unset fields and an array's spare room.
				dummy := word == repr.Unit || b.shape.Elem != nil
				w.mismatch(n, i, dummy, func() string { return fmt.Sprintf("the integer %d", word.Int()) })
			}
		default:
			w.fetch(word.Addr())
			w.batch = append(w.batch, typedField{n, i, t, word.Addr()})
			if len(w.batch) == lookahead {
				w.flush()
			}
		}
	}
}

// fetch starts loading the block at a, and what the indexes say of it.
func (w *typedWalk) fetch(a core.Addr) {
	w.starts.fetch(a)
	w.seen.fetch(a)
	first, _ := w.proc.Bytes(a, wordSize)
	prefetch.Block(unsafe.Pointer(unsafe.SliceData(first)))
}

func (w *typedWalk) flush() {
	for _, f := range w.batch {
		switch {
		case w.starts.has(f.a): // others are constants, or are reported already
			w.enter(f.n, f.i, f.t, f.a)
		case w.naked > 0:
			w.checkNaked(f.n, f.i, f.t, f.a)
		}
	}
	w.batch = w.batch[:0]
}

// enter compares the block at a, which field i of queue[n] points to, with t.
func (w *typedWalk) enter(n, i int, t *types.Type, a core.Addr) {
	b, err := w.reader.Block(a)
	if err != nil {
		return
	}
	first, _ := w.proc.Word(a)
	shape, ok := t.Shape(int(b.Tag()), b.Wosize(), first)
	switch {
	case !ok && w.isPlaceholder(b):
	case !ok || isBoxedFloatArray(b, shape) && !w.Runtime.BoxesFloatArrays():
		// A record can stand in for one that has only its first fields, as in Lwt_sequence.
		l := t.Layout()
		longer := b.Tag() == 0 && len(l.Fields) > 0 && !l.Flat && b.Wosize() > len(l.Fields)
		w.mismatch(n, i, longer, func() string { return kindOf(w.reader, b) + ": " + w.contents(b) })
	case shape == nil || !b.Tag().Scanned() || w.seen.has(a) || len(shape.Fields) == 0 && shape.Elem == nil:
	case len(w.queue) >= maxWalked:
		w.seen.add(a)
		w.screen.add(b, t, first)
	default:
		w.seen.add(a)
		w.queue = append(w.queue, typedBlock{b, t, shape, int32(n), int32(i)})
	}
}

// checkNaked tests a pointer that OCaml 4 lets lead outside the heap. Unless its
// type is abstract, there must still be a block of that type.
func (w *typedWalk) checkNaked(n, i int, t *types.Type, a core.Addr) {
	place := w.Runtime.Locate(a)
	if place.State != gcheap.Outside || !w.mapped(a) {
		return
	}
	header, _ := w.proc.Word(a - wordSize)
	first, _ := w.proc.Word(a)
	if _, ok := t.Shape(int(repr.Header(header).Tag()), repr.Header(header).Wosize(), first); !ok {
		w.mismatch(n, i, false, func() string { return fmt.Sprintf("%v, which points %s", a, w.describeForeign(a, place)) })
	}
}

// isPlaceholder reports whether b is a stand-in for a recursive definition, which is
// all units until it is overwritten, tag included.
func (w *typedWalk) isPlaceholder(b repr.Block) bool {
	first, _ := w.reader.Field(b, 0)
	last, _ := w.reader.Field(b, b.Wosize()-1)
	return w.activity.busy && first == repr.Unit && last == repr.Unit
}

// mismatch reports field i of queue[n]. It is an error if a stub can have done
// it, and one step less grave if it is an idiom of Obj.magic.
func (w *typedWalk) mismatch(n, i int, idiom bool, found func() string) {
	b := w.queue[n]
	stub, blamed := w.stubs().blame(b.typ, b.shape.Type(i))
	if idiom && !blamed || w.activity.unfinished(w.Runtime.Locate(b.Addr).Region, gcheap.Block{Addr: b.Addr, End: b.End()}) {
		return
	}
	severity, origin := verify.Warning, b.shape.Name
	if blamed && !idiom {
		severity = verify.Error
	}
	if b.shape.Elem == nil && !blamed {
		origin += b.shape.Step(i)
	}
	w.groups.Add(severity, verify.TypeMismatch, cmp.Or(stub.Primitive, origin), b.FieldAddr(i), func(out *verify.Finding) {
		out.Path = w.pathTo(n, i)
		out.Message = fmt.Sprintf("%s has the type %v, but is %s", out.Path, b.shape.Type(i), found())
		if !blamed {
			out.Cause = "Obj.magic, Marshal or a C stub that is polymorphic or in a library gave a value the wrong type."
			out.Fix = "If the cast is meant, nothing. Otherwise check the type at which the value is read or returned."
			return
		}
		out.Evidence = []string{fmt.Sprintf("such values pass through the stub %s, declared as %s : %v", stub.Primitive, stub.Name, stub.Type)}
		out.Cause = "A C stub built or stored a value that is not of the type in its external declaration, or kept one unregistered until another block took its place."
		out.Fix = "Compare the stub's tags, sizes and order of fields with the type. Floats in an array, or in a record of floats alone, are unboxed."
	})
}

// pathTo returns the path of field i of queue[n], without the middle of a long one.
func (w *typedWalk) pathTo(n, i int) string {
	const kept = 6
	if b := w.queue[n]; b.parent == unknownParent {
		return cmp.Or(w.path(b.Addr), b.Addr.String()) + b.shape.Step(i)
	}
	var steps []string
	for ; n >= 0; n, i = int(w.queue[n].parent), int(w.queue[n].field) {
		steps = append(steps, w.queue[n].shape.Step(i))
	}
	slices.Reverse(steps)
	if len(steps) > 3*kept {
		steps = slices.Replace(steps, kept, len(steps)-kept, heap.Elided)
	}
	return repr.UnitName(w.units[^n].Name) + strings.Join(steps, "")
}
