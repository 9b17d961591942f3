package gcheap

import (
	"iter"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// Pool returns the whole pool whose slots a PoolRegion is.
func (g Region) Pool() (start, end core.Addr) {
	start = g.Start &^ (pageSize - 1)
	return start, start + poolSize
}

// Offsets in a struct channel. In OCaml 5 its mutex is inline, and moves what follows.
const (
	channelEnd        = 16
	channelCurrent    = 24
	channelMax        = 32
	channelMutex      = 40
	channelBufferSize = 65536
)

// Channels yields each struct channel on the runtime's list, as far as that is sound.
func (r *Heap) Channels() iter.Seq[core.Addr] {
	next := int64(channelMutex + repr.WordSize)
	if r.Multicore() {
		next = channelMutex + r.MutexSize()
	}
	m := r.Peek()
	return m.List(m.Global("caml_all_opened_channels"), next)
}

// IsUnflushed reports whether a struct channel is open for output, and has data in its buffer.
func (r *Heap) IsUnflushed(channel core.Addr) bool {
	m := r.Peek()
	room := m.Addr(channel+channelEnd) - m.Addr(channel+channelCurrent)
	return m.Int32(channel) != -1 && m.Word(channel+channelMax) == 0 && room < channelBufferSize
}

// An Allocation is memory that the runtime has from malloc.
type Allocation struct {
	Addr  core.Addr
	Bytes int64
}

// ChannelParts returns the buffer and the name of a struct channel. Before 5.2 the buffer lies within it.
func (r *Heap) ChannelParts(channel core.Addr) (parts []Allocation) {
	m := r.Peek()
	end, closed := m.Addr(channel+channelEnd), m.Int32(channel) == -1
	if end-m.Addr(channel+channelCurrent) <= channelBufferSize && m.Err == nil && (!closed || !r.AtLeast(5, 2)) {
		parts = append(parts, Allocation{end - channelBufferSize, channelBufferSize})
	}
	if name := m.Addr(channel.Add(r.Reader().ChannelNameOffset())); name != 0 {
		parts = append(parts, Allocation{name, 1})
	}
	return parts
}

// SizeAfterCompaction estimates how much of the major heap would be resident after Gc.compact, given its live bytes.
func (r *Heap) SizeAfterCompaction(live int64) int64 {
	if !r.Multicore() { // it keeps the free space that space_overhead asks for
		const most = 1 << 20
		return live + live*min(int64(r.Peek().Global("caml_percent_free")), most)/100
	}
	// Blocks are rounded up to their slots, and the last pool of each size is half empty.
	const statPoolFragments = 32
	var pooled, rounding int64
	domains, _ := r.Domains()
	for _, d := range domains {
		pooled += int64(r.Peek().Word(d.SharedHeap + heapStats + statPoolLiveWords))
		rounding += int64(r.Peek().Word(d.SharedHeap + heapStats + statPoolFragments))
	}
	size := live + int64(len(domains))*sizeClasses*poolSize/2
	if pooled > 0 {
		size += int64(float64(min(live, pooled*repr.WordSize)) * min(1, float64(rounding)/float64(pooled)))
	}
	return size
}
