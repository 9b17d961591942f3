package stress

import (
	"cmp"
	"errors"
	"slices"
	"sort"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/internal/raw"
	"github.com/camlscope/camlscope/internal/tracer"
	"github.com/camlscope/camlscope/internal/x86"
)

const wordSize = repr.WordSize

// A layout says where a program keeps the runtime's state. A trace reads that
// between two instructions, where even a cheap stop would cost too much.
type layout struct {
	*release.Release
	bytecode, boxesFloats bool

	state       core.Addr // of the pointer to the domain state; in OCaml 5, from the thread pointer
	minorHeaps  [2]core.Addr
	heapStart   core.Addr
	globalRoots [3]core.Addr // the plain list, then the young and the old generational one
	rootsHook   core.Addr

	static   []span // in order
	fromCaml []span // the code from which OCaml calls C
	compiled []span // the part of that which ocamlopt wrote
}

type span struct{ start, end core.Addr }

func contains(spans []span, a core.Addr) bool {
	i := sort.Search(len(spans), func(i int) bool { return spans[i].end > a })
	return i < len(spans) && spans[i].start <= a
}

func sorted(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return spans
}

func readLayout(r *rt.Runtime) (*layout, error) {
	if !r.AtLeast(4, 10) {
		return nil, errors.New("OCaml before 4.10 is not supported")
	}
	m, proc := r.Peek(), r.Process()
	l := &layout{Release: r.Release, bytecode: r.Bytecode(), boxesFloats: r.BoxesFloatArrays(), rootsHook: m.Symbol("caml_scan_roots_hook")}
	l.globalRoots = [...]core.Addr{m.Symbol("caml_global_roots"), m.Symbol("caml_global_roots_young"), m.Symbol("caml_global_roots_old")}
	if r.Multicore() {
		symbol, _ := proc.Lookup("caml_state")
		thread := proc.Threads()[0]
		state, err := proc.ThreadLocal(thread, symbol)
		if err != nil {
			return nil, err
		}
		l.state = state - thread.Regs.TLS
		l.minorHeaps = [...]core.Addr{m.Symbol("caml_minor_heaps_start"), m.Symbol("caml_minor_heaps_end")}
	} else {
		l.state, l.heapStart = m.Symbol("Caml_state"), m.Symbol("caml_heap_start")
	}
	if l.bytecode {
		interpreter := interpreterOf(proc)
		l.fromCaml = []span{{interpreter.Addr, interpreter.Addr + core.Addr(interpreter.Size)}}
		return l, m.Err
	}
	for begin, end := range r.DataSegments {
		l.static = append(l.static, span{begin, end})
	}
	for bounds := range slices.Chunk(slices.Collect(m.Table(m.Symbol("caml_code_segments"))), 2) {
		l.compiled = append(l.compiled, span{bounds[0], bounds[len(bounds)-1]})
	}
	glue := span{m.Symbol("caml_system__code_begin"), m.Symbol("caml_system__code_end")}
	l.static, l.compiled = sorted(l.static), sorted(l.compiled)
	l.fromCaml = sorted(append(slices.Clone(l.compiled), glue))
	return l, m.Err
}

func (l *layout) multicore() bool { return l.Major >= 5 }

// A heap reads a process's heap and roots while its other threads run.
type heap struct {
	*layout
	t *tracer.Thread // through which it reads
	// state is the domain state of t, or was when t last held the lock.
	state core.Addr
}

// lockedState returns the domain state, which OCaml 5 hides from a thread that lacks the lock.
func (h *heap) lockedState(cpu *x86.CPU) core.Addr {
	if h.multicore() {
		return h.t.Word(cpu.TLS + h.layout.state)
	}
	return h.t.Word(h.layout.state)
}

func (h *heap) field(f release.Field) core.Addr { return h.t.Word(h.state.Add(h.State[f])) }

// inState reports whether a lies in the domain state, whose pointers are the runtime's affair.
func (h *heap) inState(a core.Addr) bool {
	const largestState = 1024
	return h.state != 0 && a-h.state < largestState
}

func (h *heap) header(block core.Addr) repr.Header { return repr.Header(h.t.Word(block - wordSize)) }

func (h *heap) isYoung(a core.Addr) bool {
	if h.multicore() {
		return h.t.Word(h.minorHeaps[0]) < a && a < h.t.Word(h.minorHeaps[1])
	}
	return h.field(release.YoungAllocStart) < a && a < h.field(release.YoungAllocEnd)
}

// moves reports whether a lies where the collector can move or free a block.
func (h *heap) moves(a core.Addr) bool {
	const lowest, highest = 1 << 16, 1 << 47
	switch {
	case a < lowest || a >= highest:
		return false
	case h.isYoung(a):
		return true
	case h.multicore():
		return gcheap.InSharedHeap(h.Release, a, h.t.Word, h.isState)
	}
	return gcheap.InChunk(h.Release, h.t.Word(h.heapStart), a, h.t.Word)
}

// isState reports whether a domain's state is at a.
func (h *heap) isState(a core.Addr) bool {
	return a != 0 && (a == h.state || a%wordSize == 0 && h.isYoung(h.t.Word(a.Add(h.State[release.YoungStart]))+wordSize) &&
		h.t.Word(a.Add(h.State[release.YoungEnd]))%4096 == 0 && h.t.Word(a.Add(h.State[release.SharedHeap])) != 0)
}

// isBlock reports whether the value w points to a block. A constant counts: it
// never moves, but the same code would be given one that does.
func (h *heap) isBlock(w core.Addr) bool {
	return w%wordSize == 0 && (contains(h.static, w) || h.moves(w)) && h.header(w).Wosize() > 0
}

// localRoots returns the slots that CAMLparam and its like have registered below limit.
func (h *heap) localRoots(limit core.Addr) map[core.Addr]bool {
	const next, tableCount, itemCount, tables = 0, 8, 16, 24
	const mostTables, mostRoots = 5, 1 << 16
	roots := map[core.Addr]bool{}
	for block, n := h.field(release.LocalRoots), 0; block != 0 && block < limit && n < mostRoots; block, n = h.t.Word(block+next), n+1 {
		items := h.t.Word(block + itemCount)
		for i := range min(h.t.Word(block+tableCount), mostTables) {
			first := h.t.Word(block + tables + i*wordSize)
			for j := range min(items, core.Addr(mostRoots-len(roots))) {
				roots[first+j*wordSize] = true
			}
		}
	}
	return roots
}

func (h *heap) isGlobalRoot(slot core.Addr) bool {
	return slices.ContainsFunc(h.globalRoots[:], func(list core.Addr) bool { return h.lists(list, slot) })
}

// isOldRoot reports whether minor collections pass over a generational root.
func (h *heap) isOldRoot(slot core.Addr) bool {
	return h.lists(h.globalRoots[2], slot) && !h.lists(h.globalRoots[1], slot)
}

// lists searches a skip list of roots for slot.
func (h *heap) lists(list, slot core.Addr) bool {
	const levels, mostSteps = 17, 1 << 12
	links := list.Add(h.RootFirst)
	for level, steps := core.Addr(levels), 0; level > 0 && steps < mostSteps; steps++ {
		cell := h.t.Word(links + (level-1)*wordSize)
		if cell == 0 {
			level--
			continue
		}
		switch key := h.t.Word(cell); {
		case key == slot:
			return true
		case key < slot:
			links = cell.Add(h.RootNext)
		default:
			level--
		}
	}
	return false
}

// reader returns a reader of the values in the process.
func (h *heap) reader() *repr.Reader {
	return &repr.Reader{Memory: liveMemory{h.t}, Major: h.Major, Minor: h.Minor, Bytecode: h.bytecode}
}

// liveMemory reads a process that it has no map of.
type liveMemory struct{ t *tracer.Thread }

func (m liveMemory) Bytes(a core.Addr, n int) ([]byte, error) {
	data := make([]byte, n)
	if !m.t.Read(a, data) {
		return nil, &core.MemoryError{Addr: a, Reason: "cannot be read"}
	}
	return data, nil
}

func (m liveMemory) Word(a core.Addr) (uint64, error) {
	data, err := m.Bytes(a, wordSize)
	return raw.WordAt(data, 0), err
}

func (m liveMemory) CString(a core.Addr, limit int) (string, error) {
	var text []byte
	for len(text) < limit {
		b, err := m.Bytes(a+core.Addr(len(text)), 1)
		if err != nil || b[0] == 0 {
			return string(text), err
		}
		text = append(text, b[0])
	}
	return "", &core.MemoryError{Addr: a, Reason: "starts a string with no end"}
}

// MappingAt takes a readable address to start a mapping that is long enough for any block.
func (m liveMemory) MappingAt(a core.Addr) (core.Mapping, bool) {
	const longest = 1 << 40
	return core.Mapping{Start: a, End: a + longest, Perm: core.Read}, m.t.Read(a, make([]byte, 1))
}

func (liveMemory) SymbolAt(core.Addr) (core.Symbol, bool) { return core.Symbol{}, false }
