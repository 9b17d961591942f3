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
)

// allocations is what sampling allocation keeps between samples.
type allocations struct {
	domains []*threads.Domain      // as of the last call of Nurseries
	counted map[core.Addr]counters // by domain state, as of the last call of Allocated
	byPC    map[core.Addr]code.Allocation
}

// Registers of amd64, by DWARF number.
const (
	firstArgument = 5  // rdi
	youngPointer  = 15 // r15
)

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
		if s.byPC == nil {
			s.byPC = map[core.Addr]code.Allocation{}
		}
		allocation, _ = s.r.AllocationBefore(t.Regs.PC)
		s.byPC[t.Regs.PC] = allocation
	}
	header := core.Addr(t.Regs.GP[youngPointer])
	for i, words := range allocation.Words {
		end := header.Add(words * repr.WordSize)
		if header <= a && a < end {
			return lang.NewBlock{Header: header, Words: 1, Site: blockSite(allocation.Descriptor, i)}, true
		}
		header = end
	}
	return lang.NewBlock{}, false
}

// initialisedByC looks at the newest block. C fills in all of one that the
// collector scans. The bytes of any other, such as a string, are written later
// by other code or never, so such a block is counted whole, by its header.
func (s *Sampler) initialisedByC(a core.Addr) (lang.NewBlock, bool) {
	const maxYoungWords = 257
	d := s.domainAt(a)
	if d == nil {
		return lang.NewBlock{}, false
	}
	m := s.r.Peek()
	block := lang.NewBlock{Header: m.Field(d.State, release.YoungPtr), Words: 1}
	if a < block.Header || a >= block.Header+maxYoungWords*repr.WordSize {
		return block, false
	}
	header := repr.Header(m.Word(block.Header))
	words := int64(header.Wosize()) + 1
	if m.Err != nil || header == 0 || words > maxYoungWords {
		return block, false
	}
	if !header.Tag().Scanned() {
		block.Words = words
		return block, a == block.Header
	}
	return block, a < block.Header.Add(words*repr.WordSize)
}

// Direct implements [lang.AllocationSampler].
func (s *Sampler) Direct() core.Addr { return s.r.Peek().Symbol("caml_alloc_shr") }

// DirectBytes implements [lang.AllocationSampler].
func (s *Sampler) DirectBytes(t core.Thread) int64 {
	return int64(t.Regs.GP[firstArgument]+1) * repr.WordSize
}
