// Package repr reads OCaml's representation of values: words, headers, strings,
// closures and custom blocks. It knows nothing of heaps or roots, and trusts
// nothing that it reads.
package repr

import "github.com/camlscope/camlscope/core"

// WordSize is the size of a word, in bytes.
const WordSize = 8

// A Word is a value: an integer if odd, or else the address of a block's first field.
type Word uint64

// Unit is the integer 0, which is also (), [], None and false.
const Unit Word = 1

// IsInt reports whether w is an integer.
func (w Word) IsInt() bool { return w&1 == 1 }

// Int returns the integer that w stands for.
func (w Word) Int() int64 { return int64(w) >> 1 }

// Addr returns the address that w points to.
func (w Word) Addr() core.Addr { return core.Addr(w) }

// A Header is the word before a block's first field.
type Header uint64

// Tag returns the block's tag.
func (h Header) Tag() Tag { return Tag(h) }

// Colour returns the collector's two bits.
func (h Header) Colour() uint8 { return uint8(h>>8) & 3 }

// Wosize returns the block's size in words, without the header.
func (h Header) Wosize() int { return int(h >> 10) }

// Bytes returns the block's size in bytes, header included.
func (h Header) Bytes() int64 { return (int64(h>>10) + 1) * WordSize }

// A Tag says what kind of block a header starts.
type Tag uint8

// The tags that are not constructors'.
const (
	ForcingTag     Tag = 244 // a constructor's before OCaml 5
	ContTag        Tag = 245 // a constructor's before OCaml 5
	LazyTag        Tag = 246
	ClosureTag     Tag = 247
	ObjectTag      Tag = 248
	InfixTag       Tag = 249
	ForwardTag     Tag = 250
	AbstractTag    Tag = 251
	StringTag      Tag = 252
	DoubleTag      Tag = 253
	DoubleArrayTag Tag = 254
	CustomTag      Tag = 255
)

// Scanned reports whether the collector takes the fields of such a block for values.
func (t Tag) Scanned() bool { return t < AbstractTag }

// IsFunction reports whether a value with this tag is a closure, or one of the
// functions inside a closure of mutually recursive ones.
func (t Tag) IsFunction() bool { return t == ClosureTag || t == InfixTag }

// A Block is a header and where it was found.
type Block struct {
	Addr core.Addr // of the first field
	Header
}

// FieldAddr returns the address of field i.
func (b Block) FieldAddr(i int) core.Addr { return b.Addr.Add(int64(i) * WordSize) }

// End returns the address just past the block.
func (b Block) End() core.Addr { return b.FieldAddr(b.Wosize()) }
