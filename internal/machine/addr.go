// Package machine has the terms that every source of a process shares: addresses,
// mappings, threads, registers and signals. Package core exports them.
package machine

import "strconv"

// An Addr is an address in the target's memory.
type Addr uint64

// Add returns the address n bytes past a, or before it if n is negative.
func (a Addr) Add(n int64) Addr { return a + Addr(n) }

// String returns the address in hexadecimal, as in "0x7f3a10".
func (a Addr) String() string { return "0x" + strconv.FormatUint(uint64(a), 16) }

// MarshalText makes an address a JSON string: a JSON number cannot hold 64 bits.
func (a Addr) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// Perm is the set of accesses that a mapping allows.
type Perm uint8

// The values are those of an ELF segment's flags.
const (
	Exec Perm = 1 << iota
	Write
	Read
)

// String returns the permissions as in "r-x".
func (p Perm) String() string {
	s := []byte("---")
	for i, bit := range []Perm{Read, Write, Exec} {
		if p&bit != 0 {
			s[i] = "rwx"[i]
		}
	}
	return string(s)
}

// A Mapping is a range of the address space with one origin and one set of
// permissions.
type Mapping struct {
	Start, End Addr
	Perm       Perm
	// File is the mapped file's path in the target; empty for anonymous memory.
	File string
	// Offset is where Start lies in File.
	Offset uint64
}

// PageSize is the smallest page of both architectures.
const PageSize = 4096

// Size returns the length of m in bytes.
func (m Mapping) Size() uint64 { return uint64(m.End - m.Start) }

// Contains reports whether a lies in m.
func (m Mapping) Contains(a Addr) bool { return m.Start <= a && a < m.End }

// An Extent is a range of addresses.
type Extent struct{ Start, End Addr }

// Size returns the length of e in bytes.
func (e Extent) Size() uint64 { return uint64(e.End - e.Start) }

// AppendExtent adds a range to sorted extents, joining it to the last if they touch.
func AppendExtent(extents []Extent, start, end Addr) []Extent {
	if n := len(extents); n > 0 && extents[n-1].End >= start {
		extents[n-1].End = end
		return extents
	}
	return append(extents, Extent{start, end})
}

// DeletedSuffix is what the kernel adds to the path of a file that is gone.
const DeletedSuffix = " (deleted)"

// UnmarshalText reads what MarshalText wrote.
func (a *Addr) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 0, 64)
	*a = Addr(n)
	return err
}
