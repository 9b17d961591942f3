// Package malloc lists the chunks of glibc's allocator in a stopped process. It
// knows no language, and needs neither symbols nor debug information for libc.
//
// [Walk] covers every arena, the chunks that have a mapping of their own, and
// the free ones in bins and thread caches. It reads glibc 2.23 to 2.43, and Red Hat's 2.17.
package malloc

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
)

// ErrOtherAllocator matches the error for a process that does not use glibc's malloc.
var ErrOtherAllocator = errors.New("glibc's malloc is not in use")

// A Range is the addresses from Start up to, but not including, End.
type Range struct{ Start, End core.Addr }

// A State says what a chunk is to the allocator.
type State uint8

// The states of a chunk.
const (
	InUse    State = iota // given to the program
	Free                  // in a bin, or the top of an arena
	Fast                  // freed, and in a fast bin
	Cached                // freed, and in a thread's cache
	Overhead              // the allocator's own: the head of an arena, a fencepost, a thread's cache
)

// String returns a word or two for the state.
func (s State) String() string {
	return [...]string{"in use", "free", "free, in a fast bin", "free, in a thread's cache", "malloc's own"}[s]
}

// Freed reports whether the allocator may hand out a chunk in this state.
func (s State) Freed() bool { return s == Free || s == Fast || s == Cached }

// HeaderSize is the distance from the start of a chunk to the address that malloc returns.
const HeaderSize = 16

// A Chunk is one allocation, or one stretch of free memory.
type Chunk struct {
	// Addr is what malloc returned.
	Addr core.Addr
	// Size is what the chunk takes, header included.
	Size  int64
	State State
	// Mapped says that the chunk has a mapping of its own.
	Mapped bool
}

// Extent returns the memory that the chunk takes. Extents do not overlap.
func (c Chunk) Extent() Range {
	return Range{c.Addr - HeaderSize, c.Addr.Add(c.Size - HeaderSize)}
}

// Usable returns how many bytes from Addr on the program may use.
func (c Chunk) Usable() int64 {
	if c.Mapped {
		return c.Size - HeaderSize
	}
	return c.Size - wordSize // the first word of the next header is lent to it
}

// A Damage is a place where the allocator's records contradict themselves.
type Damage struct {
	// Addr is the word that is wrong, and Message says how.
	Addr    core.Addr
	Message string
	// Before is the chunk that lies below a damaged header, and whose overrun
	// is the likely cause. It is zero for a damaged list.
	Before Chunk
	// Unwalked counts the bytes that could not be walked because of it.
	Unwalked int64
}

// A Heap is the chunks of a process, numbered in order of address. It is safe for concurrent use.
type Heap struct {
	// Arenas counts the arenas, the main one included.
	Arenas int
	// Damage is empty for a sound heap.
	Damage []Damage
	// Missing says why some chunks are not listed, or are wrongly listed as in use.
	Missing []string
	// Busy says that a thread may have been stopped inside malloc or free, whose
	// unfinished work can look like damage.
	Busy bool

	table
}

// Walk lists the chunks of p. To find those that have their own mapping it looks
// at each page of anonymous memory, except in the ranges given, which the caller
// knows to be something else.
//
// Damage does not make it fail: the walk of that stretch stops, and Heap.Damage says where.
func Walk(ctx context.Context, p *core.Process, skip []Range) (*Heap, error) {
	w := &walker{ctx: ctx, mem: reader{proc: p}, heap: new(Heap), libc: glibc(p), budget: searchBudget}
	if !w.findMainArena() {
		return nil, w.noArena()
	}
	w.findParams()
	w.walkMainArena(w.arenas[0] + w.layout.top)
	for _, arena := range w.arenas[1:] {
		w.walkHeaps(arena)
	}
	w.searchMappings(skip)
	w.heap.index(w.segments)
	w.markFastBins()
	w.markThreadCaches()
	w.heap.Busy = w.busy()
	for _, d := range w.heap.Damage {
		if d.Unwalked > 0 {
			w.missingf("the walk of malloc's heap stopped at %v, %d bytes before the end of that stretch: %s; run verify", d.Addr, d.Unwalked, d.Message)
		}
	}
	return w.heap, ctx.Err()
}

// A walker is the state of one call of Walk.
type walker struct {
	ctx  context.Context
	mem  reader
	heap *Heap

	libc     *core.Module
	layout   arenaLayout
	arenas   []core.Addr // the main one first
	params   params
	segments []*segment

	// incomplete says that some chunks of an arena are not listed.
	incomplete bool
	// unplaced counts the bytes of the main arena that lie in segments not yet found.
	unplaced int64
	// budget is how many more headers may be read on the chance that a segment starts there.
	budget int
}

func (w *walker) missingf(format string, args ...any) {
	w.incomplete = true
	w.heap.Missing = append(w.heap.Missing, fmt.Sprintf(format, args...))
}

// damagef records damage, unless the read that showed it was of missing memory.
func (w *walker) damagef(at core.Addr, format string, args ...any) {
	if w.mem.lacking {
		return
	}
	w.heap.Damage = append(w.heap.Damage, Damage{Addr: at, Message: fmt.Sprintf(format, args...)})
}

// glibc returns the module that holds glibc, or nil.
func glibc(p *core.Process) *core.Module {
	for _, m := range slices.Backward(p.Modules()) {
		if !strings.HasPrefix(filepath.Base(m.Path), "libc") {
			continue
		}
		if _, ok := m.Lookup("gnu_get_libc_version"); ok {
			return m
		}
	}
	if s, ok := p.Lookup("__libc_malloc"); ok { // linked statically
		return s.Module
	}
	return nil
}

// noArena returns the reason why the process has no main arena.
func (w *walker) noArena() error {
	for _, m := range w.mem.proc.Modules() {
		_, defines := m.Lookup("malloc")
		if defines && m != w.libc && !strings.HasPrefix(filepath.Base(m.Path), "ld-linux") {
			return fmt.Errorf("%w: malloc comes from %s", ErrOtherAllocator, filepath.Base(m.Path))
		}
	}
	if w.libc == nil {
		return fmt.Errorf("%w: the process has no glibc, or none that can be told by its symbols", ErrOtherAllocator)
	}
	return fmt.Errorf("malloc's main arena is not in the data of %s: it is damaged, unused, or of an unknown release", w.libc.Path)
}

// busy reports whether an arena is locked, or a thread is running libc's code.
// The thread that crashed does not count: malloc aborts when it meets damage.
func (w *walker) busy() bool {
	p := w.mem.proc
	threads := p.Threads()
	if len(threads) > 0 && threads[0].Signal != nil {
		threads = threads[1:]
	} else if slices.ContainsFunc(w.arenas, func(a core.Addr) bool { return uint32(w.mem.word(a)) != 0 }) {
		return true
	}
	return slices.ContainsFunc(threads, func(t core.Thread) bool {
		return p.ModuleAt(t.Regs.PC) == w.libc && !atSystemCall(p, t.Regs)
	})
}

// atSystemCall reports whether a thread is at a system call or just after one.
func atSystemCall(p *core.Process, regs core.Regs) bool {
	if p.Arch() == core.AMD64 { // the instruction leaves the address that follows it in rcx
		const length = 2
		rcx, _ := core.AMD64.Register("rcx")
		return core.Addr(regs.GP[rcx])-regs.PC <= length
	}
	const svc = "\x01\x00\x00\xd4"
	code, _ := p.Bytes(regs.PC-core.Addr(len(svc)), 2*len(svc))
	return strings.Contains(string(code), svc)
}
