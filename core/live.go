package core

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
	p.live = &liveProcess{dir: procDir(tid), memory: processMemory(tid), resume: resume}
	maps, err := os.ReadFile(filepath.Join(p.live.dir, "maps"))
	if err == nil {
		p.auxv, err = os.ReadFile(filepath.Join(p.live.dir, "auxv"))
	}
	if err != nil || len(maps) == 0 {
		return fmt.Errorf("cannot read process %d: %w", p.pid, cmp.Or(err, errExited))
	}
	cmdline, _ := os.ReadFile(filepath.Join(p.live.dir, "cmdline"))
	p.args = strings.Split(strings.TrimSuffix(string(cmdline), "\x00"), "\x00")
	p.files.root = filepath.Join(p.live.dir, "root")
	p.files.cwd, _ = os.Readlink(filepath.Join(p.live.dir, "cwd"))
	for i, t := range p.threads {
		name, _ := os.ReadFile(filepath.Join(procDir(t.ID), "comm"))
		p.threads[i].Name = strings.TrimSuffix(string(name), "\n")
	}
	for _, a := range parseMaps(string(maps)) {
		p.mappings = append(p.mappings, a.Mapping)
	}
	const window = 64 << 10
	p.setLiveMemory(window)
	if err := p.findModules(p.auxv.get(atPhdr)); err != nil {
		return err
	}
	p.setLiveMemory(window)
	return nil
}

var errExited = errors.New("it has exited")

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
	return region{start: m.Start, end: m.End, lazy: &windowCache{from: l.memory, bounds: extent{m.Start, m.End}, window: window}}
}

// A windowCache reads a mapping in whole windows, and keeps them.
type windowCache struct {
	from   io.ReaderAt
	bounds extent
	window uint64

	mu   sync.Mutex
	kept map[extent][]byte
}

func (c *windowCache) view(a Addr, n int) (Addr, []byte, error) {
	e := extent{max(a&^Addr(c.window-1), c.bounds.start), min(Addr(alignUp(uint64(a)+uint64(n), c.window)), c.bounds.end)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if data, ok := c.kept[e]; ok {
		return e.start, data, nil
	}
	data, err := c.read(e)
	if reached := e.start + Addr(len(data)); reached < a+Addr(n) {
		return 0, nil, &MemoryError{max(a, reached), "cannot be read from the process: " + err.Error()}
	}
	if err == nil {
		if c.kept == nil {
			c.kept = map[extent][]byte{}
		}
		c.kept[e] = data
	}
	return e.start, data, nil
}

// read returns as much of e as it can. It allocates as the bytes arrive, since
// the bounds of a remote process's mappings are not known.
func (c *windowCache) read(e extent) ([]byte, error) {
	var data []byte
	for at := e.start; at < e.end; at = e.start + Addr(len(data)) {
		size := min(int(e.end-at), max(len(data), int(c.window)))
		data = slices.Grow(data, size)
		n, err := c.from.ReadAt(data[len(data):][:size], int64(at))
		if data = data[:len(data)+n]; n < size {
			return data, cmp.Or(err, io.ErrUnexpectedEOF)
		}
	}
	return data, nil
}
