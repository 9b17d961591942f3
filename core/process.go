// Package core reads a stopped Linux process: its memory, mappings, threads and
// symbols. The process may be in a core file, in a snapshot, alive, or held by
// a debugger. The package knows no programming language.
//
// Memory is mapped, never loaded whole, and never trusted. What is missing is
// an error that gives the address and the reason; it never reads as zeroes.
package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sort"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/camlscope/camlscope/core/internal/corefile"
	"github.com/camlscope/camlscope/internal/arena"
	"github.com/camlscope/camlscope/internal/machine"
)

// Options says how to open a target. The zero value is ready to use.
type Options struct {
	// Exe is the executable, if it is not where the target says.
	Exe string
	// Sysroot is a folder that stands for the target's root directory.
	Sysroot string
	// Observer hears of warnings and progress.
	Observer Observer
	// MaxUnpacked limits the bytes that a compressed core may take once
	// unpacked. Zero means DefaultMaxUnpacked.
	MaxUnpacked int64
	// MaxMemory, if not zero, limits the memory that copying and analysing the target
	// may take, besides its mapped files. What does not fit goes to temporary files.
	// The limit is otherwise what the machine and the cgroup have free.
	MaxMemory int64
	// Previous, if not nil, is the same live process at an earlier stop. Modules
	// that are still loaded are taken over, the same pointers with their indexes.
	// Close it afterwards, as usual.
	Previous *Process
	// MaxPause, if not zero, releases a live process that is still stopped after
	// this long, as [Process.Release] does. A large process gets as long as its
	// copy would take, about a second for each gigabyte.
	MaxPause time.Duration
	// WillRelease refuses a live process, without stopping it, if there is no room
	// for the copy that [Process.Release] makes.
	WillRelease bool
}

// DefaultMaxUnpacked is the default of [Options.MaxUnpacked].
const DefaultMaxUnpacked = 64 << 30

// An Observer hears what happens during long or doubtful work.
// Any function may be nil.
type Observer struct {
	// Note receives a warning for the user.
	Note func(string)
	// Remark receives those warnings that are about one expression or request, and
	// not about the target as a whole. If it is nil, Note does.
	Remark func(string)
	// Progress is called as a task advances, last with done equal to total.
	Progress func(task string, done, total int64)
}

// Notef formats a warning and passes it on.
func (o Observer) Notef(format string, args ...any) {
	if o.Note != nil {
		o.Note(fmt.Sprintf(format, args...))
	}
}

// Remarkf is Notef for a warning about one expression or request.
func (o Observer) Remarkf(format string, args ...any) {
	if o.Remark != nil {
		o.Note = o.Remark
	}
	o.Notef(format, args...)
}

// Step reports that done of total units of a task are finished.
func (o Observer) Step(task string, done, total int64) {
	if o.Progress != nil {
		o.Progress(task, done, total)
	}
}

// A Process is a program stopped at one instant. It is safe for concurrent
// reads. The slices that its methods return are read-only, and those that view
// memory or files are valid until Close.
type Process struct {
	opts     Options
	arch     Arch
	pid      int
	args     []string
	auxv     corefile.Auxv
	threads  []Thread
	mappings []Mapping // sorted and disjoint
	memory   atomic.Pointer[memory]
	exe      *Module
	modules  []*Module // the executable first
	partial  []string
	system   systemState
	// untouched lists, in order, ranges known to hold only zeroes.
	untouched []machine.Extent
	live      *liveProcess // nil for a file
	files     fileSystem
	arena     arena.Arena
	// inherited are the modules of an earlier stop of the same process.
	inherited []*Module
	// freeMemory, if not zero, is what this machine had just before the stop, so that the process does not wait while that is read.
	freeMemory uint64
	closed     atomic.Bool
}

// Open opens a core file, or attaches to a process given by its id. An existing
// file wins over a number. A live process stays stopped until Release or Close.
func Open(ctx context.Context, target string, o Options) (*Process, error) {
	return newProcess(o, func(p *Process) error { return p.open(ctx, target) })
}

// newProcess makes a Process that load fills in.
func newProcess(o Options, load func(*Process) error) (*Process, error) {
	if o.Sysroot != "" {
		if info, err := os.Stat(o.Sysroot); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("the sysroot %s is not a folder", o.Sysroot)
		}
	}
	p := &Process{opts: o, system: unknownSystemState()}
	p.files = fileSystem{sysroot: o.Sysroot, arena: new(arena.Arena)}
	p.setMemory(nil)
	err := load(p)
	p.opts.Previous, p.inherited = nil, nil // or each stop would keep all before it
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Process) open(ctx context.Context, target string) error {
	if _, err := os.Stat(target); errors.Is(err, fs.ErrNotExist) {
		if pid, err := strconv.Atoi(target); err == nil {
			return p.attach(ctx, pid)
		}
		return fmt.Errorf("%s: no such file; a target is a core file or a process id", target)
	}
	return p.openCore(ctx, target)
}

// Close lets a live process run on, and frees everything that p holds.
func (p *Process) Close() error {
	if p.closed.Swap(true) {
		return nil
	}
	var err error
	if p.live != nil {
		err = p.live.close()
	}
	p.setMemory(nil)
	return errors.Join(err, p.arena.Free(), p.files.arena.Free())
}

// Err says why what is read from p can no longer be trusted: one of its files was
// written to, or its pause ran out and its memory could not be copied. Reading
// past the end of a file that was cut is a fault; see [runtime/debug.SetPanicOnFault].
func (p *Process) Err() error {
	if p.live != nil && p.live.failure.Load() != nil {
		return *p.live.failure.Load()
	}
	if path := cmp.Or(p.arena.Changed(), p.files.arena.Changed()); path != "" {
		return fmt.Errorf("%s was truncated or changed while it was open; open the target again", path)
	}
	return nil
}

// Arch returns the processor that the target ran on.
func (p *Process) Arch() Arch { return p.arch }

// PID returns the target's process id.
func (p *Process) PID() int { return p.pid }

// Args returns the target's command line.
func (p *Process) Args() []string { return p.args }

// Threads returns the target's threads. One that took a fatal signal is first.
func (p *Process) Threads() []Thread { return p.threads }

// MaxMemory returns [Options.MaxMemory].
func (p *Process) MaxMemory() int64 { return p.opts.MaxMemory }

// Observer returns the observer that p was opened with.
func (p *Process) Observer() Observer { return p.opts.Observer }

// Partial says why memory that the process had is missing from the target.
// It is empty for a whole one.
func (p *Process) Partial() []string { return p.partial }

// markPartial records why memory is missing.
func (p *Process) markPartial(format string, args ...any) {
	p.partial = append(p.partial, fmt.Sprintf(format, args...))
}

// Mappings returns the target's address space, in order.
func (p *Process) Mappings() []Mapping { return p.mappings }

// MappingAt returns the mapping that holds a.
func (p *Process) MappingAt(a Addr) (Mapping, bool) {
	i := sort.Search(len(p.mappings), func(i int) bool { return p.mappings[i].End > a })
	if i == len(p.mappings) || a < p.mappings[i].Start {
		return Mapping{}, false
	}
	return p.mappings[i], true
}

// Executable returns the main program.
func (p *Process) Executable() *Module { return p.exe }

// Modules returns the executable, then its shared libraries.
func (p *Process) Modules() []*Module { return p.modules }

// ModuleAt returns the module whose code or data lies at a, or nil.
func (p *Process) ModuleAt(a Addr) *Module {
	i := slices.IndexFunc(p.modules, func(m *Module) bool { return m.start <= a && a < m.end })
	if i < 0 {
		return nil
	}
	return p.modules[i]
}

// ReadFile returns the contents of a file as the target sees it: in its own
// root directory, under the sysroot, or carried by a snapshot. A relative path
// starts at the target's working directory. Dump carries every file read so.
func (p *Process) ReadFile(path string) ([]byte, error) {
	return p.files.read(path, func() ([]byte, error) {
		if m := p.exe; m.whole && !m.derived && (path == m.Path || path == "/proc/self/exe") {
			return m.image, nil
		}
		return p.files.open(path)
	})
}
