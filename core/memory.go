package core

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"sync/atomic"
)

// le is the byte order of both architectures.
var le = binary.LittleEndian

// A MemoryError says why the memory at an address cannot be read.
type MemoryError struct {
	Addr Addr
	// Reason completes a sentence about the address, as in "is not mapped".
	Reason string
}

func (e *MemoryError) Error() string { return fmt.Sprintf("address %s %s", e.Addr, e.Reason) }

const notMapped = "is not mapped"

// A region is a range of memory with one source. Exactly one of data, lazy and
// missing is set.
type region struct {
	start, end Addr
	data       []byte
	lazy       source
	missing    string // a MemoryError's reason
}

// A source supplies a region's bytes on demand.
type source interface {
	// view returns a part of the region that covers the n bytes at a.
	view(a Addr, n int) (start Addr, data []byte, err error)
}

func (r *region) view(a Addr, n int) (Addr, []byte, error) {
	switch {
	case r.data != nil:
		return r.start, r.data, nil
	case r.lazy != nil:
		return r.lazy.view(a, n)
	}
	return 0, nil, &MemoryError{a, r.missing}
}

// memory is an address space.
type memory struct {
	regions []region // sorted and disjoint
	// recent spares most reads the search: it holds the region last found
	// for each megabyte, modulo its length.
	recent [4096]atomic.Pointer[region]
}

// setMemory installs sorted regions, joining those that continue one another
// in the same file so that views reach as far as they can.
func (p *Process) setMemory(regions []region) {
	m := new(memory)
	for _, r := range regions {
		if n := len(m.regions); n == 0 || !m.regions[n-1].absorb(r) {
			m.regions = append(m.regions, r)
		}
	}
	p.memory.Store(m)
}

func (r *region) absorb(next region) bool {
	n := len(r.data)
	if r.end != next.start || len(next.data) == 0 || cap(r.data) < n+len(next.data) || &r.data[:n+1][n] != &next.data[0] {
		return false
	}
	r.end, r.data = next.end, r.data[:n+len(next.data)]
	return true
}

// find returns the region that holds a, or nil.
func (m *memory) find(a Addr) *region {
	slot := &m.recent[a>>20%Addr(len(m.recent))]
	if r := slot.Load(); r != nil && r.start <= a && a < r.end {
		return r
	}
	lo, hi := 0, len(m.regions)
	for lo < hi {
		switch mid := int(uint(lo+hi) >> 1); {
		case a >= m.regions[mid].end:
			lo = mid + 1
		case a < m.regions[mid].start:
			hi = mid
		default:
			slot.Store(&m.regions[mid])
			return &m.regions[mid]
		}
	}
	return nil
}

// Span returns the largest contiguous view of memory around a, and the address
// of its first byte. The memory next to a span may be readable too. While a
// live process is held, a span is a window of bounded size.
func (p *Process) Span(a Addr) (start Addr, data []byte, err error) {
	r := p.memory.Load().find(a)
	if r == nil {
		return 0, nil, &MemoryError{a, notMapped}
	}
	start, data, err = r.view(a, 1)
	return start, data[:len(data):len(data)], err
}

// Bytes returns the n bytes at a, without a copy where it can. It allocates
// nothing unless all of them are there.
func (p *Process) Bytes(a Addr, n int) ([]byte, error) {
	m := p.memory.Load()
	if r := m.find(a); r != nil {
		if off := uint64(a - r.start); off < uint64(len(r.data)) && uint64(n) <= uint64(len(r.data))-off {
			end := off + uint64(n)
			return r.data[off:end:end], nil
		}
	}
	return m.gather(a, n)
}

// gather is the slow path of Bytes: lazy regions, several regions, or none.
func (m *memory) gather(a Addr, n int) ([]byte, error) {
	end := a + Addr(n)
	if n < 0 || end < a {
		return nil, &MemoryError{a, "starts a range that runs past the end of memory"}
	}
	if err := m.check(a, end); err != nil {
		return nil, err
	}
	var joined []byte
	for at := a; at < end; {
		r := m.find(at)
		size := int(min(end, r.end) - at)
		start, data, err := r.view(at, size)
		if err != nil {
			return nil, err
		}
		piece := data[at-start:][:size:size]
		if size == n {
			return piece, nil
		}
		if joined == nil {
			joined = make([]byte, 0, n)
		}
		joined = append(joined, piece...)
		at += Addr(size)
	}
	return joined, nil
}

// check returns an error for the first address from a to end that has no source.
func (m *memory) check(a, end Addr) error {
	for a < end {
		r := m.find(a)
		if r == nil {
			return &MemoryError{a, notMapped}
		}
		if r.missing != "" {
			return &MemoryError{a, r.missing}
		}
		a = r.end
	}
	return nil
}

// Word returns the 64-bit word at a.
func (p *Process) Word(a Addr) (uint64, error) {
	b, err := p.Bytes(a, 8)
	if err != nil {
		return 0, err
	}
	return le.Uint64(b), nil
}

// Uint32 returns the 32-bit integer at a.
func (p *Process) Uint32(a Addr) (uint32, error) {
	b, err := p.Bytes(a, 4)
	if err != nil {
		return 0, err
	}
	return le.Uint32(b), nil
}

// CString returns the NUL-terminated string at a. One longer than limit bytes
// is an error.
func (p *Process) CString(a Addr, limit int) (string, error) {
	var text []byte
	for len(text) <= limit {
		at := a + Addr(len(text))
		start, data, err := p.Span(at)
		if err != nil {
			return "", err
		}
		data = data[at-start:]
		if room := limit - len(text); len(data) > room {
			data = data[:room+1]
		}
		if n := bytes.IndexByte(data, 0); n >= 0 {
			return string(text) + string(data[:n]), nil
		}
		text = append(text, data...)
	}
	return "", &MemoryError{a, fmt.Sprintf("holds no C string of up to %d bytes", limit)}
}
