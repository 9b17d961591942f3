package info

import "github.com/camlscope/camlscope/core"

// Memory divides the resident size of a process. The parts and Unexplained add up to Resident.
type Memory struct {
	Resident    int64 `json:"resident_bytes"`
	Unexplained int64 `json:"unexplained_bytes"`
	// Swapped counts the bytes in swap, which are not resident.
	Swapped int64 `json:"swapped_bytes,omitempty"`
	// Estimated says that the target does not record which pages were resident.
	// Those that are not all zeroes are then taken to be, and read-only files are left out.
	Estimated bool `json:"estimated"`

	// Parts has the largest first.
	Parts []MemoryPart `json:"parts"`
	// Mappings says where the unexplained bytes lie.
	Mappings []MemoryDetail `json:"unexplained_mappings,omitempty"`

	// Advice is the one or two things that are most worth trying.
	Advice []string `json:"advice"`
	// Missing says why some memory may be unexplained, or in the wrong part.
	Missing []string `json:"missing,omitempty"`
}

// A MemoryPart is one use of memory.
type MemoryPart struct {
	Name     string `json:"name"`
	Resident int64  `json:"resident_bytes"`
	// Size counts what is allocated or mapped, resident or not.
	Size int64 `json:"size_bytes"`
	// Listed is the part of Resident that the dominator tree gives to some root.
	Listed int64 `json:"listed_bytes"`
	// Conservative says that the part was found by taking every word that looks like a pointer for one.
	Conservative bool `json:"conservative,omitempty"`
	// Remark is a fact about the part as a whole.
	Remark string `json:"remark,omitempty"`
	// Details has the largest first.
	Details []MemoryDetail `json:"details,omitempty"`

	// Contents says what the part holds, if another report lists that.
	Contents Contents `json:"-"`
	// Buffers is the name of its memory among the heap's external groups, if it has one.
	Buffers string `json:"-"`
	// Advice says what to try if the part is large.
	Advice string `json:"-"`
	// Addr is where one of its pieces starts.
	Addr core.Addr `json:"-"`
}

// Contents is a kind of memory that has a report of its own.
type Contents uint8

// The kinds of contents. Zero is any other.
const (
	LiveBlocks Contents = iota + 1
	DeadBlocks
	Stacks
)

// A MemoryDetail is some like things within a part.
type MemoryDetail struct {
	Name     string `json:"name"`
	Count    int64  `json:"count"`
	Resident int64  `json:"resident_bytes"`
	Size     int64  `json:"size_bytes"`
	// Addr is where one of them starts.
	Addr core.Addr `json:"-"`
}

// Listed returns the resident bytes that the dominator tree gives to some root.
func (m Memory) Listed() (bytes int64) {
	for _, part := range m.Parts {
		bytes += part.Listed
	}
	return bytes
}
