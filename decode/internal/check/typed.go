package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/internal/repr"
	"github.com/camlscope/camlscope/decode/internal/rt"
	"github.com/camlscope/camlscope/decode/types"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/decode/verify"
)

// maxTyped bounds the blocks that are compared with their types. Types come
// down from the globals, so this check cannot go in address order as the others
// do, and costs far more for each block. The nearest blocks go first.
const maxTyped = 1 << 20

// A typedBlock is a block that matches its type, and how it was reached.
type typedBlock struct {
	repr.Block
	shape  *types.Shape
	parent int32 // index in the queue; for a unit's block, ^ its index in units
	field  int32
}

// A typedWalk is a breadth-first search from the globals whose types are known.
type typedWalk struct {
	*checker
	units []rt.Unit
	queue []typedBlock
	seen  *index
	cut   bool
}

func (c *checker) checkTypes() {
	if c.moment.minorGC {
		c.skipf("types, because young blocks were being moved")
		return
	}
	w := typedWalk{checker: c, seen: newIndex(c.regions)}
	w.units, _ = c.Runtime.Units() // if they are lost, so are the globals, which is reported
	for i, u := range w.units {
		// The standard library is free with Obj.magic, and not what is being debugged.
		if strings.HasPrefix(u.Name, "Stdlib") || strings.HasPrefix(u.Name, "Camlinternal") {
			continue
		}
		if shape := c.unitShape(u); shape != nil {
			b, _ := c.reader.Block(u.Block)
			w.queue = append(w.queue, typedBlock{Block: b, shape: shape, parent: ^int32(i)})
		}
	}
	if len(w.queue) == 0 {
		c.skipf("types, for want of the program's .cmi or .cmt files (see --types)")
	}
	for i := 0; i < len(w.queue) && c.ctx.Err() == nil; i++ {
		w.visit(i)
	}
	if w.cut {
		c.skipf("the types of all but the %s blocks nearest to the globals", value.Count(maxTyped))
	}
}

// unitShape returns the names and types of a unit's slots, or nil.
func (c *checker) unitShape(u rt.Unit) *types.Shape {
	b, err := c.reader.Block(u.Block)
	if err != nil {
		return nil
	}
	shape, _ := c.UnitType(u).Shape(int(b.Tag()), b.Wosize(), 0)
	return shape
}

func (w *typedWalk) visit(n int) {
	b := w.queue[n]
	fields, _ := w.proc.Bytes(b.Addr, b.Wosize()*wordSize)
	for i := range len(fields) / wordSize {
		t, word := b.shape.Type(i), wordAt(fields, i)
		switch {
		case t == nil:
		case word.IsInt():
			// Unit is in slots not yet filled, and is the usual dummy of Obj.magic.
			if word != repr.Unit && !t.AdmitsInt(word.Int()) {
				w.mismatch(n, i, fmt.Sprintf("the integer %d", word.Int()))
			}
		case w.starts.has(word.Addr()): // others are constants, or are reported already
			w.enter(n, i, t, word.Addr())
		}
	}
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
	case !ok && !w.unsteady(b):
		w.mismatch(n, i, w.kindOf(b)+": "+w.contents(b))
	case shape == nil || !b.Tag().Scanned() || w.seen.has(a) || len(shape.Fields) == 0 && shape.Elem == nil:
	case len(w.queue) >= maxTyped:
		w.cut = true
	default:
		w.seen.add(a)
		w.queue = append(w.queue, typedBlock{b, shape, int32(n), int32(i)})
	}
}

// unsteady reports whether b is a stand-in for a recursive definition, which is
// all units until it is overwritten, tag included.
func (w *typedWalk) unsteady(b repr.Block) bool {
	first, _ := w.reader.Field(b, 0)
	last, _ := w.reader.Field(b, b.Wosize()-1)
	return w.moment.busy && first == repr.Unit && last == repr.Unit
}

func (w *typedWalk) mismatch(n, i int, found string) {
	b := w.queue[n]
	if w.moment.unfinished(w.Runtime.Locate(b.Addr).Region, rt.Block{Addr: b.Addr, End: b.End()}) {
		return
	}
	severity, origin := verify.Error, b.shape.Name+b.shape.Step(i)
	cause := "A C stub built or returned a value that is not of the type in its external declaration."
	if len(b.shape.Fields) == 0 {
		severity, origin = verify.Warning, b.shape.Name
		cause += " In an array it may instead be the dummy that a container fills unused slots with."
	}
	w.groups.Add(severity, verify.TypeMismatch, origin, b.FieldAddr(i), func(out *verify.Finding) {
		out.Path = w.pathTo(n, i)
		out.Message = fmt.Sprintf("%s has the type %v, but is %s", out.Path, b.shape.Type(i), found)
		out.Cause = cause
		out.Fix = "Compare the stub's tags, sizes and order of fields with the type. Obj.magic and Marshal can do the same harm."
	})
}

// pathTo returns the path of field i of queue[n], without the middle of a long one.
func (w *typedWalk) pathTo(n, i int) string {
	const kept = 6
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
