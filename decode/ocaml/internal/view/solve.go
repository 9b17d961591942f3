package view

import (
	"cmp"
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// reconstructed returns the type that the whole heap has for the block of r, or nil.
func (d *Decoder) reconstructed(r Ref) *types.Type {
	if d.Reconstructed == nil || r.Flat || r.Decoded != nil {
		return nil
	}
	if _, err := d.pointee(r.Word); err != nil {
		return nil
	}
	return d.Reconstructed(r.Word.Addr())
}

// Solve fills in the types of the values of one frame or closure, which share their type
// variables. What the block of one tells of a variable holds for the others too.
func (d *Decoder) Solve(refs []Ref) {
	isOpen := func(r Ref) bool { return r.Type == nil || !r.Type.IsGround() }
	if d.Reconstructed == nil || !slices.ContainsFunc(refs, isOpen) {
		return
	}
	declared, actual := &types.Type{Kind: types.KindTuple}, &types.Type{Kind: types.KindTuple}
	fields := make([]types.Field, len(refs))
	for i, r := range refs {
		fields[i].Type = r.Type
		switch {
		case r.Type == nil:
			fields[i].Type = d.reconstructed(r)
		case isOpen(r):
			declared.Args, actual.Args = append(declared.Args, r.Type), append(actual.Args, d.reconstructed(r))
		}
	}
	for i, f := range types.Instantiate(fields, declared, actual) {
		refs[i].Type = f.Type
	}
}

// Solved returns r with the type of its block, if its own type says nothing.
func (d *Decoder) Solved(r Ref) Ref {
	if d.Reconstructed == nil || !r.Type.IsAnything() {
		return r
	}
	// A block without fields reads the same by its tag, which spares an analysis.
	if b, err := d.pointee(r.Word); err == nil && (b.Tag().Scanned() || b.Tag() == repr.DoubleArrayTag) {
		r.Type = cmp.Or(d.reconstructed(r), r.Type)
	}
	return r
}

// variables returns the fields of a closure or an object of type t, by their index in the whole block.
func (d *Decoder) variables(b repr.Block, t *types.Type) []types.Field {
	fields := d.Variables(b, t)
	if d.Reconstructed == nil || !slices.ContainsFunc(fields, func(f types.Field) bool { return !f.Type.IsGround() }) {
		return fields
	}
	fields = slices.Clone(d.Variables(b, cmp.Or(d.Reconstructed(b.Addr), t)))
	whole, _ := d.Enclosing(b) // it has told the fields
	refs := make([]Ref, len(fields))
	for i, f := range fields {
		w, _ := d.Field(whole, i) // a bad word tells nothing
		refs[i] = Ref{Word: w, Type: f.Type}
	}
	d.Solve(refs)
	for i, r := range refs {
		fields[i].Type = r.Type
	}
	return fields
}
