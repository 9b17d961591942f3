package check

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typing"
	"github.com/camlscope/camlscope/decode/verify"
)

// A typeCheck compares blocks with their reconstructed types. Reconstruction picks out
// the blocks in doubt, and this has the last word on each of their fields.
type typeCheck struct {
	*checker
	units  []code.Unit
	doubts []typing.Doubt
	err    error
	stubs  func() stubTypes
	naked  int64 // pointers that the sweep met
}

// A typedBlock is a block that matches its type.
type typedBlock struct {
	repr.Block
	typ   *types.Type // nil for a unit's block
	shape *types.Shape
	unit  string // if it is a unit's block
}

// prepareTypes marks the heap, if there are types to check.
func (c *checker) prepareTypes() *typeCheck {
	t := &typeCheck{checker: c, stubs: sync.OnceValue(c.readStubTypes)}
	if !c.activity.minorGC {
		// Installed libraries are free with Obj.magic, are not what is being debugged,
		// and have more type files than the heap has blocks.
		t.units = c.Scope.OwnUnits()
	}
	if len(t.units) > 0 {
		_, t.err = c.reachable()
	}
	return t
}

// reconstruct may run beside the sweep, which reads no types.
func (t *typeCheck) reconstruct() {
	if len(t.units) > 0 && t.err == nil {
		t.doubts, t.err = t.Doubts(t.ctx, t.units)
	}
}

func (t *typeCheck) finish(naked int64) {
	t.naked = naked
	usable := false
	for _, u := range t.units {
		if shape := t.unitShape(u); shape != nil {
			b, _ := t.reader.Block(u.Block) // its shape came from it
			t.checkFields(typedBlock{Block: b, shape: shape, unit: u.Name})
			usable = true
		}
	}
	for _, d := range t.doubts {
		b, _ := t.reader.Block(d.Addr) // it has been marked
		if shape, _ := d.Type.ShapeOf(t.reader, b); shape != nil && t.ctx.Err() == nil {
			t.checkFields(typedBlock{Block: b, typ: d.Type, shape: shape})
		}
	}
	switch {
	case t.activity.minorGC:
		t.skipf("types, because young blocks were being moved")
	case len(t.units) == 0:
		t.skipf("types, for want of the program's .cmi or .cmt files (see --types)")
	case t.err != nil:
		t.skipf("types below the globals: %v", t.err)
	case !usable:
		t.skipf("the types of globals, because no unit with a usable type file has them in place")
	}
}

// unitShape returns the names and types of a unit's slots, or nil.
func (c *checker) unitShape(u code.Unit) *types.Shape {
	b, err := c.reader.Block(u.Block)
	if err != nil {
		return nil
	}
	shape, _ := c.Scope.UnitType(u).ShapeOf(c.reader, b)
	return shape
}

func (t *typeCheck) checkFields(b typedBlock) {
	fields, _ := t.proc.Bytes(b.Addr, b.Wosize()*wordSize)
	for i := range len(fields) / wordSize {
		typ, word := b.shape.Type(i), wordAt(fields, i)
		switch {
		case typ == nil, word == repr.Unit && b.typ == nil: // a global that is not yet set
		case word.IsInt():
			if !typ.AdmitsInt(word.Int()) {
				// Obj.magic makes such dummies, for a record's unset fields and an array's spare room.
				dummy := word == repr.Unit || b.shape.Elem != nil
				t.mismatch(b, i, dummy, func() string { return fmt.Sprintf("the integer %d", word.Int()) })
			}
		case t.starts.has(word.Addr()): // others are constants, or are reported already
			t.checkPointer(b, i, word.Addr())
		case t.naked > 0:
			t.checkNaked(b, i, word.Addr())
		}
	}
}

// checkPointer compares the block at a with the type of the holder's field i, which points to it.
func (t *typeCheck) checkPointer(holder typedBlock, i int, a core.Addr) {
	b, err := t.reader.Block(a)
	if err != nil {
		return
	}
	typ := holder.shape.Type(i)
	shape, ok := typ.ShapeOf(t.reader, b)
	switch {
	case !ok && t.isPlaceholder(b):
	case !ok || shape.BoxesFloats(b.Tag()) && b.Wosize() > 0 && !t.Runtime.BoxesFloatArrays():
		// A record can stand in for one that has only its first fields, as in Lwt_sequence.
		l := typ.Layout()
		longer := b.Tag() == 0 && l.Form == types.Record && !l.Flat && b.Wosize() > len(l.Fields)
		t.mismatch(holder, i, longer, func() string { return kindOf(t.reader, b) + ": " + t.contents(b) })
	}
}

// checkNaked tests a pointer that OCaml 4 lets lead outside the heap. Unless its
// type is abstract, there must still be a block of that type.
func (t *typeCheck) checkNaked(holder typedBlock, i int, a core.Addr) {
	place := t.Runtime.Locate(a)
	if place.State != gcheap.Outside || !t.mapped(a) {
		return
	}
	b := repr.Block{Addr: a, Header: repr.Header(t.word(a - wordSize))}
	if _, ok := holder.shape.Type(i).ShapeOf(t.reader, b); !ok {
		t.mismatch(holder, i, false, func() string { return fmt.Sprintf("%v, which points %s", a, t.describeForeign(a, place)) })
	}
}

// isPlaceholder reports whether b is a stand-in for a recursive definition, which is
// all units until it is overwritten, tag included.
func (t *typeCheck) isPlaceholder(b repr.Block) bool {
	first, _ := t.reader.Field(b, 0)
	last, _ := t.reader.Field(b, b.Wosize()-1)
	return t.activity.busy && first == repr.Unit && last == repr.Unit
}

// mismatch reports field i of a block. It is an error if a stub can have done
// it, and one step less grave if it is an idiom of Obj.magic.
func (t *typeCheck) mismatch(b typedBlock, i int, idiom bool, found func() string) {
	stub, blamed := t.stubs().blame(b.typ, b.shape.Type(i))
	if idiom && !blamed || t.activity.unfinished(t.Runtime.Locate(b.Addr).Region, gcheap.Block{Addr: b.Addr, End: b.End()}) {
		return
	}
	severity, origin := verify.Warning, b.shape.Name
	if blamed && !idiom {
		severity = verify.Error
	}
	if b.shape.Elem == nil && !blamed {
		origin += b.shape.Step(i)
	}
	t.groups.Add(severity, verify.TypeMismatch, cmp.Or(stub.Primitive, origin), b.FieldAddr(i), func(out *verify.Finding) {
		out.Path = t.pathTo(b, i)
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

func (t *typeCheck) pathTo(b typedBlock, i int) string {
	if b.unit != "" {
		return repr.UnitName(b.unit) + b.shape.Step(i)
	}
	return cmp.Or(t.path(b.Addr), b.Addr.String()) + b.shape.Step(i)
}
