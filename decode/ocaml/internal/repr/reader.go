package repr

import (
	"errors"
	"fmt"
	"math"

	"github.com/camlscope/camlscope/core"
)

// ErrImmediate is the error for an integer where a block is wanted.
var ErrImmediate = errors.New("an integer, not a block")

// Memory is the part of a [core.Process] that reading values needs.
type Memory interface {
	Word(a core.Addr) (uint64, error)
	Bytes(a core.Addr, n int) ([]byte, error)
	CString(a core.Addr, limit int) (string, error)
	MappingAt(a core.Addr) (core.Mapping, bool)
	SymbolAt(a core.Addr) (core.Symbol, bool)
}

// A Reader reads blocks from memory. The release decides only the details of
// closures and channels, and the meaning of tags 244 and 245.
type Reader struct {
	Memory
	Major, Minor int
	Bytecode     bool
	// MutexExcess is how much larger a pthread_mutex_t is than on amd64.
	MutexExcess int64
}

// AtLeast reports whether the release is major.minor or later.
func (r *Reader) AtLeast(major, minor int) bool {
	return r.Major > major || r.Major == major && r.Minor >= minor
}

// Block reads the header before a, and checks that it is one that a block can
// have. For an infix pointer it returns the infix header: see [Reader.Enclosing].
func (r *Reader) Block(a core.Addr) (Block, error) {
	if a%WordSize != 0 {
		return Block{}, errors.New("misaligned")
	}
	word, err := r.Word(a.Add(-WordSize))
	if err != nil {
		if _, mapped := r.MappingAt(a.Add(-WordSize)); !mapped {
			return Block{}, errors.New("unmapped")
		}
		return Block{}, err
	}
	b := Block{a, Header(word)}
	if !r.Possible(b.Header) {
		return b, fmt.Errorf("impossible header %#x: tag %d with %d words", word, b.Tag(), b.Wosize())
	}
	const page = 4096
	endsInHeadersPage := (b.End()-1)/page == (a-WordSize)/page
	if b.Tag() != InfixTag && !endsInHeadersPage && !r.Mapped(a, b.End()) {
		return b, fmt.Errorf("impossible header %#x: %d words run past the end of mapped memory", word, b.Wosize())
	}
	return b, nil
}

// Possible reports whether a block can have both the tag and the size in h.
func (r *Reader) Possible(h Header) bool {
	switch n := h.Wosize(); h.Tag() {
	case LazyTag, ForwardTag, DoubleTag:
		return n == 1
	case ObjectTag, InfixTag:
		return n >= 2
	case ClosureTag, StringTag, CustomTag:
		return n >= 1
	case ContTag, ForcingTag:
		return n >= 1 && n <= 2 || r.Major < 5
	default:
		return true
	}
}

// Mapped reports whether the process had memory all the way from start to end.
func (r *Reader) Mapped(start, end core.Addr) bool {
	for a := start; a < end; {
		m, ok := r.MappingAt(a)
		if !ok {
			return false
		}
		a = m.End
	}
	return start <= end
}

// Enclosing returns the closure that an infix pointer points into, and any other block as it is.
func (r *Reader) Enclosing(b Block) (Block, error) {
	if b.Tag() != InfixTag {
		return b, nil
	}
	outer, err := r.Block(b.FieldAddr(-b.Wosize()))
	if err != nil || outer.Tag() != ClosureTag || outer.End() <= b.Addr {
		return b, fmt.Errorf("infix header %#x is not inside a closure", uint64(b.Header))
	}
	return outer, nil
}

// Field reads field i of b.
func (r *Reader) Field(b Block, i int) (Word, error) {
	if i < 0 || i >= b.Wosize() {
		return 0, fmt.Errorf("the block at %v has %d fields, so no field %d", b.Addr, b.Wosize(), i)
	}
	w, err := r.Word(b.FieldAddr(i))
	return Word(w), err
}

// Double reads field i of a boxed float or a float array.
func (r *Reader) Double(b Block, i int) (float64, error) {
	w, err := r.Field(b, i)
	return math.Float64frombits(uint64(w)), err
}

// StringLength returns the length of a string, and checks the padding that gives it.
func (r *Reader) StringLength(b Block) (int, error) {
	last, err := r.Field(b, b.Wosize()-1)
	if err != nil {
		return 0, err
	}
	pad, err := Padding(last)
	if err != nil {
		return 0, err
	}
	return b.Wosize()*WordSize - pad, nil
}

// Padding returns how many bytes of a string's last word are not its own.
func Padding(last Word) (int, error) {
	// The last byte counts the zero bytes before it.
	pad := int(last >> 56)
	if pad >= WordSize || last<<8>>(64-8*pad) != 0 {
		return 0, fmt.Errorf("bad string padding in the last word %#016x", uint64(last))
	}
	return pad + 1, nil
}

// String returns the bytes of the string w, which must be no longer than limit.
// They are a view of the target's memory.
func (r *Reader) String(w Word, limit int) ([]byte, error) {
	if w.IsInt() {
		return nil, fmt.Errorf("the integer %d is not a string", w.Int())
	}
	b, err := r.Block(w.Addr())
	if err != nil {
		return nil, fmt.Errorf("string at %v: %w", w.Addr(), err)
	}
	if b.Tag() != StringTag {
		return nil, fmt.Errorf("the block at %v has tag %d, not a string's", b.Addr, b.Tag())
	}
	n, err := r.StringLength(b)
	if err != nil {
		return nil, err
	}
	if n > limit {
		return nil, fmt.Errorf("the string at %v is longer than %d bytes", b.Addr, limit)
	}
	return r.Bytes(b.Addr, n)
}

// ExtensionName returns the name of w if it is the constructor of an exception
// or of another extensible variant. These share their tag with objects.
func (r *Reader) ExtensionName(w Word) (string, bool) {
	const longestName = 1 << 10
	if w.IsInt() {
		return "", false
	}
	b, err := r.Block(w.Addr())
	if err != nil || b.Tag() != ObjectTag || b.Wosize() != 2 {
		return "", false
	}
	first, err := r.Field(b, 0)
	if err != nil {
		return "", false
	}
	name, err := r.String(first, longestName)
	return string(name), err == nil
}

// IsCont reports whether t is the tag of a continuation in this release.
func (r *Reader) IsCont(t Tag) bool { return t == ContTag && r.Major >= 5 }

// Ordinary reports whether t is a constructor's tag in this release.
func (r *Reader) Ordinary(t Tag) bool { return t < ForcingTag || t < LazyTag && r.Major < 5 }

// TagName returns the runtime's name for t, or "" for a constructor's tag.
func (r *Reader) TagName(t Tag) string {
	if r.Ordinary(t) {
		return ""
	}
	names := [...]string{"Forcing", "Cont", "Lazy", "Closure", "Object", "Infix", "Forward",
		"Abstract", "String", "Double", "Double_array", "Custom"}
	return names[t-ForcingTag] + "_tag"
}
