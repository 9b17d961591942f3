package lang

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/stack"
)

// A Sampler reads the stacks of samples. It is for one goroutine at a time.
type Sampler interface {
	// Walk fills in s, which starts empty, with the stack of t. It should take
	// microseconds, since the thread waits. The thread has no thread pointer, and
	// one that sleeps may have only its program counter and its stack pointer.
	Walk(t core.Thread, s *Stack)
	// Describe names a site. It is called once for each, soon after its first sample.
	Describe(Site) SiteInfo
}

// A Site is where one frame is in the code. Its meaning is the sampler's own.
type Site struct {
	PC     core.Addr
	Detail uint64
}

// MaxSites is how many frames of a sample are read.
const MaxSites = 1 << 13

// A Stack is one sample's frames, not yet named.
type Stack struct {
	// Sites is innermost first.
	Sites []Site
	// Whole reports that they reach the thread's start.
	Whole bool
	// Domain names the part of the runtime that the thread belongs to, if it has several.
	Domain string
}

// Add appends a site, and reports whether there is room for another.
func (s *Stack) Add(site Site) bool {
	s.Sites = append(s.Sites, site)
	return len(s.Sites) < MaxSites
}

// A SiteInfo describes a [Site].
type SiteInfo struct {
	// Frames is innermost first, and all but the last are inlined. It may be empty.
	Frames []stack.Frame
	// Installed marks those of Frames that are a library's, and not the program's own. It may be nil.
	Installed []bool
	// Approximate reports that the line is only one nearby.
	Approximate bool
	// Collector names the collector's work, such as "minor", if the site is part of it.
	Collector string
	// Wait completes "waits for", if a thread that sleeps under this site waits for that.
	Wait string
}

// OtherCollection is the [SiteInfo.Collector] of code that several kinds of work
// share. A caller that says more takes precedence.
const OtherCollection = "other"

// An AllocationSampler is a [Sampler] for a runtime that allocates small blocks
// one after another in nurseries, and moves those that survive a collection.
type AllocationSampler interface {
	Sampler
	// Nurseries returns the nurseries as they are now. An error says why
	// allocation cannot be sampled.
	Nurseries() ([]Nursery, error)
	// Allocated returns the runtime's own count of bytes since the last call.
	// A count may be wrong during a collection, and then the next makes up for it.
	Allocated() Allocated
	// Initialised is asked about a thread that has just written the word at a, in a
	// nursery. It reports whether the write was part of allocating a block.
	Initialised(t core.Thread, a core.Addr) (NewBlock, bool)
	// Census counts the words that were allocated up to the one at a, in a new block.
	// It goes back a fixed way, in which an opaque block counts as one word.
	Census(a core.Addr, b NewBlock) Census
	// Cycle returns a number that changes whenever the nursery that holds a is emptied.
	Cycle(a core.Addr) uint64
	// Direct returns the function that allocates outside the nurseries.
	Direct() core.Addr
	// DirectBytes returns what a thread asks for, on its entry to that function.
	DirectBytes(t core.Thread) int64
}

// A Nursery is the memory from Start up to End.
type Nursery struct{ Start, End core.Addr }

// Allocated counts bytes, headers included.
type Allocated struct {
	Young    int64 // allocated in nurseries
	Direct   int64 // allocated outside them
	Survived int64 // moved out of them
}

// A NewBlock is a block that is being allocated.
type NewBlock struct {
	// Header is the word that the collector overwrites if it moves the block.
	Header core.Addr
	// End is where the blocks of earlier allocations start.
	End core.Addr
	// Opaque reports a large block that holds no pointers, such as a string.
	Opaque bool
	// Words is how many words the write stands for. That is one, unless the block
	// is of a kind that is left partly unwritten, and so is counted by its header.
	Words int64
	// Site, if it is not zero, is more exact than the thread's innermost frame.
	Site Site
}

// A Census counts the words of opaque blocks and of the others, headers included.
type Census struct{ Opaque, Other int64 }

// NativeSampler returns a sampler of native frames alone. Its sites have no detail.
func NativeSampler(p *core.Process) Sampler { return nativeSampler{p, unwind.New(p)} }

type nativeSampler struct {
	proc     *core.Process
	unwinder *unwind.Unwinder
}

func (n nativeSampler) Walk(t core.Thread, s *Stack) {
	for f, err := range n.unwinder.Frames(t) {
		if !s.Add(Site{PC: f.Site()}) || err != nil {
			return
		}
	}
	s.Whole = true
}

func (n nativeSampler) Describe(site Site) SiteInfo {
	f := unwind.Frame{PC: site.PC, Interrupted: true}
	return SiteInfo{Frames: stack.Describe(n.proc, &f, stack.C, n.unwinder.Source(site.PC))}
}
