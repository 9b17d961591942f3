package core

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/camlscope/camlscope/core/internal/corefile"
	"github.com/camlscope/camlscope/internal/arena"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/procfs"
)

// A liveProcess is a process that is held still while it is read.
type liveProcess struct {
	// resume lets the process run. It may be called more than once.
	resume func()

	// A process on another machine has none of the rest.
	dir         string // in /proc
	pages       *procfs.Pages
	smaps       func() []procfs.Area
	descriptors func() []Descriptor // with their sockets not yet named
	source      func(mapping int) *windowCache
	size        string // of its address space, as the kernel writes it
	cancelTimer func() // nil without a limit on the pause

	mu      sync.Mutex             // held while the memory is copied
	storage arena.Arena            // holds the copy
	copied  atomic.Pointer[memory] // set just before the process runs on
	failure atomic.Pointer[error]  // why it ran on without a copy
}

// Live reports whether the target is a process rather than a file.
func (p *Process) Live() bool { return p.live != nil }

// loadLive describes a process on this machine. It goes through one of its threads,
// since the main thread may have exited.
func (p *Process) loadLive(tid int, resume func()) error {
	l := &liveProcess{dir: procfs.Dir(tid), pages: procfs.OpenPages(tid), resume: resume}
	p.live = l
	p.system = l.systemState(tid)
	l.size = l.addressSpace()
	maps, err := os.ReadFile(filepath.Join(l.dir, "maps"))
	if err == nil {
		p.auxv, err = os.ReadFile(filepath.Join(l.dir, "auxv"))
	}
	if err != nil || len(maps) == 0 {
		return fmt.Errorf("cannot read process %d: %w", p.pid, cmp.Or(err, procfs.ErrExited))
	}
	cmdline, _ := os.ReadFile(filepath.Join(l.dir, "cmdline"))
	p.args = strings.Split(strings.TrimSuffix(string(cmdline), "\x00"), "\x00")
	p.files.root = filepath.Join(l.dir, "root")
	p.files.cwd, _ = os.Readlink(filepath.Join(l.dir, "cwd"))
	for i, t := range p.threads {
		p.threads[i].Name = procfs.ThreadName(t.ID)
	}
	areas := procfs.ParseMaps(string(maps))
	for _, a := range areas {
		p.mappings = append(p.mappings, a.Mapping)
	}
	source := func(i int) *windowCache {
		return &windowCache{from: l.pages.Reader(areas[i]), window: localWindow, copied: &l.copied}
	}
	l.source = source
	p.setLiveMemory(source)
	if err := p.findModules(p.auxv.Get(corefile.AtPhdr)); err != nil {
		return err
	}
	p.setLiveMemory(source)
	return nil
}

// addressSpace returns how many pages the process has mapped, or "" if it has exited.
func (l *liveProcess) addressSpace() string {
	text, _ := os.ReadFile(filepath.Join(l.dir, "statm"))
	pages, _, _ := strings.Cut(string(text), " ")
	return pages
}

// systemState reads the clocks now, and the rest when it is first wanted.
func (l *liveProcess) systemState(tid int) systemState {
	clocks := procfs.Clocks(tid)
	l.smaps = sync.OnceValue(func() []procfs.Area {
		text, _ := os.ReadFile(filepath.Join(l.dir, "smaps")) // empty once it has exited
		return procfs.ParseMaps(string(text))
	})
	l.descriptors = sync.OnceValue(func() []Descriptor {
		all, _ := procfs.Descriptors(tid) // nil says that they are not known
		return all
	})
	return systemState{
		clocks: &clocks,
		descriptors: sync.OnceValue(func() []Descriptor {
			all := slices.Clone(l.descriptors())
			procfs.NameSockets(tid, all)
			return all
		}),
		residency: sync.OnceValues(func() (all []Residency, pages []machine.Extent) {
			for _, a := range l.smaps() {
				all = append(all, a.Residency)
				pages = append(pages, l.pages.Resident(a)...)
			}
			return all, pages
		}),
	}
}

// close lets the process run, after any copy that is under way.
func (l *liveProcess) close() error {
	if l.cancelTimer != nil {
		l.cancelTimer()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.resume()
	if l.pages != nil {
		l.pages.Close()
	}
	return l.storage.Free()
}

// setLiveMemory reads each mapping from its source as it is needed, except for
// code: the files have that without a debugger's breakpoints.
func (p *Process) setLiveMemory(source func(mapping int) *windowCache) {
	var regions []region
	for i, m := range p.mappings {
		code := p.ModuleAt(m.Start).original(m)
		switch {
		case m.Perm&Exec != 0 && m.Perm&Write == 0 && code != nil:
			regions = appendRegions(regions, m, pastFile, code)
		case m.Perm&Read == 0:
			regions = appendRegions(regions, m, noAccess)
		default:
			regions = append(regions, lazyRegion(m, source(i)))
		}
	}
	p.setMemory(regions)
}

const pastFile = "lies past the end of the file that it maps"
