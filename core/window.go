package core

import (
	"cmp"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/raw"
)

// localWindow is how much is read at once from a process on this machine.
const localWindow = 64 << 10

// A windowCache reads a mapping of a live process in whole windows, and keeps them.
type windowCache struct {
	from   io.ReaderAt
	bounds machine.Extent
	window uint64
	// copied, if not nil, is set once the process may have run on.
	copied *atomic.Pointer[memory]

	mu   sync.Mutex
	kept map[machine.Extent][]byte
}

func lazyRegion(m Mapping, c *windowCache) region {
	c.bounds = machine.Extent{Start: m.Start, End: m.End}
	return region{start: m.Start, end: m.End, lazy: c}
}

func (c *windowCache) view(a Addr, n int) (Addr, []byte, error) {
	start, data, err := c.viewIn(c.window, a, n)
	if err != nil && c.window > machine.PageSize {
		start, data, err = c.viewIn(machine.PageSize, a, n) // a guard page may lie before a
	}
	if c.copied != nil && c.copied.Load() != nil {
		return c.copied.Load().view(a, n) // Release overtook this read
	}
	return start, data, err
}

// view returns as much as it can around the n bytes at a. Callers of
// [Process.Span] count on having at least a page.
func (m *memory) view(a Addr, n int) (Addr, []byte, error) {
	if r := m.find(a); r != nil && uint64(n) <= uint64(r.end-a) {
		return r.view(a, n)
	}
	data, err := m.gather(a, n)
	return a, data, err
}

func (c *windowCache) viewIn(window uint64, a Addr, n int) (Addr, []byte, error) {
	end := a + Addr(n)
	e := machine.Extent{Start: max(a&^Addr(window-1), c.bounds.Start), End: min(Addr(raw.AlignUp(uint64(end), window)), c.bounds.End)}
	c.mu.Lock()
	defer c.mu.Unlock()
	data, ok := c.kept[e]
	err := io.ErrUnexpectedEOF
	if !ok {
		data, err = c.read(e)
		if c.kept == nil {
			c.kept = map[machine.Extent][]byte{}
		}
		// A failure is tried again page by page, and then gives its own reason.
		if err == nil || window > machine.PageSize {
			c.kept[e] = data
		}
	}
	if reached := e.Start + Addr(len(data)); reached < end {
		return 0, nil, &MemoryError{max(a, reached), unreadable + ": " + err.Error()}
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
