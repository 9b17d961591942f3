package repr

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/camlscope/camlscope/core"
)

// Identifiers of the custom blocks that the runtime and well-known libraries make.
const (
	Int32ID     = "_i"
	Int64ID     = "_j"
	NativeintID = "_n"
	ChannelID   = "_chan"
	MutexID     = "_mutex"
	ZarithID    = "_z"
)

// A Custom is a block whose payload only C code understands.
type Custom struct {
	Block
	Ops       core.Addr // its struct custom_operations
	ID        string
	Finaliser core.Addr // 0 if it has none
}

// Data returns the address of the payload.
func (c Custom) Data() core.Addr { return c.FieldAddr(1) }

// Custom reads a block with the custom tag.
func (r *Reader) Custom(b Block) (Custom, error) {
	const longestID = 512
	ops, err := r.Field(b, 0)
	if err != nil {
		return Custom{}, err
	}
	c := Custom{Block: b, Ops: ops.Addr()}
	head, err := r.Bytes(c.Ops, 2*WordSize)
	if err == nil {
		c.Finaliser = core.Addr(binary.LittleEndian.Uint64(head[WordSize:]))
		c.ID, err = r.CString(core.Addr(binary.LittleEndian.Uint64(head)), longestID)
	}
	if err != nil {
		return c, fmt.Errorf("a custom block whose operations at %v have no readable identifier: %w", c.Ops, err)
	}
	return c, nil
}

// CustomAt returns the custom block at a, if there is a sound one.
func (r *Reader) CustomAt(a core.Addr) (Custom, bool) {
	b, err := r.Block(a)
	if err != nil || b.Tag() != CustomTag {
		return Custom{}, false
	}
	c, err := r.Custom(b)
	return c, err == nil
}

// IsBigarray reports whether c is a Bigarray, under its old identifier or its new.
func (c Custom) IsBigarray() bool { return strings.HasPrefix(c.ID, "_bigarr") }

// A Bigarray describes a buffer outside the heap.
type Bigarray struct {
	Data    core.Addr
	Dims    []int64
	Len     int64 // the product of Dims
	Kind    BigarrayKind
	Fortran bool
	Managed bool      // the runtime got the buffer from malloc, and will free it
	Mapped  bool      // the buffer is a mapped file
	Proxy   core.Addr // shared by all views of one buffer; 0 if there was never a view
}

// Bytes returns the size of the part of the buffer that this array sees.
func (a Bigarray) Bytes() int64 { return a.Len * int64(a.Kind.Size) }

// A BigarrayKind is the type of a Bigarray's elements.
type BigarrayKind struct {
	Name string // as in the Bigarray module
	Size int
}

// bigarrayKinds is indexed by the low byte of the flags.
var bigarrayKinds = [...]BigarrayKind{
	{"float32", 4}, {"float64", 8}, {"int8_signed", 1}, {"int8_unsigned", 1}, {"int16_signed", 2},
	{"int16_unsigned", 2}, {"int32", 4}, {"int64", 8}, {"int", 8}, {"nativeint", 8},
	{"complex32", 8}, {"complex64", 16}, {"char", 1}, {"float16", 2},
}

// Bigarray reads the payload of a Bigarray.
func (r *Reader) Bigarray(c Custom) (Bigarray, error) {
	const fixed, mostDims = 4, 16
	words := min(c.Wosize()-1, fixed+mostDims)
	payload, err := r.Bytes(c.Data(), words*WordSize)
	if err != nil {
		return Bigarray{}, err
	}
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(payload[i*WordSize:]) }
	if words < fixed || word(1) > uint64(words-fixed) || int(uint8(word(2))) >= len(bigarrayKinds) {
		return Bigarray{}, fmt.Errorf("a Bigarray of %d words with an impossible rank or kind", c.Wosize())
	}
	flags := word(2)
	a := Bigarray{
		Data: core.Addr(word(0)), Proxy: core.Addr(word(3)), Len: 1, Kind: bigarrayKinds[uint8(flags)],
		Fortran: flags&0x100 != 0, Managed: flags&0x200 != 0, Mapped: flags&0x400 != 0,
	}
	for i := range int(word(1)) {
		dim := int64(word(fixed + i))
		if dim < 0 || dim > 0 && a.Bytes() > math.MaxInt64/dim {
			return Bigarray{}, fmt.Errorf("a Bigarray with the impossible dimension %d", dim)
		}
		a.Dims = append(a.Dims, dim)
		a.Len *= dim
	}
	return a, nil
}

// A Channel is an in_channel or an out_channel.
type Channel struct {
	Addr   core.Addr // of its struct channel
	FD     int32     // -1 once closed
	Output bool
	Name   string // of the file, if it was opened by name
	Bytes  int64  // of its buffer, which lies outside the heap
}

// Channel reads the payload of a channel.
func (r *Reader) Channel(c Custom) (Channel, error) {
	const maxField, bufferSize, longestPath = 32, 65536, 4096
	pointer, err := r.Field(c.Block, 1)
	if err != nil {
		return Channel{}, err
	}
	head, err := r.Bytes(pointer.Addr(), maxField+WordSize)
	if err != nil {
		return Channel{}, fmt.Errorf("a channel: %w", err)
	}
	ch := Channel{
		Addr:   pointer.Addr(),
		FD:     int32(binary.LittleEndian.Uint32(head)),
		Output: binary.LittleEndian.Uint64(head[maxField:]) == 0,
		Bytes:  bufferSize,
	}
	// A name that cannot be read is left out: the rest is still true.
	if name, err := r.Word(ch.Addr.Add(r.ChannelNameOffset())); err == nil && name != 0 {
		ch.Name, _ = r.CString(core.Addr(name), longestPath)
	}
	return ch, nil
}

// ChannelNameOffset is where the name follows the buffer, which is inline until 5.2.
func (r *Reader) ChannelNameOffset() int64 {
	switch {
	case r.AtLeast(5, 2):
		return 120 + r.MutexExcess
	case r.AtLeast(5, 0):
		return 65648 + r.MutexExcess
	case r.AtLeast(4, 13):
		return 65608
	}
	return 65616
}
