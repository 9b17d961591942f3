package sampler

import (
	"errors"
	"math"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/internal/x86"
)

// allocations is what sampling allocation keeps between samples.
type allocations struct {
	domains []*threads.Domain      // as of the last call of Nurseries
	counted map[core.Addr]counters // by domain state, as of the last call of Allocated
	byPC    map[core.Addr]code.Allocation
}

// youngPointer is the register in which compiled code keeps the allocation pointer.
const youngPointer = x86.R15

// Nurseries implements [lang.AllocationSampler].
func (s *Sampler) Nurseries() ([]lang.Nursery, error) {
	if s.r.Process().Arch() != core.AMD64 || !s.r.AtLeast(4, 11) {
		return nil, errors.New("sampling allocation needs amd64, and OCaml 4.11 or later")
	}
	s.refresh()
	domains, err := s.r.Domains()
	if err != nil {
		return nil, err
	}
	s.domains = domains
	var nurseries []lang.Nursery
	for _, d := range domains {
		if d.YoungStart < d.YoungEnd {
			nurseries = append(nurseries, lang.Nursery{Start: d.YoungStart, End: d.YoungEnd})
		}
	}
	return nurseries, nil
}

func (s *Sampler) domainAt(a core.Addr) *threads.Domain {
	for _, d := range s.domains {
		if d.YoungStart <= a && a < d.YoungEnd {
			return d
		}
	}
	return nil
}

// counters are one domain's statistics, in words.
type counters struct {
	collected int64 // allocated on the minor heap before its last collection
	young     int64 // and since
	major     int64 // allocated on the major heap, promoted blocks included
	promoted  int64
}

func (s *Sampler) readCounters(d *threads.Domain) (counters, error) {
	m := s.r.Peek()
	c := counters{collected: s.statistic(m, d, release.MinorWords), promoted: s.statistic(m, d, release.PromotedWords)}
	c.major = s.statistic(m, d, release.MajorWords)
	if s.r.Multicore() {
		c.major += int64(m.Field(d.State, release.AllocatedWords))
	} else {
		c.major += int64(m.Global("caml_allocated_words"))
	}
	// The pointer is elsewhere if the heap has been resized since d was read.
	if ptr := m.Field(d.State, release.YoungPtr); d.YoungStart <= ptr && ptr <= d.YoungEnd {
		c.young = int64(d.YoungEnd-ptr) / repr.WordSize
	}
	return c, m.Err
}

// statistic reads a count of words, which OCaml 4 keeps as a float.
func (s *Sampler) statistic(m *cmem.Peeker, d *threads.Domain, f release.Field) int64 {
	word := uint64(m.Field(d.State, f))
	if s.r.Multicore() {
		return int64(word)
	}
	return int64(math.Float64frombits(word))
}

// Allocated implements [lang.AllocationSampler].
func (s *Sampler) Allocated() (total lang.Allocated) {
	first := s.counted == nil
	if first {
		s.counted = map[core.Addr]counters{}
	}
	for _, d := range s.domains {
		now, err := s.readCounters(d)
		if err != nil {
			continue
		}
		before := s.counted[d.State]
		s.counted[d.State] = now
		if now.collected < before.collected { // a new domain has taken over the state
			before = counters{}
		}
		if first {
			continue
		}
		promoted := now.promoted - before.promoted
		total.Young += (now.collected + now.young - before.collected - before.young) * repr.WordSize
		total.Direct += (now.major - before.major - promoted) * repr.WordSize
		total.Survived += promoted * repr.WordSize
	}
	return total
}

// Cycle implements [lang.AllocationSampler].
func (s *Sampler) Cycle(a core.Addr) uint64 {
	d := s.domainAt(a)
	if d == nil {
		return 0
	}
	return uint64(s.r.Peek().Field(d.State, release.MinorWords))
}

// Initialised implements [lang.AllocationSampler].
func (s *Sampler) Initialised(t core.Thread, a core.Addr) (lang.NewBlock, bool) {
	if s.r.CodeKind(t.Regs.PC-1) == code.OCaml {
		return s.initialisedByOCaml(t, a)
	}
	return s.initialisedByC(a)
}

// initialisedByOCaml needs only the registers: the blocks of the last allocation
// start at the young pointer, and compiled code writes every word of them.
func (s *Sampler) initialisedByOCaml(t core.Thread, a core.Addr) (lang.NewBlock, bool) {
	allocation, ok := s.byPC[t.Regs.PC]
	if !ok {
		allocation, _ = s.r.AllocationBefore(t.Regs.PC)
		s.byPC[t.Regs.PC] = allocation
	}
	block := lang.NewBlock{End: core.Addr(t.Regs.GP[youngPointer]), Words: 1}
	for i, words := range allocation.Words {
		header := block.End
		block.End = header.Add(words * repr.WordSize)
		if header <= a && a < block.End {
			block.Header, block.Site = header, blockSite(allocation.Descriptor, i)
			// A record of floats is the only large opaque block that compiled code makes.
			block.Opaque = words > smallWords && s.isFloatRecord(header, words)
		}
	}
	return block, block.Header != 0
}

func (s *Sampler) isFloatRecord(at core.Addr, words int64) bool {
	header := repr.Header(s.r.Peek().Word(at))
	return header.Tag() == repr.DoubleArrayTag && header.Bytes() == words*repr.WordSize
}

// Sizes of blocks in words, with their headers.
const (
	smallWords    = 4
	maxYoungWords = 257
)

// youngBlock returns the size in words of a block on the minor heap, or zero if
// the word at a is no header of one.
func youngBlock(m *cmem.Peeker, a core.Addr) (words int64, tag repr.Tag) {
	header := repr.Header(m.Word(a))
	if m.Err != nil || header.Wosize() == 0 || header.Wosize() >= maxYoungWords {
		return 0, 0
	}
	return int64(header.Wosize()) + 1, header.Tag()
}

func isOpaque(words int64, tag repr.Tag) bool { return words > smallWords && !tag.Scanned() }

// initialisedByC looks at the newest block. C fills in all of one that the
// collector scans. The bytes of any other, such as a string, are written later
// by other code or never, so such a block is counted whole, by its header.
func (s *Sampler) initialisedByC(a core.Addr) (lang.NewBlock, bool) {
	d := s.domainAt(a)
	if d == nil {
		return lang.NewBlock{}, false
	}
	m := s.r.Peek()
	header := m.Field(d.State, release.YoungPtr)
	if a < header || a >= header+maxYoungWords*repr.WordSize {
		return lang.NewBlock{}, false
	}
	words, tag := youngBlock(m, header)
	block := lang.NewBlock{Header: header, End: header.Add(words * repr.WordSize), Opaque: isOpaque(words, tag), Words: 1}
	if !tag.Scanned() {
		block.Words = words
		return block, a == header
	}
	return block, a < block.End
}

// Census implements [lang.AllocationSampler]. The minor heap fills downwards, so
// the blocks before b lie above it, each after its header.
func (s *Sampler) Census(a core.Addr, b lang.NewBlock) (c lang.Census) {
	d := s.domainAt(a)
	if d == nil {
		return c
	}
	left := int64(censusWords)
	count := func(words int64, opaque bool) {
		if opaque {
			c.Opaque += words
			left--
			return
		}
		c.Other += min(words, left)
		left -= words
	}
	count(int64(b.End-a)/repr.WordSize, b.Opaque)
	m := s.r.Peek()
	for at := b.End; left > 0 && at < d.YoungEnd; {
		words, tag := youngBlock(m, at)
		if words == 0 { // an exception has left part of an allocation unwritten
			break
		}
		count(words, isOpaque(words, tag))
		at = at.Add(words * repr.WordSize)
	}
	return c
}

// censusWords is enough to meet a few strings of any size that takes up much of the heap.
const censusWords = 256

// Direct implements [lang.AllocationSampler].
func (s *Sampler) Direct() core.Addr { return s.r.Peek().Symbol("caml_alloc_shr") }

// DirectBytes implements [lang.AllocationSampler].
func (s *Sampler) DirectBytes(t core.Thread) int64 {
	return int64(t.Regs.GP[x86.RDI]+1) * repr.WordSize
}
