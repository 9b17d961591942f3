package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/camlscope/camlscope/core/internal/arena"
	"github.com/camlscope/camlscope/core/internal/machine"
	"github.com/camlscope/camlscope/core/internal/procfs"
)

const excluded = "was left out at the process's request (MADV_DONTDUMP)"

// Release copies the memory that a live process uses, and lets it run on; later
// reads see the copy. Files that the process maps as data are not copied, and
// are read as they are by then. For a file, or a second time, it does nothing.
func (p *Process) Release(ctx context.Context) error {
	l := p.live
	if l == nil || l.dir == "" {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.released {
		return nil
	}
	err := p.copyMemory(ctx)
	l.released = true
	if err != nil {
		p.setMemory(nil) // what is left of it no longer stands still
		err = fmt.Errorf("cannot copy the memory of process %d: %w", p.pid, err)
	}
	l.resume()
	return err
}

// A transfer is a range of the process's memory to be copied.
type transfer struct {
	from Addr
	to   []byte
}

func (p *Process) copyMemory(ctx context.Context) error {
	smaps, err := os.ReadFile(filepath.Join(p.live.dir, "smaps"))
	if err != nil || len(smaps) == 0 {
		return procfs.ErrExited
	}
	areas := procfs.ParseMaps(string(smaps))
	var size uint64
	for _, a := range areas {
		if p.mustCopy(a) {
			size += a.Size()
		}
	}
	// One reservation keeps neighbours in the process next to each other.
	room, err := p.arena.Reserve(size)
	if err != nil {
		return err
	}
	var regions []region
	var transfers []transfer
	for _, a := range areas {
		if !p.mustCopy(a) {
			regions = p.appendUncopied(regions, a)
			continue
		}
		data := room[:a.Size()]
		room = room[a.Size():]
		regions = append(regions, region{start: a.Start, end: a.End, data: data})
		transfers = p.appendTransfers(transfers, a, data)
	}
	failed, err := p.transfer(ctx, transfers)
	if err != nil {
		return err
	}
	p.setMemory(without(regions, failed, "cannot be read from the process"))
	return nil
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
	return append(regions, p.live.region(a.Mapping, 64<<10))
}

// appendTransfers plans the copy of an area's used pages into data, in pieces
// small enough to share among threads, and records the untouched ones.
func (p *Process) appendTransfers(transfers []transfer, a procfs.Area, data []byte) []transfer {
	const pieceSize = 4 << 20
	at := a.Start
	for _, e := range append(procfs.UsedPages(p.threads[0].ID, a), machine.Extent{Start: a.End, End: a.End}) {
		if at < e.Start {
			p.untouched = append(p.untouched, machine.Extent{Start: at, End: e.Start})
		}
		if e.End-e.Start >= pieceSize {
			arena.PreferHugePages(data[e.Start-a.Start : e.End-a.Start])
		}
		for at = e.Start; at < e.End; at = min(at+pieceSize, e.End) {
			transfers = append(transfers, transfer{at, data[at-a.Start : min(at+pieceSize, e.End)-a.Start]})
		}
	}
	return transfers
}

// transfer copies on several threads, since the process waits meanwhile. It
// returns, in order, the ranges that the kernel refused.
func (p *Process) transfer(ctx context.Context, transfers []transfer) ([]machine.Extent, error) {
	const task, maxThreads = "copying memory", 8
	var next atomic.Int64
	total := int64(len(transfers))
	copied, errs := make([]int, total), make([]error, total)
	work := func(o Observer) {
		for i := next.Add(1) - 1; i < total && ctx.Err() == nil; i = next.Add(1) - 1 {
			o.Step(task, i, total)
			copied[i], errs[i] = p.live.memory.ReadAt(transfers[i].to, int64(transfers[i].from))
		}
	}
	var helpers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxThreads) - 1 {
		helpers.Go(func() { work(Observer{}) })
	}
	work(p.opts.Observer)
	helpers.Wait()
	p.opts.Observer.Step(task, total, total)

	var failed []machine.Extent
	for i, t := range transfers {
		if err := errs[i]; err != nil && !errors.Is(err, syscall.EFAULT) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, cmp.Or(ctx.Err(), err)
		}
		if copied[i] < len(t.to) {
			failed = append(failed, machine.Extent{Start: t.from + Addr(copied[i]), End: t.from + Addr(len(t.to))})
		}
	}
	return failed, ctx.Err()
}

// without marks ranges as missing. Each lies in one region that has data.
func without(regions []region, holes []machine.Extent, reason string) []region {
	var result []region
	for _, r := range regions {
		for ; len(holes) > 0 && holes[0].Start < r.end; holes = holes[1:] {
			h := holes[0]
			result = appendRegions(result, Mapping{Start: r.start, End: h.End}, reason, r.data[:h.Start-r.start])
			r.start, r.data = h.End, r.data[h.End-r.start:]
		}
		if r.start < r.end {
			result = append(result, r)
		}
	}
	return result
}
