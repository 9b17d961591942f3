package sample

import (
	"io"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/machine"
)

const pageSize = machine.PageSize

// memory lays a sample's copy of the stack over the running process, whose
// pages it reads once for each sample.
type memory struct {
	from io.ReaderAt
	proc *core.Process

	stackAt core.Addr
	stack   []byte
	pages   map[core.Addr][]byte
	spare   [][]byte
	lastAt  core.Addr // of the page last used, which is nearly always the next one too
	last    []byte
	// failed is why the page at failedAt cannot be read. A search may ask for each word of it.
	failedAt core.Addr
	failed   error
	beyond   bool
}

func (m *memory) reset(s *Sample) {
	const maxSpare = 64
	for _, page := range m.pages {
		if len(m.spare) < maxSpare {
			m.spare = append(m.spare, page)
		}
	}
	if m.pages == nil || len(m.pages) > maxSpare {
		m.pages = map[core.Addr][]byte{}
	}
	clear(m.pages)
	m.stack, m.last, m.failed, m.beyond = nil, nil, nil, false
	if s != nil {
		m.stackAt, m.stack = s.Thread.Regs.SP, s.Stack
	}
}

func covers(start core.Addr, data []byte, a core.Addr, n int) bool {
	offset := uint64(a - start)
	return offset < uint64(len(data)) && uint64(n) <= uint64(len(data))-offset
}

// maxRead bounds one read, whose length may come from memory that has changed.
const maxRead = 1 << 28

// View implements [core.Viewer].
func (m *memory) View(a core.Addr, n int) (core.Addr, []byte, error) {
	if covers(m.stackAt, m.stack, a, n) {
		return m.stackAt, m.stack, nil
	}
	if covers(m.lastAt, m.last, a, n) {
		return m.lastAt, m.last, nil
	}
	if n > maxRead {
		return 0, nil, &core.MemoryError{Addr: a, Reason: "starts a range that is too long to read from a running process"}
	}
	start := a &^ (pageSize - 1)
	if int(a-start)+n > pageSize {
		data := make([]byte, n)
		return a, data, m.read(data, a)
	}
	if m.failed != nil && m.failedAt == start {
		return 0, nil, m.failed
	}
	page, ok := m.pages[start]
	if !ok {
		page = m.newPage()
		if err := m.read(page, start); err != nil {
			m.spare, m.failedAt, m.failed = append(m.spare, page), start, err
			return 0, nil, err
		}
		m.pages[start] = page
	}
	m.lastAt, m.last = start, page
	return start, page, nil
}

func (m *memory) newPage() []byte {
	if len(m.spare) == 0 {
		return make([]byte, pageSize)
	}
	page := m.spare[len(m.spare)-1]
	m.spare = m.spare[:len(m.spare)-1]
	return page
}

func (m *memory) read(data []byte, a core.Addr) error {
	if _, err := m.from.ReadAt(data, int64(a)); err != nil {
		return &core.MemoryError{Addr: a, Reason: "cannot be read from the process: " + err.Error()}
	}
	m.beyond = m.beyond || m.proc.ModuleAt(a) == nil
	return nil
}
