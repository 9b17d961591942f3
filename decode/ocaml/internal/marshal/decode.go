package marshal

import (
	"bytes"
	"fmt"
)

// The codes that introduce each item, named as in the runtime's intext.h.
const (
	codeInt8            = 0x00
	codeInt16           = 0x01
	codeInt32           = 0x02
	codeInt64           = 0x03
	codeShared8         = 0x04
	codeShared16        = 0x05
	codeShared32        = 0x06
	codeDoubleArray32LE = 0x07
	codeBlock32         = 0x08
	codeString8         = 0x09
	codeString32        = 0x0A
	codeDoubleBE        = 0x0B
	codeDoubleLE        = 0x0C
	codeDoubleArray8BE  = 0x0D
	codeDoubleArray8LE  = 0x0E
	codeDoubleArray32BE = 0x0F
	codeCustom          = 0x12
	codeBlock64         = 0x13
	codeShared64        = 0x14
	codeString64        = 0x15
	codeDoubleArray64BE = 0x16
	codeDoubleArray64LE = 0x17
	codeCustomLen       = 0x18
	codeCustomFixed     = 0x19
	prefixSmallString   = 0x20
	prefixSmallInt      = 0x40
	prefixSmallBlock    = 0x80
	maxFields           = 1<<24 - 1 // what a header cell can hold
)

// A cell is a field: its low two bits say how to read the other thirty.
type cell uint32

const (
	cellNone  cell = iota
	cellInt        // a small signed integer
	cellBlock      // the index of a header cell, size<<8 | tag, which the fields follow
	cellLeaf       // the offset in the data of a string, float, custom block or large integer
)

func (c cell) kind() cell { return c & 3 }
func (c cell) index() int { return int(c >> 2) }

// Decode reads the message at the start of data, and returns what follows it.
func Decode(data []byte) (v Value, rest []byte, err error) {
	m, rest, err := split(data)
	if err != nil {
		return Value{}, nil, err
	}
	plain, err := m.plain()
	if err != nil {
		return Value{}, nil, err
	}
	most := uint64(len(plain))
	d := decoder{
		input:    input{data: plain},
		absolute: m.compressed,
		cells:    make([]cell, 1, 1+min(m.words, most)),
		objects:  make([]cell, 0, min(m.objects, most)),
	}
	if err := d.run(); err != nil {
		return Value{}, nil, err
	}
	return Value{&graph{data: plain, cells: d.cells}, d.cells[0]}, rest, nil
}

type decoder struct {
	input
	absolute bool   // shared references count from the start, not backwards
	cells    []cell // cell 0 is the root
	objects  []cell // what shared references can name
	// owed counts the fields announced and not yet read. Each takes at least a
	// byte, which bounds memory by the input's length.
	owed uint64
	// The fields of the current block still to fill, and those of its parents.
	todo  span
	stack []span
}

type span struct{ next, end uint32 }

func (d *decoder) run() error {
	d.todo, d.owed = span{0, 1}, 1
	for d.owed > 0 {
		if d.todo.next == d.todo.end {
			d.todo, d.stack = d.stack[len(d.stack)-1], d.stack[:len(d.stack)-1]
		}
		slot, start := d.todo.next, d.pos
		d.todo.next++
		d.owed--
		c := d.item()
		if d.short {
			return ErrTruncated
		}
		if c == cellNone {
			return fmt.Errorf("marshalled data is corrupt: bad item %#02x at byte %d", d.data[start], start)
		}
		d.cells[slot] = c
	}
	return nil
}

// item reads one item, leaving a block's fields for later. It returns cellNone
// if the item is impossible.
func (d *decoder) item() cell {
	if d.pos >= len(d.data) {
		d.short = true
		return cellNone
	}
	leaf, code := cell(d.pos)<<2|cellLeaf, d.data[d.pos]
	d.pos++
	switch {
	case code >= prefixSmallBlock:
		return d.block(code&0xF, uint64(code>>4&7))
	case code >= prefixSmallInt:
		return cell(code&0x3F)<<2 | cellInt
	}
	switch code {
	case codeInt8, codeInt16, codeInt32, codeInt64:
		if n := d.int(1 << code); -1<<29 <= n && n < 1<<29 {
			return cell(n)<<2 | cellInt
		}
		return leaf
	case codeShared8, codeShared16, codeShared32:
		return d.shared(d.uint(1 << (code - codeShared8)))
	case codeShared64:
		return d.shared(d.uint(8))
	case codeBlock32:
		header := d.uint(4)
		return d.block(byte(header), header>>10)
	case codeBlock64:
		header := d.uint(8)
		return d.block(byte(header), header>>10)
	}
	if _, isString := d.string(code); !isString && !d.skipNumber(code) {
		return cellNone
	}
	d.objects = append(d.objects, leaf)
	return leaf
}

func (d *decoder) block(tag byte, size uint64) cell {
	d.owed += size
	if d.owed > d.left() {
		d.short = true
	}
	if d.short || size > maxFields {
		return cellNone
	}
	at := uint32(len(d.cells))
	c := cell(at)<<2 | cellBlock
	d.cells = append(d.cells, cell(size)<<8|cell(tag))
	if size == 0 {
		return c
	}
	d.cells = append(d.cells, make([]cell, size)...)
	d.objects = append(d.objects, c)
	if d.todo.next < d.todo.end {
		d.stack = append(d.stack, d.todo)
	}
	d.todo = span{at + 1, at + 1 + uint32(size)}
	return c
}

func (d *decoder) shared(n uint64) cell {
	if !d.absolute {
		n = uint64(len(d.objects)) - n
	}
	if n >= uint64(len(d.objects)) {
		return cellNone
	}
	return d.objects[n]
}

// string reads the rest of a string, if code introduces one.
func (in *input) string(code byte) ([]byte, bool) {
	switch {
	case code >= prefixSmallString && code < prefixSmallInt:
		return in.take(uint64(code & 0x1F)), true
	case code == codeString8:
		return in.take(in.uint(1)), true
	case code == codeString32:
		return in.take(in.uint(4)), true
	case code == codeString64:
		return in.take(in.uint(8)), true
	}
	return nil, false
}

// skipNumber passes over floats and boxed integers, which occur as constants
// in the compiler's files and which no reader of those needs.
func (in *input) skipNumber(code byte) bool {
	switch code {
	case codeDoubleBE, codeDoubleLE:
		in.take(8)
	case codeDoubleArray8BE, codeDoubleArray8LE:
		in.take(8 * in.uint(1))
	case codeDoubleArray32BE, codeDoubleArray32LE:
		in.take(8 * in.uint(4))
	case codeDoubleArray64BE, codeDoubleArray64LE:
		in.take(8 * min(in.uint(8), MaxSize))
	case codeCustom, codeCustomLen, codeCustomFixed:
		return in.skipCustom(code)
	default:
		return false
	}
	return true
}

func (in *input) skipCustom(code byte) bool {
	identifier := in.take(uint64(bytes.IndexByte(in.data[in.pos:], 0)))
	in.take(1)
	if code == codeCustomLen {
		in.take(12)
	}
	switch string(identifier) {
	case "_i":
		in.take(4)
	case "_j":
		in.take(8)
	case "_n":
		in.take(4 * in.uint(1))
	default:
		return false // only its own C code knows how long the payload is
	}
	return true
}
