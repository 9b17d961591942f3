package core

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/camlscope/camlscope/core/internal/corefile"
	"github.com/camlscope/camlscope/core/internal/elfimage"
	"github.com/camlscope/camlscope/internal/machine"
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
	// Previous is as [Options.Previous].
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
		p.follow(cmp.Or(b.Previous, o.Previous))
		if b.Memory == nil {
			return p.loadLive(p.threads[0].ID, func() {})
		}
		return p.loadRemote(b)
	})
}

// Advance makes p, which was borrowed on this machine, stand for a later stop, at a
// small part of the cost of [Borrow]. Only its threads and its memory are read anew.
// It does nothing, and returns false, if the size of the address space has changed.
func (p *Process) Advance(threads []Thread) bool {
	l := p.live
	if l == nil || l.source == nil || l.size == "" || l.addressSpace() != l.size {
		return false
	}
	p.threads = slices.Clone(threads)
	p.setLiveMemory(l.source)
	return true
}

// follow offers p the modules and files of old, if that is an earlier stop of it.
func (p *Process) follow(old *Process) {
	if old != nil && old.pid == p.pid && !old.closed.Load() {
		p.inherited, p.files.arena, p.files.carried = old.modules, old.files.arena.Share(), old.files.all()
	}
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
	image, err := p.arena.MapPath(p.opts.Exe)
	if err != nil {
		return errors.New("a process on another machine needs a copy of its executable; give its path with --exe")
	}
	h, err := elfimage.ParseHeaders(image)
	if err != nil {
		return &wrongFileError{local: p.opts.Exe, difference: "it is " + err.Error()}
	}
	base := b.ExeBias - newModule("", 0, h).Bias
	p.live = &liveProcess{resume: func() {}}
	source := func(int) *windowCache { return &windowCache{from: b.Memory, window: machine.PageSize} }
	p.args = []string{p.opts.Exe}
	p.mappings = []Mapping{{Start: machine.PageSize, End: userSpaceEnd, Perm: Read | Write}}
	p.setLiveMemory(source)
	files, err := p.linkedFiles(p.opts.Exe, base)
	if err != nil {
		return err
	}
	p.mappings = nil
	at := Addr(machine.PageSize)
	for _, s := range corefile.WithFiles(nil, append(files, Mapping{Start: userSpaceEnd, End: userSpaceEnd + machine.PageSize})) {
		if at < s.Start {
			p.mappings = append(p.mappings, Mapping{Start: at, End: s.Start, Perm: Read | Write})
		}
		at = s.End
		if s.File != "" {
			p.mappings = append(p.mappings, s.Mapping)
		}
	}
	p.setLiveMemory(source)
	if err := p.findModules(base); err != nil {
		return err
	}
	p.setLiveMemory(source)
	return nil
}
