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
		return errExited
	}
	areas := parseMaps(string(smaps))
	var size uint64
	for _, a := range areas {
		if p.mustCopy(a) {
			size += a.Size()
		}
	}
	// One reservation keeps neighbours in the process next to each other.
	room, err := p.arena.reserve(size)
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
func (p *Process) mustCopy(a area) bool {
	m := p.ModuleAt(a.Start)
	switch {
	case a.Perm&Read == 0 || a.dontDump || a.kernel && m == nil:
		return false
	case m.original(a.Mapping) != nil:
		return a.Perm&Write != 0 || a.private > 0 && a.Perm&Exec == 0
	}
	return a.File == "" || a.private > 0 || m != nil || a.shared && a.deleted
}

func (p *Process) appendUncopied(regions []region, a area) []region {
	original := p.ModuleAt(a.Start).original(a.Mapping)
	switch {
	case a.Perm&Read == 0 || a.kernel:
		return appendRegions(regions, a.Mapping, noAccess)
	case original != nil:
		return appendRegions(regions, a.Mapping, pastFile, original)
	case a.dontDump:
		return appendRegions(regions, a.Mapping, excluded)
	}
	return append(regions, p.live.region(a.Mapping, 64<<10))
}

// appendTransfers plans the copy of an area's used pages into data, in pieces
// small enough to share among threads, and records the untouched ones.
func (p *Process) appendTransfers(transfers []transfer, a area, data []byte) []transfer {
	const pieceSize = 4 << 20
	at := a.Start
	for _, e := range append(p.live.used(a), extent{a.End, a.End}) {
		if at < e.start {
			p.untouched = append(p.untouched, extent{at, e.start})
		}
		if e.end-e.start >= pieceSize {
			preferHugePages(data[e.start-a.Start : e.end-a.Start])
		}
		for at = e.start; at < e.end; at = min(at+pieceSize, e.end) {
			transfers = append(transfers, transfer{at, data[at-a.Start : min(at+pieceSize, e.end)-a.Start]})
		}
	}
	return transfers
}

// used returns the parts of an area that may hold anything but zeroes: for
// anonymous memory, the pages that are present or swapped out.
func (l *liveProcess) used(a area) []extent {
	const presentOrSwapped = 3 << 62
	all := []extent{{a.Start, a.End}}
	if a.File != "" || a.shared || a.kernel || a.private >= a.Size() {
		return all
	}
	pagemap, err := os.Open(filepath.Join(l.dir, "pagemap"))
	if err != nil {
		return all
	}
	defer pagemap.Close()
	if a.private == 0 {
		return nil
	}
	var used []extent
	page := Addr(os.Getpagesize())
	buf := make([]byte, min(8*(a.End-a.Start)/page, 1<<18))
	for at := a.Start; at < a.End; {
		entries := clip(buf, 0, uint64(8*((a.End-at)/page)))
		if _, err := pagemap.ReadAt(entries, int64(8*(at/page))); err != nil {
			return all
		}
		for ; len(entries) > 0; entries, at = entries[8:], at+page {
			switch n := len(used); {
			case le.Uint64(entries)&presentOrSwapped == 0:
			case n > 0 && used[n-1].end == at:
				used[n-1].end += page
			default:
				used = append(used, extent{at, at + page})
			}
		}
	}
	return used
}

// transfer copies on several threads, since the process waits meanwhile. It
// returns, in order, the ranges that the kernel refused.
func (p *Process) transfer(ctx context.Context, transfers []transfer) ([]extent, error) {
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

	var failed []extent
	for i, t := range transfers {
		if err := errs[i]; err != nil && !errors.Is(err, syscall.EFAULT) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, cmp.Or(ctx.Err(), err)
		}
		if copied[i] < len(t.to) {
			failed = append(failed, extent{t.from + Addr(copied[i]), t.from + Addr(len(t.to))})
		}
	}
	return failed, ctx.Err()
}

// without marks ranges as missing. Each lies in one region that has data.
func without(regions []region, holes []extent, reason string) []region {
	var result []region
	for _, r := range regions {
		for ; len(holes) > 0 && holes[0].start < r.end; holes = holes[1:] {
			h := holes[0]
			result = appendRegions(result, Mapping{Start: r.start, End: h.end}, reason, r.data[:h.start-r.start])
			r.start, r.data = h.end, r.data[h.end-r.start:]
		}
		if r.start < r.end {
			result = append(result, r)
		}
	}
	return result
}
