// Package heap finds out who holds the memory of a garbage-collected program.
// It knows no language: a [Runtime] says where the blocks lie, which are roots
// and what each refers to, and an [Analysis] does the rest.
//
// An analysis has three stages, each run when first needed and then kept.
// Marking finds the reachable blocks, and is enough for totals, groups and
// searches. Linking records who refers to whom, for paths. The dominator
// [Tree] gives retained sizes.
//
// Blocks are numbered by counting bits in the mark bitmap, and everything known
// about them is kept in flat arrays indexed by that number.
package heap

import (
	"context"

	"github.com/camlscope/camlscope/core"
)

// A Runtime describes one language's heap. Its methods may be called from
// several goroutines at once.
type Runtime interface {
	// Memory says where blocks lie.
	Memory(ctx context.Context) (Memory, error)
	// Roots says what keeps them alive.
	Roots(ctx context.Context) (Roots, error)
	// Scan fills in the second half of b. It is called for every block in
	// each stage, must be fast, and must give the same answer every time.
	Scan(b *Block)
	// Step returns the text that leads from a block of type t to its
	// Fields[i], such as ".name", and the type of what is there. Text that
	// is not a valid expression contains [Elided].
	Step(from core.Addr, t Type, i int) (string, Type)
	// Describe puts a block of type t into words.
	Describe(a core.Addr, t Type) Description
}

// Elided is the step that stands for steps left out of a path: any element of
// an array, any cell of a linked structure, or a link that has no syntax.
const Elided = ".(…)"

// A Type is a runtime's own number for a type. Zero means unknown.
type Type uint32

// Memory is the part of an address space that holds blocks.
type Memory struct {
	// Regions do not overlap. Fewer and larger ones are faster.
	Regions []Region
	// Used counts the bytes of all allocated blocks, reachable or not, and
	// Free those that the heap has in reserve.
	Used, Free int64
	// Closed promises that every pointer leads into a region, so that one
	// which does not is a sign of something missed.
	Closed bool
	// Collecting says that the collector was at work, which may explain what looks like damage.
	Collecting bool
	// Filling says that C code may have been filling in a block, whose other fields then lead anywhere.
	Filling bool
	// MaxMemory limits the analysis, as [core.Options.MaxMemory] does.
	MaxMemory int64
	// Headers may be nil.
	Headers *Headers
	// Missing says why the regions are not the whole heap.
	Missing []string
}

// A Region is a stretch of memory that holds blocks.
type Region struct {
	// Start is a multiple of 8.
	Start core.Addr
	Data  []byte
	// Static blocks are never collected. They can be found, but are counted
	// apart and nothing retains them.
	Static bool
}

// Roots are the references that keep blocks alive.
type Roots struct {
	Strong []Root
	// Repeats has, for some indexes into Strong, more addresses that are roots just like
	// that one. It is for the frames of a deep recursion, which may be millions.
	Repeats    map[int][]uint64
	Ephemerons []Ephemeron
	// EphemeronsOf returns those of a reachable block that Scan has called [Block.Weak].
	// It spares a runtime that keeps no list of them a walk of its whole heap.
	EphemeronsOf func(holder core.Addr) []Ephemeron
	// Name, if set, may still change the Name, Type and Rank of those in Strong,
	// and clear the Addr of one that only repeats a path from another. It is
	// called when names are first needed, which for mere counting is never.
	Name func()
	// NameLater, if set, returns a root with the Name and Type that Name may have put off
	// finding. It is called for those that are a holder alone, when they are first shown.
	NameLater func(Root) Root
	// Missing says why the list is incomplete.
	Missing []string
}

// A Root is a reference from outside the heap. Roots with one name count as a
// single holder.
type Root struct {
	// Name begins the paths that start here.
	Name string
	// Holder, if set, makes one holder of roots with different names, such as
	// the frames of a stack.
	Holder string
	Addr   core.Addr
	Type   Type
	// Rank decides which of several holders a block is named after: the
	// lowest, if there is only one such.
	Rank int
}

// An Ephemeron is a reference from Holder to Data that counts only while all
// its keys are reachable.
type Ephemeron struct {
	Holder, Data core.Addr
	Keys         []core.Addr
}

// A Block is one allocation. It is valid only during the call it is passed to.
type Block struct {
	// Addr is what pointers to the block hold, a multiple of 8.
	Addr core.Addr
	// Words is the whole region, and Words[Index] is the word at Addr.
	Words  []uint64
	Index  int
	Static bool

	// Size is in bytes, header included. A block of size zero is a mere
	// indirection, such as an interior or forwarding pointer: it is followed,
	// but not counted.
	Size int64
	// Shape is equal for blocks of the same layout. They must have the same
	// Kind and Shape in their Description.
	Shape uint16
	// Fields are the addresses that the block refers to. Zero and words that
	// are not multiples of 8 are skipped, so Fields may be a part of Words.
	// Scan must always set it. It finds there what it last left, so a runtime
	// that decodes its pointers can append to Fields[:0].
	Fields []uint64
	// Buffer is memory outside the heap that the block keeps allocated.
	Buffer *Buffer
	// Handle says that the block may point to memory that C code allocated: see [Charger].
	Handle bool
	// Weak says that the block holds ephemerons: see [Roots.EphemeronsOf].
	Weak bool
	// Damaged says that no sound block lies at Addr.
	Damaged bool
}

// A Buffer is memory outside the heap. Buffers with one address count once, at
// the largest size given, and exact sizes come before estimates.
type Buffer struct {
	Addr     core.Addr
	Bytes    int64
	Estimate bool
	// Name says what it is, as in "channel buffer".
	Name string
	// Pieces counts the allocations that it stands for, if there are several.
	Pieces int64
	// Conservative says that it was found by taking every word that looks like a pointer for one.
	Conservative bool
}

// A Description puts a block into words. Its nouns have no article.
type Description struct {
	// Kind and Shape name the block's group in [Analysis.Groups].
	Kind, Shape string
	// Name is the most telling noun for the block: "string", "session".
	Name string
	// Guess says that Name or Chain is guessed from the look of memory.
	Guess bool
	// Code says that Name identifies a place in the source, as for a closure.
	Code bool
	// Elements is the length of a collection that knows its own.
	Elements int64
	// Chain names a structure made of such blocks linked together: "list".
	Chain string
	// Links has a bit for each field that is known to hold the rest of that
	// structure, and Joint says that the block holds no element besides.
	Links uint32
	Joint bool
	// Levels is how many levels of blocks below this one are its plumbing,
	// to be shown as part of it: 2 for a table with an array of buckets.
	Levels int
}

// A Grouping sorts blocks into groups.
type Grouping struct {
	// Key returns a block's group, or false to leave the block out. It is
	// called from several goroutines at once.
	Key func(*Block) (uint64, bool)
	// Name names a group, given one of its blocks. Groups with one name are merged.
	Name func(key uint64, example core.Addr) string
}

// Untyped starts the names of groups of blocks whose type is not known.
const Untyped = "untyped: "

// A Grouper is a Runtime that offers groupings besides "kind" and "shape".
type Grouper interface {
	Grouping(ctx context.Context, a *Analysis, by string) (Grouping, error)
}
