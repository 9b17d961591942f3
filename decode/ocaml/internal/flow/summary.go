package flow

import (
	"cmp"
	"maps"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// summarise completes the lists of a solved Flow.
func (a *analysis) summarise() {
	slices.SortFunc(a.Calls, func(x, y *Call) int { return cmp.Compare(x.PC, y.PC) })
	slices.SortStableFunc(a.Stores, func(x, y Store) int { return cmp.Compare(x.PC, y.PC) })
	for _, c := range a.Calls {
		for _, e := range a.nodeAt(c.PC).next {
			if e.raised != nil {
				c.Exception = a.value(a.get(e.before, Place{Register, 0}))
			}
		}
	}
	for head := range a.loops {
		l := Loop{head.pc, head.pc}
		for _, e := range head.previous {
			// A poll at the end of a loop comes back by way of the function's end.
			if e.rank >= head.rank && !e.endsSlowPath() {
				l.End = max(l.End, e.pc)
			}
		}
		a.Loops = append(a.Loops, l)
	}
	slices.SortFunc(a.Loops, func(x, y Loop) int { return cmp.Compare(x.Head, y.Head) })
	a.findBlocks()
}

// A Block is one that the function allocates in the minor heap.
type Block struct {
	Tag    int
	Values []*Value // each is its address
	Fields []*Value // what it is filled with

	started, filled core.Addr // the first and the last instruction that fill it
}

// A blockKey is the address of a block.
type blockKey struct {
	heap   *Value
	offset int64
}

// findBlocks relies on the first store to each new word being the one that fills it.
func (a *analysis) findBlocks() {
	const tagMask, sizeShift, largest = 0xff, 10, 256
	first := map[blockKey]Store{}
	for _, s := range slices.Backward(a.Stores) {
		if base, offset := s.Address.Offset(); base.Op == Heap {
			first[blockKey{base, offset}] = s
		}
	}
	a.blocks = map[blockKey]*Block{}
	for start := range first {
		// Each block ends where the header of the next begins.
		for key := start; start.offset == 0; {
			header := first[key].Value
			if header == nil || header.Op != Const || header.N < 0 || header.N>>sizeShift > largest {
				break
			}
			b := &Block{Tag: int(header.N & tagMask), started: first[key].PC, filled: first[key].PC}
			key.offset += wordSize
			a.blocks[key] = b
			for range header.N >> sizeShift {
				b.Fields, b.filled = append(b.Fields, first[key].Value), max(b.filled, first[key].PC)
				key.offset += wordSize
			}
		}
	}
	a.filling = slices.SortedFunc(maps.Values(a.blocks), func(x, y *Block) int { return cmp.Compare(x.filled, y.filled) })
	for _, v := range a.Values {
		if b := a.BlockOf(v); b != nil {
			b.Values = append(b.Values, v)
		}
	}
}

// Blocks returns all that the function allocates, in the order of the code.
func (f *Flow) Blocks() []*Block { return f.filling }

// BlockAt returns the block whose first field is offset bytes into an allocation, or nil.
func (f *Flow) BlockAt(heap *Value, offset int64) *Block { return f.blocks[blockKey{heap, offset}] }

// BlockOf returns the block that v points to, if the function allocates it. Otherwise it returns nil.
func (f *Flow) BlockOf(v *Value) *Block { return f.BlockAt(v.Offset()) }

// IsFilling reports whether the instruction at pc lies between a new block's header and its last field.
func (f *Flow) IsFilling(pc core.Addr) bool {
	i, _ := slices.BinarySearchFunc(f.filling, pc, func(b *Block, pc core.Addr) int { return cmp.Compare(b.filled, pc) })
	return i < len(f.filling) && f.filling[i].started <= pc
}

// After returns the instruction that follows those that fill b.
func (f *Flow) After(b *Block) core.Addr { return f.nodeAt(b.filled).instruction.next }

// IsUnfilled reports whether v points into new memory that is not all written when the code is at pc.
func (f *Flow) IsUnfilled(v *Value, pc core.Addr) bool {
	heap, _ := v.Offset()
	if heap.Op != Heap {
		return false
	}
	// The collector is called out of line, in the middle of the allocation.
	n := f.nodeAt(pc)
	for n != nil && (n.callee.SlowPath && !n.callee.Allocates || n.endsSlowPath()) && len(n.previous) > 0 {
		n = n.previous[0].node
		pc = n.pc
	}
	b := f.BlockOf(v)
	return b == nil && f.BlockAt(heap, wordSize) == nil || b != nil && heap.PC <= pc && pc <= b.filled
}

// Ahead returns the instructions that are sure to run from pc on, up to the first
// call or choice of ways, and at most limit of them. It passes checks that fail out of line.
func (f *Flow) Ahead(pc core.Addr, limit int) (list []core.Addr) {
	for n := f.nodeAt(pc); n != nil && len(list) < limit; n = n.onlyNext() {
		list = append(list, n.pc)
	}
	return list
}

func (n *node) onlyNext() (only *node) {
	if n.control == call && !n.callee.SlowPath {
		return nil
	}
	for _, e := range n.next {
		switch {
		case e.raised != nil || n.control == branch && e.pc == n.target && e.isOutOfLine():
		case only != nil:
			return nil
		default:
			only = e.node
		}
	}
	return only
}

// isOutOfLine reports whether n starts a call of a slow path, which may take an argument first.
func (n *node) isOutOfLine() bool {
	return n.callee.SlowPath || n.control == proceed && len(n.next) == 1 && n.next[0].callee.SlowPath && !n.next[0].callee.Collects
}

// Behind returns the instruction that is sure to have run just before pc, or 0.
func (f *Flow) Behind(pc core.Addr) core.Addr { return f.onlyPrevious(pc, edge.endsSlowPath) }

// Entering returns the only instruction from which the loop that starts at pc is entered, or 0.
func (f *Flow) Entering(pc core.Addr) core.Addr {
	isWayBack := func(e edge) bool { return e.pc >= pc && e.raised == nil }
	return f.onlyPrevious(pc, isWayBack)
}

// onlyPrevious returns the one instruction that leads to pc by an edge that is not ignored, or 0.
func (f *Flow) onlyPrevious(pc core.Addr, ignored func(edge) bool) (only core.Addr) {
	n := f.nodeAt(pc)
	if n == nil {
		return 0
	}
	for _, e := range n.previous {
		switch {
		case ignored(e):
		case only != 0 || e.raised != nil:
			return 0
		default:
			only = e.pc
		}
	}
	return only
}

// Reach calls visit for each instruction that can run from pc on. It goes no further
// from one for which visit returns false.
func (f *Flow) Reach(pc core.Addr, visit func(core.Addr) bool) {
	start := f.nodeAt(pc)
	seen := map[*node]bool{start: true}
	for todo := []*node{start}; start != nil && len(todo) > 0; {
		n := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if !visit(n.pc) {
			continue
		}
		for _, e := range n.next {
			if !seen[e.node] {
				seen[e.node], todo = true, append(todo, e.node)
			}
		}
	}
}

// Keeps reports whether v is among the values that the collector must keep during a call.
func (f *Flow) Keeps(c *Call, v *Value) bool {
	state := f.Before(c.PC)
	sp, onStack := state.SP()
	return onStack && slices.ContainsFunc(c.LiveOffsets, func(offset int64) bool { return state.At(Place{Stack, sp + offset}) == v })
}

// Kept returns the values that some call from pc on has the collector keep. The
// frame tables mark OCaml values only at calls, so this is how to tell them elsewhere.
func (f *Flow) Kept(pc core.Addr) map[*Value]bool {
	kept := map[*Value]bool{}
	f.Reach(pc, func(at core.Addr) bool {
		n := f.nodeAt(at)
		state := State{f, n.before}
		sp, onStack := state.SP()
		for c := range state.Copies() {
			if n.callee.Collects && n.callee.isLive(c.Place, sp, onStack) {
				kept[c.Value] = true
			}
		}
		return true
	})
	return kept
}
