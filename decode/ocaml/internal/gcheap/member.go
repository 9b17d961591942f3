package gcheap

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// These tests are for a process that is still running, whose regions cannot be
// listed. They read it through word, which gives 0 for what cannot be read.

// InChunk reports whether a lies in the 4.x major heap that starts with the chunk first.
func InChunk(rel *release.Release, first, a core.Addr, word func(core.Addr) core.Addr) bool {
	for chunk := first; chunk != 0 && chunk <= a; {
		head := chunk.Add(-rel.ChunkHead)
		next := word(head + chunkNext)
		if a < chunk+word(head+chunkSize) || next <= chunk { // they are in order of address
			return a < chunk+word(head+chunkSize)
		}
		chunk = next
	}
	return false
}

// InSharedHeap reports whether a lies in a 5.x pool, or is a large block, that
// a domain owns. isState tells a domain's state from any other word.
func InSharedHeap(rel *release.Release, a core.Addr, word func(core.Addr) core.Addr, isState func(core.Addr) bool) bool {
	for pool := a &^ (pageSize - 1); a-pool < poolSize; pool -= pageSize {
		if isState(word(pool+poolOwner)) && uint32(word(pool+poolClass)) < sizeClasses && word(pool+poolNext)%pageSize == 0 {
			return a > pool+poolHeader
		}
	}
	header := a - repr.WordSize
	return int64(repr.Header(word(header)).Wosize()) >= rel.SlotWords[sizeClasses-1] && isState(word(header-largeHeader+largeOwner))
}

// Offsets in the head of a chunk.
const chunkSize, chunkNext = 16, 24
