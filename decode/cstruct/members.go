package cstruct

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/cstruct/internal/cdecl"
)

// record lays out the body of a struct, a union or a GLSL block.
func (r *resolver) record(s *cdecl.Record) (*Type, error) {
	if s.Keyword == "buffer" && r.file.options.VulkanBuffers {
		r = r.file.resolver(dialect{abi: Std430})
	}
	r, err := r.under(s.Attrs)
	if err != nil {
		return nil, err
	}
	rec := &record{abi: r.abi, keyword: s.Keyword, tag: s.Tag, pack: int64(s.Pack), flowing: r.file.options.ForRecords}
	rec.alignAs, err = r.alignment(s.Attrs)
	if err != nil {
		return nil, err
	}
	members := make([]Member, len(s.Members))
	for i, m := range s.Members {
		members[i], err = r.member(s, i)
		if err != nil {
			return nil, at(m.Pos, err)
		}
		if members[i].pinned {
			rec.unordered = "its members have explicit offsets"
		}
	}
	t, err := rec.layOut(members)
	if bad, ok := errors.AsType[memberError](err); ok {
		return nil, at(s.Members[bad.index].Pos, err)
	}
	return t, err
}

// under returns the resolver for what GLSL's layout qualifiers ask for. It
// refuses attributes whose effect on a layout is not known here.
func (r *resolver) under(attrs cdecl.Attrs) (*resolver, error) {
	if a := attrs.Last("ms_struct", "scalar_storage_order", "randomize_layout", "no_unique_address"); a != nil {
		return nil, at(a.Pos, fmt.Errorf("the attribute %s is not supported", a.Name))
	}
	if r.abi.language() != cdecl.GLSL {
		return r, nil
	}
	d := r.dialect
	if attrs.Last("push_constant") != nil {
		d.abi = Std430
	}
	if a := attrs.Last("std140", "std430", "scalar", "shared", "packed"); a != nil {
		d.abi = ABI(a.Name)
		if d.abi.check() != nil {
			return nil, at(a.Pos, fmt.Errorf("layout(%s) is not supported: only std140 and std430 are", a.Name))
		}
	}
	if a := attrs.Last("row_major", "column_major"); a != nil {
		d.rowMajor = a.Name == "row_major"
	}
	return r.file.resolver(d), nil
}

// member resolves the declaration of member i of s.
func (r *resolver) member(s *cdecl.Record, i int) (Member, error) {
	syntax := s.Members[i]
	m := Member{Name: syntax.Name, BitField: syntax.Width != nil}
	r, err := r.under(syntax.Attrs)
	if err != nil {
		return m, err
	}
	syntax.Type, m.count = counted(syntax, s.Members[:i])
	m.Type, err = r.resolve(syntax.Type, syntax.Pos)
	if err != nil {
		return m, err
	}
	m.Type, err = r.retype(m.Type, syntax.Attrs)
	if err != nil {
		return m, err
	}
	if m.BitField {
		m.Bits, err = r.count(syntax.Width, syntax.Pos)
		if err != nil {
			return m, err
		}
	}
	if r.abi.language() == cdecl.GLSL {
		return r.qualify(m, slices.Concat(s.Attrs, syntax.Attrs))
	}
	m.Packed = s.Attrs.Last("packed") != nil || syntax.Attrs.Last("packed") != nil
	m.AlignAs, err = r.alignment(syntax.Attrs)
	return m, err
}

// counted recognises an array whose length is one of the members before it:
// "char text[len]" or "char text[] __attribute__((counted_by(len)))". It
// returns the type, made flexible, and the name of that member.
func counted(m cdecl.Member, before []cdecl.Member) (cdecl.Type, string) {
	array, ok := m.Type.(*cdecl.Array)
	if !ok {
		return m.Type, ""
	}
	length := array.Len
	if a := m.Attrs.Last("counted_by"); a != nil && length == nil {
		length = a.Arg
	}
	name, ok := length.(*cdecl.Name)
	if !ok || name.Enum != nil || name.Value != nil ||
		!slices.ContainsFunc(before, func(b cdecl.Member) bool { return b.Name == name.Name }) {
		return m.Type, ""
	}
	return &cdecl.Array{Elem: array.Elem, Pos: array.Pos}, name.Name
}

// qualify applies GLSL's layout(offset = n, align = n) to a member.
func (r *resolver) qualify(m Member, attrs cdecl.Attrs) (_ Member, err error) {
	m.rowMajor = r.rowMajor
	if a := attrs.Last("align"); a != nil {
		m.AlignAs, err = r.count(a.Arg, a.Pos)
		if err != nil {
			return m, err
		}
	}
	if a := attrs.Last("offset"); a != nil {
		m.pinned = true
		m.offset, err = r.count(a.Arg, a.Pos)
		if m.AlignAs > 0 && m.offset%m.Type.Align == 0 {
			m.offset = alignUp(m.offset, m.AlignAs)
		}
	}
	return m, err
}

// alignment returns the largest alignment that attrs ask for, or 0.
func (r *resolver) alignment(attrs cdecl.Attrs) (int64, error) {
	var largest int64
	for _, a := range attrs {
		if a.Name != "aligned" && a.Name != "align" || r.abi.language() == cdecl.GLSL {
			continue
		}
		n := r.abi.rules().widestAlign
		if a.Arg != nil {
			var err error
			n, err = r.count(a.Arg, a.Pos)
			if err != nil {
				return 0, err
			}
		}
		if err := checkAlignment(n); err != nil {
			return 0, at(a.Pos, err)
		}
		largest = max(largest, n)
	}
	return largest, nil
}

// retype applies the attributes that make one type from another.
func (r *resolver) retype(t *Type, attrs cdecl.Attrs) (*Type, error) {
	if a := attrs.Last("matrix_type", "neon_vector_type", "neon_polyvector_type", "arm_sve_vector_bits"); a != nil {
		return nil, at(a.Pos, fmt.Errorf("the attribute %s is not supported", a.Name))
	}
	if a := attrs.Last("mode"); a != nil {
		var err error
		t, err = r.mode(t, a.Arg)
		if err != nil {
			return nil, at(a.Pos, err)
		}
	}
	a := attrs.Last("vector_size", "ext_vector_type")
	if a == nil {
		return t, nil
	}
	n, err := r.count(a.Arg, a.Pos)
	if err != nil {
		return nil, err
	}
	if a.Name == "vector_size" {
		if t.Size == 0 || n%t.Size != 0 {
			return nil, at(a.Pos, fmt.Errorf("a vector of %d bytes cannot be made of %s", n, t.Name))
		}
		n /= t.Size
	}
	t, err = t.vector(n)
	return t, at(a.Pos, err)
}

// mode gives an integer the width of one of GCC's machine modes.
func (r *resolver) mode(t *Type, arg cdecl.Expr) (*Type, error) {
	var mode string
	if name, ok := arg.(*cdecl.Name); ok {
		mode = strings.Trim(name.Name, "_")
	}
	word := r.abi.rules().word
	size := map[string]int64{"QI": 1, "byte": 1, "HI": 2, "SI": 4, "DI": 8, "TI": 16, "word": word, "pointer": word}[mode]
	if size == 0 || !t.isInteger() {
		return nil, fmt.Errorf("mode(%s) is not supported", mode)
	}
	return r.abi.scalar(t.Kind, size).spelt(spelling{base: fmt.Sprintf("%s __attribute__((mode(%s)))", t.Name, mode)}), nil
}
