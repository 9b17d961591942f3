package core

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/camlscope/camlscope/internal/arena"
	"github.com/camlscope/camlscope/internal/procfs"
)

// Release copies the memory that a live process uses, and lets it run on; later
// reads see the copy. Files that the process maps as data are not copied, and
// are read as they are by then. For a file, or a second time, it does nothing.
//
// A copy that would take over half of the free memory goes to a file without a
// name. If Release fails or is cancelled, the process stays stopped and readable.
func (p *Process) Release(ctx context.Context) error {
	if p.live == nil || p.live.pages == nil || p.live.copied.Load() != nil {
		return nil
	}
	// An observer may block, as on a paused terminal, so the copy never waits for it.
	const task, interval = "copying memory", 50 * time.Millisecond
	var progress copyProgress
	ended := make(chan error, 1)
	go func() { ended <- p.release(ctx, &progress) }()
	for {
		select {
		case err := <-ended:
			p.opts.Observer.Step(task, progress.total.Load(), progress.total.Load())
			return err
		case <-time.After(interval):
			if done, total := progress.done.Load(), progress.total.Load(); done < total {
				p.opts.Observer.Step(task, done, total)
			}
		}
	}
}

// copyProgress counts bytes.
type copyProgress struct{ done, total atomic.Int64 }

func (p *Process) release(ctx context.Context, progress *copyProgress) error {
	l := p.live
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.copied.Load() != nil || p.closed.Load() {
		return nil
	}
	regions, err := p.copyMemory(ctx, progress)
	if err != nil {
		return errors.Join(fmt.Errorf("cannot copy the memory of process %d: %w", p.pid, err), l.storage.Free())
	}
	p.system.residency()
	l.descriptors()
	p.runOn(regions)
	return nil
}

// runOn lets the process run, and puts regions in place of its memory.
func (p *Process) runOn(regions []region) {
	p.setMemory(regions)
	p.live.copied.Store(p.memory.Load())
	p.live.resume()
}

// limitPause releases the process once [Options.MaxPause] has passed.
func (p *Process) limitPause() {
	const copyRate = 1 << 30 // bytes a second, on a modest machine
	copyTime := time.Duration(procfs.UsedMemory(p.threads[0].ID)>>10) * time.Second / (copyRate >> 10)
	ctx, cancel := context.WithCancel(context.Background())
	timer := time.AfterFunc(max(p.opts.MaxPause, copyTime), func() {
		err := p.release(ctx, new(copyProgress))
		if err != nil && ctx.Err() == nil {
			p.abandon(err)
		}
	})
	p.live.cancelTimer = func() {
		timer.Stop()
		cancel()
	}
}

// abandon lets the process run without a copy. Every later read fails.
func (p *Process) abandon(cause error) {
	l := p.live
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.copied.Load() != nil || p.closed.Load() {
		return
	}
	l.failure.Store(&cause)
	var regions []region
	for _, m := range p.mappings {
		regions = appendRegions(regions, m, "was not copied before the process ran on")
	}
	p.runOn(regions)
}

// Discard lets a live process run on without a copy of its memory. Then p is good
// only for closing, and as [Options.Previous] of a later stop.
func (p *Process) Discard() {
	if p.live == nil || p.live.pages == nil {
		return
	}
	if p.live.cancelTimer != nil {
		p.live.cancelTimer()
	}
	p.abandon(errors.New("the process has run on, and its memory was not copied"))
}

// availableMemory is a variable for the sake of tests.
var availableMemory = func() uint64 { return procfs.AvailableMemory(os.DirFS("/")) }

// scratchDirs is a variable for the sake of tests.
var scratchDirs = arena.ScratchDirs

// roomFor returns the folder that a copy of size bytes must go to, or "" if it fits in memory.
func (p *Process) roomFor(size uint64) (string, error) {
	available := p.freeMemory
	if available == 0 {
		available = availableMemory()
	}
	if p.opts.MaxMemory > 0 {
		available = min(available, uint64(p.opts.MaxMemory))
	}
	if size <= available/2 { // the analysis needs room too
		return "", nil
	}
	dirs := scratchDirs()
	for _, dir := range dirs {
		if size <= arena.DiskRoom(dir)/10*9 {
			return dir, nil
		}
	}
	return "", fmt.Errorf("it takes %d MB, with %d MB of memory free and no room on a disk in %s; set TMPDIR to a folder on a disk that has room",
		size/1e6, available/1e6, dirs[0])
}
