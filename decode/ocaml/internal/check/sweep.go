package check

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/decode/verify"
	"github.com/camlscope/camlscope/internal/mapped"
)

// A fault is a finding before it is put into words.
type fault struct {
	severity verify.Severity
	kind     verify.Kind

	// A bad pointer is in a slot of either a block or a root, and leads to
	// target. A malformed block has no slot, but a reason.
	block  gcheap.Block
	root   *gcheap.Root
	slot   core.Addr
	word   repr.Word
	target gcheap.Pointee
	reason string

	// victim is the block whose header is damaged, as the walk or a pointer shows.
	victim core.Addr
}

// maxFaults bounds the faults that one sweeper keeps.
const maxFaults = 100_000

// A sweeper checks some of the regions, and gathers what it finds.
type sweeper struct {
	*checker

	batch   [lookahead]field // whose targets are being looked up
	batched int

	faults     []fault
	dropped    int
	blocks     int64
	unreadable int64 // bytes
	naked      int64
	firstNaked core.Addr
	copies     []core.Addr // made by the running minor collection
	err        error

	// The results of slow tests that were made lately.
	goodPointers [512]repr.Word
	cachedTests  [512]cachedTest
}

// sweep runs both passes, and returns everything that they found.
func (c *checker) sweep() (*sweeper, error) {
	c.starts = newIndex(c.regions)
	all := c.inParallel("finding blocks", (*sweeper).noteStarts)
	slices.Sort(all.copies)
	c.activity.copies = all.copies
	c.firstDamage = map[core.Addr]core.Addr{}
	for _, f := range slices.Backward(all.faults) { // one sweeper met those of a region, in order
		if g := f.target.Region; g.Kind != gcheap.PoolRegion {
			c.firstDamage[g.Start] = f.block.Addr
		}
	}
	all.merge(c.inParallel("checking blocks", (*sweeper).checkRegion))
	c.report.Blocks = all.blocks
	if all.unreadable > 0 {
		c.skipf("%s of the heap that the target lacks", value.Bytes(all.unreadable))
	}
	if all.dropped > 0 {
		c.skipf("the diagnosis of %s", value.Plural(all.dropped, "further fault"))
	}
	slices.SortFunc(all.faults, func(a, b fault) int {
		return cmp.Or(cmp.Compare(a.block.Addr, b.block.Addr), cmp.Compare(a.slot, b.slot))
	})
	return all, cmp.Or(c.ctx.Err(), all.err)
}

func (c *checker) inParallel(task string, visit func(*sweeper, gcheap.Region)) *sweeper {
	var next atomic.Int64
	var reporting atomic.Bool
	total := int64(len(c.regions))
	sweepers := make([]*sweeper, cap(c.processors))
	mapped.Parallel(len(sweepers), func(n int) {
		c.processors <- struct{}{}
		defer func() { <-c.processors }()
		sweepers[n] = &sweeper{checker: c}
		reports := !reporting.Swap(true)
		for i := next.Add(1) - 1; i < total && c.ctx.Err() == nil; i = next.Add(1) - 1 {
			if reports {
				c.proc.Observer().Step(task, i, total)
			}
			visit(sweepers[n], c.regions[i])
		}
	})
	c.proc.Observer().Step(task, total, total)
	for _, other := range sweepers[1:] {
		sweepers[0].merge(other)
	}
	return sweepers[0]
}

func (s *sweeper) merge(other *sweeper) {
	s.faults = append(s.faults, other.faults...)
	s.copies = append(s.copies, other.copies...)
	s.dropped += other.dropped
	s.blocks += other.blocks
	s.unreadable += other.unreadable
	s.naked += other.naked
	s.firstNaked = cmp.Or(s.firstNaked, other.firstNaked)
	s.err = cmp.Or(s.err, other.err)
}

func (s *sweeper) add(f fault) {
	if len(s.faults) < maxFaults {
		s.faults = append(s.faults, f)
	} else {
		s.dropped++
	}
}

// noteStarts is the first pass.
func (s *sweeper) noteStarts(g gcheap.Region) {
	starts := filler{index: s.starts}
	defer starts.flush()
	for b := range s.Runtime.Blocks(g) {
		switch b.State {
		case gcheap.Allocated:
			starts.add(b.Addr)
			if b.Forwarded {
				s.copies = append(s.copies, s.word(b.Addr))
			}
			if b.Header.Tag() == repr.ClosureTag {
				s.noteInfixes(b)
			}
		case gcheap.Damaged:
			s.add(fault{severity: verify.Error, kind: verify.BadHeader, block: b, victim: b.Addr, target: gcheap.Pointee{Region: g}})
		case gcheap.Unknown:
			s.unreadable += int64(b.End - b.Addr)
		}
	}
}

// noteInfixes adds the inner functions of a closure. Each follows a header
// that holds its own offset.
func (s *sweeper) noteInfixes(b gcheap.Block) {
	fields, _ := s.proc.Bytes(b.Addr, b.Header.Wosize()*wordSize)
	for i := 2; i*wordSize < len(fields); i++ {
		if h := repr.Header(wordAt(fields, i-1)); h.Tag() == repr.InfixTag && h.Wosize() == i {
			s.starts.add(b.Addr + core.Addr(i)*wordSize)
		}
	}
}

func wordAt(fields []byte, i int) repr.Word {
	return repr.Word(binary.LittleEndian.Uint64(fields[i*wordSize:]))
}

// checkRegion is the second pass.
func (s *sweeper) checkRegion(g gcheap.Region) {
	if g.Kind == gcheap.StaticRegion || g.Kind == gcheap.MinorRegion && s.activity.youngUnsure {
		return
	}
	whole, _ := s.proc.Bytes(g.Start, int(g.End-g.Start))
	for b := range s.Runtime.Blocks(g) {
		if b.State != gcheap.Allocated && (b.State != gcheap.Garbage || !s.finalised(b)) {
			continue
		}
		size := b.Header.Wosize() * wordSize
		if whole != nil {
			s.checkBlock(&g, b, whole[b.Addr-g.Start:][:size])
		} else if fields, err := s.proc.Bytes(b.Addr, size); err == nil {
			s.checkBlock(&g, b, fields)
		}
	}
	s.checkBatch(&g)
}

// suspect keeps a fault in a block, unless the block is dead or unfinished.
func (s *sweeper) suspect(g *gcheap.Region, f fault) {
	if s.activity.unfinished(*g, f.block) || s.awaitsFields(f.block) {
		return
	}
	// The collector has reached a forwarded block.
	if f.block.Forwarded || s.finalised(f.block) || s.isLive(f.block.Addr) {
		s.add(f)
	}
}

// finalised reports whether b may have caused the crash even though it is dead.
func (s *sweeper) finalised(b gcheap.Block) bool {
	return s.activity.crashed && b.Header.Tag() == repr.CustomTag
}

func (s *sweeper) isLive(a core.Addr) bool {
	reachable, err := s.reachable()
	if err != nil {
		s.err = err
		return false
	}
	_, live := reachable.Index(a)
	return live
}
