package core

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

// An extent is a range of addresses.
type extent struct{ start, end Addr }

// pageSize is the smallest page of both architectures.
const pageSize = 4096

// Size returns the length of m in bytes.
func (m Mapping) Size() uint64 { return uint64(m.End - m.Start) }

// Contains reports whether a lies in m.
func (m Mapping) Contains(a Addr) bool { return m.Start <= a && a < m.End }
