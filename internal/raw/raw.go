// Package raw reads parts of untrusted bytes without going out of bounds.
package raw

import (
	"bytes"
	"encoding/binary"
)

// Slice returns the n bytes at offset off of data, if they are all there.
func Slice(data []byte, off, n uint64) ([]byte, bool) {
	part := Clip(data, off, n)
	return part, uint64(len(part)) == n
}

// Clip returns as many of the n bytes at offset off as data has.
func Clip(data []byte, off, n uint64) []byte {
	data = data[min(off, uint64(len(data))):]
	return data[:min(n, uint64(len(data)))]
}

// CString returns the bytes of b before its first NUL.
func CString(b []byte) []byte {
	if n := bytes.IndexByte(b, 0); n >= 0 {
		return b[:n]
	}
	return b
}

// WordAt returns the word at offset off of b, or zero past its end.
func WordAt(b []byte, off int) uint64 {
	if off+8 > len(b) {
		return 0
	}
	return binary.LittleEndian.Uint64(b[off:])
}

// AlignUp rounds n up to a multiple of align, a power of two.
func AlignUp[T ~int | ~uint64](n, align T) T { return (n + align - 1) &^ (align - 1) }

// IsZero reports whether b holds only zeroes.
func IsZero(b []byte) bool { return len(b) == 0 || b[0] == 0 && bytes.Equal(b[1:], b[:len(b)-1]) }
