package lang

import (
	"iter"
	"unsafe"

	"github.com/camlscope/camlscope/core"
)

// Writable yields the memory in which a runtime can keep its state, a stretch at
// a time: anonymous mappings, and the data of the executable and its libraries.
func Writable(p *core.Process) iter.Seq2[core.Addr, []byte] {
	return func(yield func(core.Addr, []byte) bool) {
		for _, m := range p.Mappings() {
			if m.Perm&core.Write == 0 || m.File != "" && p.ModuleAt(m.Start) == nil {
				continue
			}
			for at := m.Start; at < m.End; {
				start, data, err := p.Span(at)
				if err != nil {
					break
				}
				data = data[at-start : min(core.Addr(len(data)), m.End-start)]
				if !yield(at, data) {
					return
				}
				at = at.Add(int64(max(len(data), 1)))
			}
		}
	}
}

// Words views memory as words. Every supported processor is little-endian and
// loads unaligned words.
func Words(data []byte) []uint64 {
	return unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/8)
}

// ReadWords returns the n words at addr, or nil if any of them cannot be read.
func ReadWords(p *core.Process, addr core.Addr, n int) []uint64 {
	const most = 1 << 40
	if n <= 0 || n > most {
		return nil
	}
	data, err := p.Bytes(addr, 8*n)
	if err != nil {
		return nil
	}
	return Words(data)
}
