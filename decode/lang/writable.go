package lang

import (
	"iter"
	"runtime"
	"slices"
	"unsafe"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/mapped"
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

// ForwardPointers returns, in order, the addresses in writable memory whose words
// point from least to most bytes past themselves, and that wanted accepts. A struct
// that points to its own end is found so. Wanted is called from several goroutines at once.
func ForwardPointers(p *core.Process, least, most uint64, wanted func(at core.Addr, word uint64) bool) []core.Addr {
	const leastShare = 1 << 16 // words
	found := make([][]core.Addr, runtime.GOMAXPROCS(0))
	for start, data := range Writable(p) {
		words := Words(data)
		share := max(len(words)/len(found)+1, leastShare)
		mapped.Parallel((len(words)+share-1)/share, func(n int) {
			first := uint64(start) + 8*uint64(n*share) + least
			for i, w := range words[n*share : min((n+1)*share, len(words))] {
				if lowest := first + 8*uint64(i); w-lowest <= most-least && wanted(core.Addr(lowest-least), w) {
					found[n] = append(found[n], core.Addr(lowest-least))
				}
			}
		})
	}
	return slices.Sorted(slices.Values(slices.Concat(found...)))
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
