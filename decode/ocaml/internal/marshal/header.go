// Package marshal reads OCaml's Marshal format, in which the compiler stores
// type files, the table of linked units and the sections of a bytecode file.
//
// A message is decoded into one flat array of 32-bit cells, without recursion
// and without a Go object per block. Strings and numbers stay where they are in
// the input, which must therefore not change while a Value is in use.
package marshal

import (
	"errors"
	"fmt"

	"github.com/klauspost/compress/zstd"
)

// MaxSize is the largest message read, in bytes once decompressed.
const MaxSize = 256 << 20

// ErrTruncated reports input that ends inside a message.
var ErrTruncated = errors.New("marshalled data is truncated")

const (
	magicSmall      = 0x8495A6BE
	magicBig        = 0x8495A6BF
	magicCompressed = 0x8495A6BD
)

// A message is one marshalled value, not yet decoded. Its counts are only
// claims, good for sizing buffers once they are capped by the data's length.
type message struct {
	data       []byte
	compressed bool
	plainSize  uint64
	objects    uint64
	words      uint64
}

// Skip returns what follows the message at the start of data.
func Skip(data []byte) (rest []byte, err error) {
	_, rest, err = split(data)
	return rest, err
}

// split parses the header at the start of data and cuts the message off.
func split(data []byte) (m message, rest []byte, err error) {
	in := input{data: data}
	var size uint64
	switch magic := in.uint(4); magic {
	case magicSmall:
		size, m.objects, _, m.words = in.uint(4), in.uint(4), in.uint(4), in.uint(4)
		m.plainSize = size
	case magicBig:
		_, size, m.objects, m.words = in.uint(4), in.uint(8), in.uint(8), in.uint(8)
		m.plainSize = size
	case magicCompressed:
		length := in.uint(1) & 0x3F
		size, m.plainSize, m.objects, _, m.words = in.vlq(), in.vlq(), in.vlq(), in.vlq(), in.vlq()
		in.take(length - uint64(in.pos))
		m.compressed = true
	default:
		if !in.short {
			return m, nil, fmt.Errorf("not marshalled data: it starts with %#08x", magic)
		}
	}
	m.data = in.take(size)
	if in.short {
		return m, nil, ErrTruncated
	}
	if m.plainSize > MaxSize {
		return m, nil, fmt.Errorf("marshalled data of %d bytes is over the limit of %d MiB", m.plainSize, MaxSize>>20)
	}
	return m, data[in.pos:], nil
}

// plain returns the message's data, decompressed if need be.
func (m message) plain() ([]byte, error) {
	if !m.compressed {
		return m.data, nil
	}
	z, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxSize))
	if err != nil {
		return nil, err
	}
	defer z.Close()
	const usualRatio = 16
	data, err := z.DecodeAll(m.data, make([]byte, 0, min(m.plainSize, usualRatio*uint64(len(m.data)))))
	if err != nil {
		return nil, fmt.Errorf("compressed marshalled data is corrupt: %w", err)
	}
	if uint64(len(data)) != m.plainSize {
		return nil, fmt.Errorf("compressed marshalled data unpacks to %d bytes, not %d", len(data), m.plainSize)
	}
	return data, nil
}

// input is a cursor whose reads past the end give zero and set short.
type input struct {
	data  []byte
	pos   int
	short bool
}

func (in *input) left() uint64 { return uint64(len(in.data) - in.pos) }

func (in *input) take(n uint64) []byte {
	if n > in.left() {
		in.pos, in.short = len(in.data), true
		return nil
	}
	in.pos += int(n)
	return in.data[in.pos-int(n) : in.pos]
}

// uint reads a big-endian number of 1, 2, 4 or 8 bytes.
func (in *input) uint(n uint64) (v uint64) {
	for _, b := range in.take(n) {
		v = v<<8 | uint64(b)
	}
	return v
}

// int reads a signed number of n bytes.
func (in *input) int(n uint64) int64 {
	spare := 64 - 8*n
	return int64(in.uint(n)<<spare) >> spare
}

// vlq reads a number in base 128, most significant group first.
func (in *input) vlq() (n uint64) {
	for {
		b := in.uint(1)
		n = n<<7 | b&0x7F
		if b < 0x80 {
			return n
		}
	}
}
