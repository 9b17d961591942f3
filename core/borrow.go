package core

import (
	"errors"
	"io"
	"slices"
)

// Borrowed describes a process that a debugger holds stopped.
type Borrowed struct {
	Arch Arch
	PID  int
	// Threads have their ids and registers, and a Signal where one is fatal.
	Threads []Thread
	// Memory reads the process, with addresses for offsets. Leave it nil for a
	// process on this machine, which is then read directly.
	//
	// With Memory, [Options.Exe] must name a copy of the executable, libraries
	// are found through the dynamic linker, and each gap between modules counts
	// as one writable mapping, of which only parts can be read.
	Memory io.ReaderAt
	// ExeBias is the executable's [Module.Bias]. It is needed only with Memory.
	ExeBias Addr
	// Previous, if not nil, is the same process at an earlier stop. Modules that
	// are still loaded are taken over with their indexes, which makes Borrow
	// cheap. Close it afterwards, as usual.
	Previous *Process
}

// Borrow reads a process that a debugger holds stopped. The result is good
// until the debugger resumes it; neither Release nor Close does that.
func Borrow(b Borrowed, o Options) (*Process, error) {
	if len(b.Threads) == 0 {
		return nil, errors.New("the process has no threads")
	}
	return newProcess(o, func(p *Process) error {
		p.arch, p.pid, p.threads = b.Arch, b.PID, slices.Clone(b.Threads)
		slices.SortStableFunc(p.threads, signalledFirst)
		if old := b.Previous; old != nil && old.pid == b.PID && !old.closed.Load() {
			p.inherited, p.files.arena, p.files.carried = old.modules, old.files.arena.share(), old.files.all()
		}
		if b.Memory == nil {
			return p.loadLive(func() {})
		}
		return p.loadRemote(b)
	})
}

// inherit returns the module that an earlier stop had at start, or nil.
func (p *Process) inherit(path string, start Addr) *Module {
	for _, m := range p.inherited {
		if m.Path == path && m.start == start {
			return m
		}
	}
	return nil
}

func signalledFirst(a, b Thread) int {
	switch {
	case a.Signal != nil && b.Signal == nil:
		return -1
	case a.Signal == nil && b.Signal != nil:
		return 1
	}
	return 0
}

func (p *Process) loadRemote(b Borrowed) error {
	const userSpaceEnd = 1 << 48
	image, err := p.arena.mapPath(p.opts.Exe)
	if err != nil {
		return errors.New("a process on another machine needs a copy of its executable; give its path with --exe")
	}
	h, err := parseHeaders(image)
	if err != nil {
		return &wrongFileError{place: p.opts.Exe, difference: "it is " + err.Error()}
	}
	base := b.ExeBias - newModule("", 0, h).Bias
	p.live = &liveProcess{memory: b.Memory, resume: func() {}}
	p.args = []string{p.opts.Exe}
	p.mappings = []Mapping{{Start: pageSize, End: userSpaceEnd, Perm: Read | Write}}
	p.setLiveMemory(pageSize)
	files, err := p.linkedFiles(p.opts.Exe, base)
	if err != nil {
		return err
	}
	p.mappings = nil
	at := Addr(pageSize)
	for _, s := range withFiles(nil, append(files, Mapping{Start: userSpaceEnd, End: userSpaceEnd + pageSize})) {
		if at < s.Start {
			p.mappings = append(p.mappings, Mapping{Start: at, End: s.Start, Perm: Read | Write})
		}
		if at = s.End; s.File != "" {
			p.mappings = append(p.mappings, s.Mapping)
		}
	}
	p.setLiveMemory(pageSize)
	if err := p.findModules(base); err != nil {
		return err
	}
	p.setLiveMemory(pageSize)
	return nil
}
