package unwind

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/camlscope/camlscope/core"
)

var errTruncated = errors.New("call-frame information is cut short")

// A cursor reads DWARF's encodings. After the first error it is empty and
// reads give zero, so callers check err once.
type cursor struct {
	data []byte
	addr core.Addr // of data[0] in the process
	err  error
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.data = nil
}

// take splits off the next n bytes.
func (c *cursor) take(n uint64) cursor {
	if n > uint64(len(c.data)) {
		c.fail(errTruncated)
		return cursor{err: c.err}
	}
	head := cursor{data: c.data[:n], addr: c.addr}
	c.data, c.addr = c.data[n:], c.addr+core.Addr(n)
	return head
}

// block splits off bytes that are preceded by their count.
func (c *cursor) block() cursor { return c.take(c.uleb()) }

// uint reads an unsigned integer of n bytes.
func (c *cursor) uint(n uint64) uint64 {
	var b [8]byte
	copy(b[:], c.take(n).data)
	return binary.LittleEndian.Uint64(b[:])
}

func (c *cursor) byte() byte { return byte(c.uint(1)) }

// leb reads a LEB128 number and says how many bits it was written with.
func (c *cursor) leb() (v uint64, bits int) {
	for {
		b := c.byte()
		v |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			return v, min(bits, 64)
		}
	}
}

func (c *cursor) uleb() uint64 {
	v, _ := c.leb()
	return v
}

func (c *cursor) sleb() int64 {
	v, bits := c.leb()
	return int64(v<<(64-bits)) >> (64 - bits)
}

// Pointer encodings (DW_EH_PE_*): a format in the low four bits, a base in the next three.
const (
	formatMask = 0x0f
	baseMask   = 0x70

	formatNative = 0x00
	formatULEB   = 0x01
	formatUint16 = 0x02
	formatUint32 = 0x03
	formatUint64 = 0x04
	formatSLEB   = 0x09
	formatInt16  = 0x0a
	formatInt32  = 0x0b
	formatInt64  = 0x0c

	baseNone   = 0x00
	baseSelf   = 0x10
	baseHeader = 0x30
)

// number reads a value in the format of enc, ignoring its base.
func (c *cursor) number(enc byte) uint64 {
	switch enc & formatMask {
	case formatNative, formatUint64, formatInt64:
		return c.uint(8)
	case formatULEB:
		return c.uleb()
	case formatSLEB:
		return uint64(c.sleb())
	case formatUint16:
		return c.uint(2)
	case formatUint32:
		return c.uint(4)
	case formatInt16:
		return uint64(int16(c.uint(2)))
	case formatInt32:
		return uint64(int32(c.uint(4)))
	}
	c.fail(fmt.Errorf("unknown pointer encoding %#x", enc))
	return 0
}

// pointer reads an address.
func (c *cursor) pointer(enc byte) core.Addr {
	self := c.addr
	v := core.Addr(c.number(enc))
	switch enc & baseMask {
	case baseNone:
		return v
	case baseSelf:
		return self + v
	}
	c.fail(fmt.Errorf("unknown pointer encoding %#x", enc))
	return 0
}
