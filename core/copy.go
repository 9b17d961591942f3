package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/camlscope/camlscope/internal/arena"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/procfs"
)

// Reasons for which a copy lacks an address.
const (
	excluded   = "was left out at the process's request (MADV_DONTDUMP)"
	unreadable = "cannot be read from the process"
)

var untouchedShared = unreadable + ": " + procfs.ErrUntouched.Error()

// transferSize is small enough for threads to share the work evenly.
const transferSize = 4 << 20

// A transfer is a range of the process's memory to be copied.
type transfer struct {
	machine.Extent
	from   io.ReaderAt
	offset uint64 // in the copy
	holes  []hole // what the kernel refused
}

// A hole is a part of a copied mapping that is missing.
type hole struct {
	machine.Extent
	reason string
}

// A copyPlan lays the mappings that must be copied end to end, so that
// neighbours in the process stay next to each other.
type copyPlan struct {
	size, used uint64 // bytes in all, and those to be transferred
	transfers  []transfer
	untouched  []machine.Extent
	holes      []hole
}

// copyMemory returns the regions of a copy of the process.
func (p *Process) copyMemory(ctx context.Context, progress *copyProgress) ([]region, error) {
	areas := p.live.smaps()
	if len(areas) == 0 {
		return nil, procfs.ErrExited
	}
	var plan copyPlan
	for _, a := range areas {
		if p.mustCopy(a) {
			plan.add(p.live.pages, a)
		}
	}
	progress.total.Store(int64(plan.used))
	dir, err := p.roomFor(plan.used)
	if err != nil {
		return nil, err
	}
	data, err := plan.run(ctx, dir, &p.live.storage, progress)
	if err != nil {
		return nil, err
	}
	var regions []region
	for _, a := range areas {
		if p.mustCopy(a) {
			regions = append(regions, region{start: a.Start, end: a.End, data: data[:a.Size()]})
			data = data[a.Size():]
		} else {
			regions = p.appendUncopied(regions, a)
		}
	}
	for _, t := range plan.transfers {
		plan.holes = append(plan.holes, t.holes...)
	}
	slices.SortFunc(plan.holes, func(a, b hole) int { return cmp.Compare(a.Start, b.Start) })
	p.untouched = plan.untouched
	return without(regions, plan.holes), nil
}

// mustCopy reports whether an area has contents that no file keeps.
func (p *Process) mustCopy(a procfs.Area) bool {
	m := p.ModuleAt(a.Start)
	switch {
	case a.Perm&Read == 0 || a.DontDump || a.Kernel && m == nil:
		return false
	case m.original(a.Mapping) != nil:
		return a.Perm&Write != 0 || a.Private > 0 && a.Perm&Exec == 0
	}
	return a.File == "" || a.Private > 0 || m != nil || a.Shared && a.Deleted
}

func (p *Process) appendUncopied(regions []region, a procfs.Area) []region {
	original := p.ModuleAt(a.Start).original(a.Mapping)
	switch {
	case a.Perm&Read == 0 || a.Kernel:
		return appendRegions(regions, a.Mapping, noAccess)
	case original != nil:
		return appendRegions(regions, a.Mapping, pastFile, original)
	case a.DontDump:
		return appendRegions(regions, a.Mapping, excluded)
	}
	return append(regions, lazyRegion(a.Mapping, &windowCache{from: p.live.pages.Reader(a), window: localWindow}))
}

// add plans the copy of an area's used pages.
func (c *copyPlan) add(pages *procfs.Pages, a procfs.Area) {
	used, whole := pages.Used(a)
	from, at := pages.UsedReader(a), a.Start
	for _, e := range append(used, machine.Extent{Start: a.End, End: a.End}) {
		switch gap := (machine.Extent{Start: at, End: e.Start}); {
		case gap.Size() == 0:
		case whole:
			c.untouched = append(c.untouched, gap)
		default:
			c.holes = append(c.holes, hole{gap, untouchedShared})
		}
		for at = e.Start; at < e.End; at = min(at+transferSize, e.End) {
			piece := machine.Extent{Start: at, End: min(at+transferSize, e.End)}
			c.transfers = append(c.transfers, transfer{Extent: piece, from: from, offset: c.size + uint64(at-a.Start)})
		}
		c.used += e.Size()
	}
	c.size += a.Size()
}

// run makes the copy, in a file in dir or, if that is empty, in memory.
func (c *copyPlan) run(ctx context.Context, dir string, storage *arena.Arena, progress *copyProgress) ([]byte, error) {
	if dir != "" {
		return c.toFile(ctx, dir, storage, progress)
	}
	data, err := storage.Reserve(c.size)
	if err != nil {
		return nil, err
	}
	for _, t := range c.transfers {
		if t.Size() == transferSize {
			arena.PreferHugePages(data[t.offset:][:t.Size()])
		}
	}
	return data, c.each(ctx, progress, func(t *transfer) error { return t.read(data[t.offset:][:t.Size()]) })
}

// toFile writes the copy and maps it afterwards: written through a mapping, a
// full disk would look like unreadable memory.
func (c *copyPlan) toFile(ctx context.Context, dir string, storage *arena.Arena, progress *copyProgress) ([]byte, error) {
	f, err := arena.ScratchFile(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	buffers := sync.Pool{New: func() any { return new([transferSize]byte) }}
	err = c.each(ctx, progress, func(t *transfer) error {
		buf := buffers.Get().(*[transferSize]byte)
		defer buffers.Put(buf)
		if err := t.read(buf[:t.Size()]); err != nil {
			return err
		}
		if _, err := f.WriteAt(buf[:t.Size()], int64(t.offset)); err != nil {
			return fmt.Errorf("%w; set TMPDIR to a folder on a disk that has room", err)
		}
		return nil
	})
	err = cmp.Or(err, f.Truncate(int64(c.size)))
	if err != nil {
		return nil, err
	}
	return storage.MapFile(f)
}

// each does the transfers on several threads, since the process waits meanwhile.
func (c *copyPlan) each(ctx context.Context, progress *copyProgress, do func(*transfer) error) error {
	const maxThreads = 8
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var next atomic.Int64
	var threads sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxThreads) {
		threads.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(c.transfers)) && ctx.Err() == nil; i = next.Add(1) - 1 {
				if err := do(&c.transfers[i]); err != nil {
					fail(err)
				}
				progress.done.Add(int64(c.transfers[i].Size()))
			}
		})
	}
	threads.Wait()
	return context.Cause(ctx)
}

// read fills to, going on past the pages that the kernel refuses: a mapping may
// have guard pages anywhere.
func (t *transfer) read(to []byte) error {
	page := Addr(os.Getpagesize())
	for at := t.Start; at < t.End; {
		n, err := t.from.ReadAt(to[at-t.Start:], int64(at))
		if err == nil {
			break
		}
		if !errors.Is(err, syscall.EFAULT) && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, procfs.ErrUntouched) {
			return err
		}
		refused := at + Addr(n)
		at = min(refused&^(page-1)+page, t.End)
		if last := len(t.holes) - 1; last >= 0 && t.holes[last].End == refused {
			t.holes[last].End = at
		} else {
			t.holes = append(t.holes, hole{machine.Extent{Start: refused, End: at}, unreadable})
		}
	}
	return nil
}

// without marks sorted holes as missing. Each lies in one region that has data.
func without(regions []region, holes []hole) []region {
	var result []region
	for _, r := range regions {
		for ; len(holes) > 0 && holes[0].Start < r.end; holes = holes[1:] {
			h := holes[0]
			result = appendRegions(result, Mapping{Start: r.start, End: h.End}, h.reason, r.data[:h.Start-r.start])
			r.start, r.data = h.End, r.data[h.End-r.start:]
		}
		if r.start < r.end {
			result = append(result, r)
		}
	}
	return result
}
