package cstruct

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Numbers that debug/dwarf does not name.
const (
	attrGNUVector   = 0x2107
	opPlusUconst    = 0x23
	encBoolean      = 2
	encComplex      = 3
	encFloat        = 4
	encSigned       = 5
	encSignedChar   = 6
	encUnsigned     = 7
	encUnsignedChar = 8
	encUTF          = 16
)

// errNoSize is the error for void and for function types.
var errNoSize = errors.New("void and functions have no size")

// convert lays out the type at an offset.
func (d *debugInfo) convert(offset dwarf.Offset) (*Type, error) {
	return once(d.file, d.done, offset, func() (*Type, error) { return d.compute(offset) })
}

// typeOf converts the type that e refers to.
func (d *debugInfo) typeOf(e *dwarf.Entry) (*Type, error) {
	switch ref := e.Val(dwarf.AttrType).(type) {
	case nil:
		return nil, errNoSize
	case dwarf.Offset:
		return d.convert(ref)
	}
	return nil, errors.New("types in type units or in a supplementary file are not supported")
}

func (d *debugInfo) compute(offset dwarf.Offset) (*Type, error) {
	e, children, err := d.entry(offset)
	if err != nil {
		return nil, err
	}
	name, _ := e.Val(dwarf.AttrName).(string)
	if keyword(e.Tag) != "" && e.Val(dwarf.AttrDeclaration) != nil {
		return d.lookup(keyword(e.Tag) + " " + name)
	}
	switch e.Tag {
	case dwarf.TagBaseType:
		return d.base(e, name)
	case dwarf.TagPointerType, dwarf.TagReferenceType, dwarf.TagRvalueReferenceType:
		return d.abi.pointer(d.spell(e, 0).pointer(), &d.file.mu, func() (*Type, error) { return d.typeOf(e) }), nil
	case dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType:
		return d.record(e, name, children)
	case dwarf.TagEnumerationType:
		return d.enum(e, name, children), nil
	case dwarf.TagArrayType:
		return d.array(e, children)
	case dwarf.TagTypedef, dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType, dwarf.TagAtomicType:
		return d.derived(e, name)
	case dwarf.TagUnspecifiedType, dwarf.TagPtrToMemberType: // C++'s nullptr_t and T C::*
		t := d.abi.scalar(Opaque, d.abi.rules().word)
		if strings.HasPrefix(d.spell(e, 0).suffix, "(") {
			t.Size *= 2 // a method comes with an offset for "this"
		}
		return t.spelt(spelling{base: cmp.Or(name, "member pointer")}), nil
	case dwarf.TagSubroutineType:
		return nil, errNoSize
	default:
		return nil, fmt.Errorf("DWARF's %v is not supported", e.Tag)
	}
}

func (d *debugInfo) base(e *dwarf.Entry, name string) (*Type, error) {
	size := d.size(e, dwarf.AttrByteSize)
	t := d.abi.scalar(Opaque, size)
	switch encoding, _ := number(e, dwarf.AttrEncoding); {
	case size == 0:
		return nil, errNoSize
	case encoding == encComplex && size <= 32:
		t, _ = d.abi.scalar(Opaque, size/2).Array(2) // it is small, and as aligned as it is long
		if known := d.abi.cType("_Complex " + map[int64]string{8: "float", 16: "double"}[size]); known != nil {
			t = known
		}
	case size > 16:
		t.Align = d.abi.rules().widestAlign
	case encoding == encBoolean:
		t.Kind = Bool
	case encoding == encSigned, encoding == encSignedChar:
		t.Kind = Int
	case encoding == encUnsigned, encoding == encUnsignedChar, encoding == encUTF:
		t.Kind = Uint
	case encoding == encFloat && slices.Contains([]int64{2, 4, 8, 12, 16}, size):
		t.Kind = Float
	}
	if known := d.abi.cType(name); known != nil && known.Size == size {
		t.format = known.format
	}
	return t.spelt(spelling{base: name}), nil
}

// derived converts a typedef or a qualified type.
func (d *debugInfo) derived(e *dwarf.Entry, name string) (*Type, error) {
	t, err := d.typeOf(e)
	switch {
	case err != nil:
		return nil, err
	case e.Tag == dwarf.TagTypedef:
		t = t.named(name)
		t.Align = cmp.Or(alignAs(e), t.Align)
		return t, nil
	case e.Tag == dwarf.TagAtomicType && t.atomic().Size == t.Size: // compilers differ on the others
		return t.atomic(), nil
	case t.Kind == Array: // its element says the same
		return t, nil
	}
	return t.spelt(t.spelling.qualified(qualifier(e.Tag))), nil
}

func qualifier(tag dwarf.Tag) string {
	return map[dwarf.Tag]string{
		dwarf.TagConstType: "const", dwarf.TagVolatileType: "volatile",
		dwarf.TagRestrictType: "restrict", dwarf.TagAtomicType: "_Atomic",
	}[tag]
}

func (d *debugInfo) enum(e *dwarf.Entry, tag string, children []*dwarf.Entry) *Type {
	t := d.abi.scalar(Uint, min(max(d.size(e, dwarf.AttrByteSize), 1), 16))
	for _, child := range children {
		name, _ := child.Val(dwarf.AttrName).(string)
		n, _ := number(child, dwarf.AttrConstValue)
		t.enumerators = append(t.enumerators, enumerator{name, n})
		if n < 0 {
			t.Kind = Int
		}
	}
	t = t.spelt(spelling{base: "enum " + cmp.Or(tag, "{...}")})
	t.Align = cmp.Or(alignAs(e), t.Align)
	if tag == "" && len(children) > 0 {
		t.spelling.inline = t
	}
	return t
}

// length returns the number of elements in a subrange, or -1.
func length(subrange *dwarf.Entry) int64 {
	if n, ok := number(subrange, dwarf.AttrCount); ok {
		return max(n, -1)
	}
	if last, ok := number(subrange, dwarf.AttrUpperBound); ok {
		return max(last+1, -1)
	}
	return -1
}

func (d *debugInfo) array(e *dwarf.Entry, subranges []*dwarf.Entry) (*Type, error) {
	t, err := d.typeOf(e)
	for _, subrange := range slices.Backward(subranges) {
		switch {
		case err != nil:
		case e.Val(attrGNUVector) != nil:
			t, err = t.vector(length(subrange))
		default:
			t, err = t.Array(length(subrange))
		}
	}
	return t, err
}

// spell says how the type that e refers to is written, without laying it out.
func (d *debugInfo) spell(e *dwarf.Entry, depth int) spelling {
	ref, ok := e.Val(dwarf.AttrType).(dwarf.Offset)
	if !ok || depth > 16 {
		return spelling{base: "void"}
	}
	e, children, err := d.entry(ref)
	if err != nil {
		return spelling{base: "void"}
	}
	name, _ := e.Val(dwarf.AttrName).(string)
	switch {
	case keyword(e.Tag) != "":
		return spelling{base: keyword(e.Tag) + " " + cmp.Or(name, "{...}")}
	case name != "":
		return spelling{base: name}
	case qualifier(e.Tag) != "":
		return d.spell(e, depth+1).qualified(qualifier(e.Tag))
	case e.Tag == dwarf.TagArrayType:
		s := d.spell(e, depth+1)
		for _, subrange := range slices.Backward(children) {
			s = s.array(length(subrange))
		}
		return s
	case e.Tag == dwarf.TagSubroutineType:
		return d.spell(e, depth+1).function(d.parameters(children, depth))
	}
	return d.spell(e, depth+1).pointer()
}

func (d *debugInfo) parameters(children []*dwarf.Entry, depth int) string {
	params := make([]string, len(children))
	for i, child := range children {
		// Parameters branch, so they may not go as deep as a chain may.
		params[i] = "..."
		if child.Tag == dwarf.TagFormalParameter {
			params[i] = d.spell(child, depth+6).declare("")
		}
	}
	return cmp.Or(strings.Join(params, ", "), "void")
}

func (d *debugInfo) record(e *dwarf.Entry, tag string, children []*dwarf.Entry) (*Type, error) {
	var fields []Field
	size := d.size(e, dwarf.AttrByteSize)
	for _, child := range children {
		if child.Tag == dwarf.TagVariantPart {
			return nil, errors.New("variant records are not supported")
		}
		if child.Tag != dwarf.TagMember && child.Tag != dwarf.TagInheritance || child.Val(dwarf.AttrDeclaration) != nil {
			continue
		}
		f, err := d.field(child)
		if err != nil {
			return nil, err
		}
		if f.BitOffset < 0 || f.Bits < 0 || f.BitOffset+f.width() > 8*size || f.BitField && (!f.Type.isInteger() || f.Bits > 8*f.Type.Size) {
			return nil, fmt.Errorf("member %s does not fit its struct", f.Name)
		}
		fields = append(fields, f)
	}
	t := inferRecord(record{abi: d.abi, keyword: keyword(e.Tag), tag: tag, alignAs: alignAs(e)}, fields, size)
	if t.depth > maxDepth {
		return nil, errTooDeep
	}
	if tag == "" {
		t.spelling.inline = t
	}
	return t, nil
}

func (d *debugInfo) field(e *dwarf.Entry) (f Field, err error) {
	f.Name, _ = e.Val(dwarf.AttrName).(string)
	f.Type, err = d.typeOf(e)
	if err != nil {
		return f, err
	}
	f.AlignAs, f.Offset = alignAs(e), d.size(e, dwarf.AttrDataMemberLoc)
	if expr, ok := e.Val(dwarf.AttrDataMemberLoc).([]byte); ok {
		if len(expr) < 2 || expr[0] != opPlusUconst {
			return f, errors.New("virtual base classes are not supported")
		}
		offset, _ := binary.Uvarint(expr[1:])
		f.Offset = int64(min(offset, uint64(d.abi.maxSize())))
	}
	f.Bits, f.BitField = number(e, dwarf.AttrBitSize)
	f.BitOffset = 8*f.Offset + d.size(e, dwarf.AttrDataBitOffset)
	if fromTop, ok := number(e, dwarf.AttrBitOffset); ok { // before DWARF 4, from the unit's highest bit
		f.BitOffset += 8*cmp.Or(d.size(e, dwarf.AttrByteSize), f.Type.Size) - int64(int32(fromTop)) - f.Bits
	}
	f.Offset = f.BitOffset / 8
	return f, nil
}

// inferRecord finds the packing under which the members fall where the
// compiler put them. Without one, the offsets stand but cannot be reordered.
func inferRecord(r record, fields []Field, size int64) *Type {
	members := make([]Member, len(fields))
	for _, pack := range []int64{0, 1, 2, 4, 8} {
		for i, f := range fields {
			members[i] = f.Member
			members[i].Packed = pack == 1
		}
		guess := r
		if pack > 1 {
			guess.pack = pack
		}
		if t, err := guess.layOut(members); err == nil && sameLayout(t, &Type{Size: size, Fields: fields}) {
			return t
		}
	}
	r.unordered = "its debugging information does not say why its members lie where they do"
	t := r.empty()
	for _, f := range fields {
		f.Align = max(f.Type.Align, f.AlignAs)
		if size%f.Align != 0 || !f.BitField && f.Offset%f.Align != 0 {
			f.Align = 1
		}
		t.add(f)
	}
	t.Size = size
	return t
}
