package libs

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A Reader reads the structures of libraries.
type Reader struct {
	*repr.Reader
	// Check, if set, returns the block that a pointer leads to, having checked where
	// it lies. Without it, the header must speak for itself.
	Check func(w repr.Word) (repr.Block, error)
	// EmptySlot, if set, returns the word in a slot of a weak array that holds nothing.
	EmptySlot func() (repr.Word, bool)
	// Budget is how many entries to check before believing in a collection.
	Budget int
}

// maxFields is the size of the largest record that is read here.
const maxFields = 9

// Fields are the fields of a small block, followed by zeros.
type Fields [maxFields]repr.Word

// Pointee returns the block that w points to, if it is a valid one.
func (r *Reader) Pointee(w repr.Word) (repr.Block, error) {
	switch {
	case w.IsInt():
		return repr.Block{}, repr.ErrImmediate
	case r.Check != nil:
		return r.Check(w)
	}
	return r.Block(w.Addr())
}

// fields returns those of b, if it has the given tag and size.
func (r *Reader) fields(b repr.Block, tag repr.Tag, size int) (f Fields, ok bool) {
	ok = r.readFields(&f, b, tag, size)
	return f, ok
}

// readFields is fields for a long walk, which cannot afford to copy them.
func (r *Reader) readFields(f *Fields, b repr.Block, tag repr.Tag, size int) bool {
	if b.Tag() != tag || b.Wosize() != size {
		return false
	}
	words, err := r.Bytes(b.Addr, size*repr.WordSize)
	if err != nil {
		return false
	}
	for i := range size {
		f[i] = repr.Word(binary.LittleEndian.Uint64(words[i*repr.WordSize:]))
	}
	return true
}

// Constructor returns the fields of the block at w, if it has the given tag and size.
func (r *Reader) Constructor(w repr.Word, tag repr.Tag, size int) (Fields, bool) {
	b, err := r.Pointee(w)
	if err != nil {
		return Fields{}, false
	}
	return r.fields(b, tag, size)
}

// Record is Constructor for tag 0.
func (r *Reader) Record(w repr.Word, size int) (Fields, bool) { return r.Constructor(w, 0, size) }

// Boxed returns the only field of the block at w, as in a ref, an atomic or Some.
func (r *Reader) Boxed(w repr.Word) (repr.Word, bool) {
	f, ok := r.Record(w, 1)
	return f[0], ok
}

// node reads the record at w into f, or returns why it cannot.
func (r *Reader) node(f *Fields, w repr.Word, size int) error {
	b, err := r.Pointee(w)
	if err == nil && !r.readFields(f, b, 0, size) {
		return fmt.Errorf("a block with tag %d and %d fields, where tag 0 and %d fields belong", b.Tag(), b.Wosize(), size)
	}
	return err
}

// tagged returns the block at w, if it has the given tag.
func (r *Reader) tagged(w repr.Word, tag repr.Tag) (repr.Block, bool) {
	b, err := r.Pointee(w)
	return b, err == nil && b.Tag() == tag
}

// IsFunction reports whether w is a closure.
func (r *Reader) IsFunction(w repr.Word) bool {
	b, err := r.Pointee(w)
	return err == nil && b.Tag().IsFunction()
}

// areFunctions reports whether w is a record of n closures.
func (r *Reader) areFunctions(w repr.Word, n int) bool {
	f, ok := r.Record(w, n)
	for _, field := range f[:n] {
		ok = ok && r.IsFunction(field)
	}
	return ok
}

// CustomBlock returns the custom block at w, if it has the given identifier.
func (r *Reader) CustomBlock(w repr.Word, id string) (repr.Block, bool) {
	b, ok := r.tagged(w, repr.CustomTag)
	if !ok {
		return b, false
	}
	c, err := r.Custom(b)
	return b, err == nil && c.ID == id
}

// prefix returns the contents of a growable array: the first length fields of the array at w.
func (r *Reader) prefix(w, length repr.Word) (Contents, bool) {
	array, err := r.Pointee(w)
	if err != nil || array.Tag() != 0 && array.Tag() != repr.DoubleArrayTag || !natural(length) || length.Int() > int64(array.Wosize()) {
		return Contents{}, false
	}
	return indexed(int(length.Int()), func(i int) Entry { return r.element(array, i) }), true
}

func (r *Reader) element(array repr.Block, i int) Entry {
	w, err := r.Field(array, i)
	if err != nil {
		return damaged(repr.Word(array.FieldAddr(i)), err)
	}
	return Entry{Data: w, Flat: array.Tag() == repr.DoubleArrayTag}
}

func natural(w repr.Word) bool { return w.IsInt() && w.Int() >= 0 }

func isBool(w repr.Word) bool { return natural(w) && w.Int() <= 1 }

func powerOfTwo(n int64) bool { return bits.OnesCount64(uint64(n)) == 1 }
