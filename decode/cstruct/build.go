package cstruct

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"sync"

	"github.com/camlscope/camlscope/decode/cstruct/internal/cdecl"
)

// Limits that keep every walk of a type shallow and every sum within an int64.
const (
	maxDepth = 256
	maxAlign = 1 << 28
)

// Type returns a type that needs no declaration, given as its language writes
// it: "uint32_t", "void *", "float[16]", Metal's "half3x3", GLSL's "vec3".
func (a ABI) Type(name string) (*Type, error) {
	f, err := Parse("", nil, Options{ABI: a})
	if err != nil {
		return nil, err
	}
	return f.Lookup(name)
}

// Struct lays out a struct with the given tag, which may be empty.
func (a ABI) Struct(tag string, members ...Member) (*Type, error) {
	return (&record{abi: a, keyword: "struct", tag: tag}).layOut(members)
}

// Union lays out a union with the given tag, which may be empty.
func (a ABI) Union(tag string, members ...Member) (*Type, error) {
	return (&record{abi: a, keyword: "union", tag: tag}).layOut(members)
}

// Array returns an array of n elements of type t, or a flexible one if n is -1.
func (t *Type) Array(n int64) (*Type, error) {
	a := t.ABI
	align := max(t.Align, a.rules().aggregate)
	stride := alignUp(t.Size, align)
	switch {
	case n < -1:
		return nil, errors.New("the length of an array is negative")
	case t.flexible():
		return nil, errors.New("only the first length of an array may be left out")
	case stride != t.Size && a.language() != cdecl.GLSL:
		return nil, fmt.Errorf("%s is aligned to %d bytes but takes %d, so it cannot be an array's element", t.Name, t.Align, t.Size)
	case n > a.maxSize()/max(stride, 1):
		return nil, fmt.Errorf("an array of %d elements of %s is too large for %s", n, t.Name, a)
	case t.depth >= maxDepth:
		return nil, errTooDeep
	}
	array := Type{Kind: Array, ABI: a, Size: max(n, 0) * stride, Align: align, Elem: t, Len: n, Stride: stride}
	array.variable, array.depth = n < 0, t.depth+1
	return array.spelt(t.spelling.array(n)), nil
}

var errTooDeep = fmt.Errorf("types nest more than %d deep", maxDepth)

// pointer returns a pointer, written as s, to the type that to computes.
func (a ABI) pointer(s spelling, lock *sync.Mutex, to func() (*Type, error)) *Type {
	t := a.scalar(Pointer, a.rules().word)
	t.pointee = &pointee{lock, to}
	return t.spelt(s)
}

// vector returns a GNU vector of n elements, which is padded to a power of two.
func (t *Type) vector(n int64) (*Type, error) {
	if n < 1 || n > 1<<16 || !t.isInteger() && t.Kind != Float || t.Size&(t.Size-1) != 0 {
		return nil, fmt.Errorf("cannot make a vector of %d elements of %s", n, t.Name)
	}
	size := ceilPow2(n * t.Size)
	v := Type{Kind: Array, ABI: t.ABI, Size: size, Elem: t, Len: n, Stride: t.Size, depth: t.depth + 1}
	v.Align = min(size, cmp.Or(t.ABI.rules().vectorAlign, size))
	return v.spelt(spelling{base: fmt.Sprintf("%s __attribute__((vector_size(%d)))", t.Name, size)}), nil
}

// atomic pads and aligns t to a power of two, if an instruction can move that much at once.
func (t *Type) atomic() *Type {
	c := t.spelt(t.spelling.qualified("_Atomic"))
	if t.Size <= 2*t.ABI.rules().word {
		c.Size = ceilPow2(max(t.Size, 1))
		c.Align = c.Size
	}
	return c
}

func ceilPow2(n int64) int64 { return 1 << bits.Len64(uint64(n-1)) }

// A record is all that a struct's or a union's layout depends on, but its members.
type record struct {
	abi          ABI
	keyword, tag string
	pack         int64  // #pragma pack's cap on the alignment of members; 0 for none
	alignAs      int64  // 0 for none
	flowing      bool   // members may follow a counted array
	unordered    string // why the members cannot be reordered, if they cannot
}

func (r *record) name() string { return r.keyword + " " + cmp.Or(r.tag, "{...}") }

// A memberError is about the member at an index.
type memberError struct {
	index int
	error
}

// layOut places the members in order.
func (r *record) layOut(members []Member) (*Type, error) {
	if err := r.check(members); err != nil {
		return nil, err
	}
	t := r.empty()
	var end int64 // in bits
	for i, m := range members {
		after := end
		if t.Kind == Union {
			after = 0
		}
		f := r.place(m, after)
		if f.BitOffset < after || m.pinned && f.Offset != m.offset {
			return nil, memberError{i, fmt.Errorf("offset %d of %s is misaligned, or overlaps the member before", m.offset, m.Name)}
		}
		end = max(end, f.BitOffset+m.width())
		if end > 8*r.abi.maxSize() {
			return nil, memberError{i, fmt.Errorf("%s is too large for %s", t.Name, r.abi)}
		}
		t.add(f)
	}
	t.Size = alignUp(end, 8*t.Align) / 8
	if t.Size == 0 && r.abi == Metal {
		t.Size = t.Align // as in C++, no object is empty
	}
	return t, nil
}

// empty returns the type before any member is added.
func (r *record) empty() *Type {
	t := Type{Kind: Struct, ABI: r.abi, Align: max(1, r.alignAs, r.abi.rules().aggregate), record: r}
	if r.keyword == "union" {
		t.Kind = Union
	}
	return t.spelt(spelling{base: r.name()})
}

func (t *Type) add(f Field) {
	t.Fields = append(t.Fields, f)
	t.Align = max(t.Align, f.Align)
	t.depth = max(t.depth, f.Type.depth+1)
	t.variable = t.variable || f.Type.variable && t.Kind == Struct
}

// place puts m at the first place that suits it, from the given bit on.
func (r *record) place(m Member, bit int64) Field {
	f := Field{Member: m, Align: m.Type.Align}
	if m.BitField {
		f.BitOffset, f.Align = r.placeBits(m, bit)
	} else {
		if m.Packed {
			f.Align = 1
		}
		f.Align = r.capped(max(f.Align, m.AlignAs))
		if m.pinned {
			bit = 8 * m.offset
		}
		f.BitOffset = alignUp(bit, 8*f.Align)
	}
	f.Offset = f.BitOffset / 8
	return f
}

// placeBits places a bit-field, and returns the alignment that it gives its struct.
func (r *record) placeBits(m Member, bit int64) (offset, align int64) {
	align = max(m.Type.Align, m.AlignAs)
	switch {
	case m.Bits == 0: // no packing applies to it
		bit = alignUp(bit, 8*align)
	case !m.Packed && r.pack == 0 && bit%(8*align)+m.Bits > 8*m.Type.Size:
		bit = alignUp(bit, 8*align) // it would straddle two units of its type
	case m.AlignAs > 0 && m.AlignAs == r.capped(m.AlignAs):
		bit = alignUp(bit, 8*m.AlignAs)
	}
	switch {
	case m.Name == "" && !r.abi.rules().unnamedAlign:
		return bit, 1
	case m.Bits == 0:
		return bit, align
	case m.Packed && r.pack == 0:
		return bit, max(1, m.AlignAs)
	}
	return bit, r.capped(align)
}

func (r *record) capped(align int64) int64 { return min(align, cmp.Or(r.pack, align)) }

func (r *record) check(members []Member) error {
	if err := r.abi.check(); err != nil {
		return err
	}
	if r.keyword == "union" && r.abi.language() == cdecl.GLSL {
		return errors.New("GLSL has no unions")
	}
	seen := map[string]bool{"": false}
	for i, m := range members {
		err := r.checkMember(m, i == len(members)-1)
		if seen[m.Name] {
			err = errors.New("it is declared twice")
		}
		if err != nil {
			return memberError{i, fmt.Errorf("member %s: %w", cmp.Or(m.Name, "without a name"), err)}
		}
		seen[m.Name] = m.Name != ""
	}
	return nil
}

func (r *record) checkMember(m Member, last bool) error {
	switch {
	case m.Type == nil:
		return errors.New("it has no type")
	case m.Type.ABI != r.abi:
		return fmt.Errorf("its type is laid out for %s, not %s", m.Type.ABI, r.abi)
	case m.Type.depth >= maxDepth:
		return errTooDeep
	case m.Type.flexible() && !last && r.keyword != "union" && !r.flowing:
		return errors.New("its length is not a constant, so the members after it have no fixed offset")
	case m.BitField:
		return cmp.Or(r.checkBits(m), checkAlignment(m.AlignAs))
	case m.Bits != 0:
		return errors.New("it has Bits, but is no BitField")
	}
	return checkAlignment(m.AlignAs)
}

func (r *record) checkBits(m Member) error {
	switch {
	case r.abi.language() == cdecl.GLSL:
		return errors.New("GLSL has no bit-fields")
	case !m.Type.isInteger():
		return fmt.Errorf("a bit-field cannot be of type %s", m.Type.Name)
	case m.Bits < 0 || m.Bits > 8*m.Type.Size || m.Bits > 1 && m.Type.Kind == Bool:
		return fmt.Errorf("%s cannot hold a bit-field of %d bits", m.Type.Name, m.Bits)
	case m.Bits == 0 && m.Name != "":
		return errors.New("a bit-field of no bits cannot have a name")
	}
	return nil
}

func checkAlignment(n int64) error {
	if n < 0 || n&(n-1) != 0 || n > maxAlign {
		return fmt.Errorf("alignment %d is not a power of two up to %d", n, maxAlign)
	}
	return nil
}
