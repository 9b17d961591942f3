package core

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/core/internal/corefile"
	"github.com/camlscope/camlscope/core/internal/machine"
	"github.com/camlscope/camlscope/core/internal/procfs"
	"github.com/camlscope/camlscope/core/internal/raw"
)

// A liveProcess is a process that is held still while it is read.
type liveProcess struct {
	dir    string // in /proc; empty for a process on another machine
	memory io.ReaderAt
	// resume lets the process run. It may be called more than once.
	resume func()

	mu       sync.Mutex
	released bool
}

// Live reports whether the target is a process rather than a file.
func (p *Process) Live() bool { return p.live != nil }

// loadLive describes a process on this machine, whose threads are stopped.
// It goes through one of those, since the main thread may have exited.
func (p *Process) loadLive(resume func()) error {
	tid := p.threads[0].ID
	p.live = &liveProcess{dir: procfs.Dir(tid), memory: procfs.Memory(tid), resume: resume}
	maps, err := os.ReadFile(filepath.Join(p.live.dir, "maps"))
	if err == nil {
		p.auxv, err = os.ReadFile(filepath.Join(p.live.dir, "auxv"))
	}
	if err != nil || len(maps) == 0 {
		return fmt.Errorf("cannot read process %d: %w", p.pid, cmp.Or(err, procfs.ErrExited))
	}
	cmdline, _ := os.ReadFile(filepath.Join(p.live.dir, "cmdline"))
	p.args = strings.Split(strings.TrimSuffix(string(cmdline), "\x00"), "\x00")
	p.files.root = filepath.Join(p.live.dir, "root")
	p.files.cwd, _ = os.Readlink(filepath.Join(p.live.dir, "cwd"))
	for i, t := range p.threads {
		p.threads[i].Name = procfs.ThreadName(t.ID)
	}
	for _, a := range procfs.ParseMaps(string(maps)) {
		p.mappings = append(p.mappings, a.Mapping)
	}
	const window = 64 << 10
	p.setLiveMemory(window)
	if err := p.findModules(p.auxv.Get(corefile.AtPhdr)); err != nil {
		return err
	}
	p.setLiveMemory(window)
	return nil
}

// setLiveMemory reads each mapping from the process as it is needed, except for
// code: the files have that without a debugger's breakpoints.
func (p *Process) setLiveMemory(window uint64) {
	var regions []region
	for _, m := range p.mappings {
		code := p.ModuleAt(m.Start).original(m)
		switch {
		case m.Perm&Exec != 0 && m.Perm&Write == 0 && code != nil:
			regions = appendRegions(regions, m, pastFile, code)
		case m.Perm&Read == 0:
			regions = appendRegions(regions, m, noAccess)
		default:
			regions = append(regions, p.live.region(m, window))
		}
	}
	p.setMemory(regions)
}

const pastFile = "lies past the end of the file that it maps"

func (l *liveProcess) region(m Mapping, window uint64) region {
	return region{start: m.Start, end: m.End, lazy: &windowCache{from: l.memory, bounds: machine.Extent{Start: m.Start, End: m.End}, window: window}}
}

// A windowCache reads a mapping in whole windows, and keeps them.
type windowCache struct {
	from   io.ReaderAt
	bounds machine.Extent
	window uint64

	mu   sync.Mutex
	kept map[machine.Extent][]byte
}

func (c *windowCache) view(a Addr, n int) (Addr, []byte, error) {
	e := machine.Extent{max(a&^Addr(c.window-1), c.bounds.Start), min(Addr(raw.AlignUp(uint64(a)+uint64(n), c.window)), c.bounds.End)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if data, ok := c.kept[e]; ok {
		return e.Start, data, nil
	}
	data, err := c.read(e)
	if reached := e.Start + Addr(len(data)); reached < a+Addr(n) {
		return 0, nil, &MemoryError{max(a, reached), "cannot be read from the process: " + err.Error()}
	}
	if err == nil {
		if c.kept == nil {
			c.kept = map[machine.Extent][]byte{}
		}
		c.kept[e] = data
	}
	return e.Start, data, nil
}

// read returns as much of e as it can. It allocates as the bytes arrive, since
// the bounds of a remote process's mappings are not known.
func (c *windowCache) read(e machine.Extent) ([]byte, error) {
	var data []byte
	for at := e.Start; at < e.End; at = e.Start + Addr(len(data)) {
		size := min(int(e.End-at), max(len(data), int(c.window)))
		data = slices.Grow(data, size)
		n, err := c.from.ReadAt(data[len(data):][:size], int64(at))
		data = data[:len(data)+n]
		if n < size {
			return data, cmp.Or(err, io.ErrUnexpectedEOF)
		}
	}
	return data, nil
}
