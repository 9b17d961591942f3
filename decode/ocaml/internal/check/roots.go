package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/verify"
)

// checkRoots adds the faults of the roots to those of the heap.
func (c *checker) checkRoots(s *sweeper) {
	for i := range c.roots.Unreadable {
		switch root := &c.roots.Unreadable[i]; {
		case c.activity.busy:
		case root.Kind == gcheap.LocalRoot && len(c.proc.Partial()) == 0:
			s.add(badRoot(root, "form a broken list"))
		case !c.mapped(root.Slot):
			s.add(badRoot(root, "lies in memory that is no longer mapped"))
		}
	}
	for i := range c.roots.Roots {
		root := &c.roots.Roots[i]
		if root.Conservative || c.activity.busy && !alwaysSet(root.Kind) {
			continue
		}
		if reason := c.misregistered(root); reason != "" {
			s.add(badRoot(root, reason))
			continue
		}
		if c.starts.has(root.Value.Addr()) {
			continue
		}
		f, bad := s.judge(root.Slot, root.Value)
		switch {
		case !bad:
		case f.kind == verify.WildPointer && registered(root.Kind) && c.multicore():
			s.add(badRoot(root, fmt.Sprintf("holds %v, which is not a value: OCaml 5's collector would follow it", root.Value.Addr())))
		case f.kind == verify.WildPointer && registered(root.Kind) && root.Value == 0:
			// OCaml 4 is used to roots that start as NULL.
			s.naked++
			s.firstNaked = cmp.Or(s.firstNaked, root.Slot)
		default:
			f.root = root
			s.add(f)
		}
	}
}

// alwaysSet reports whether roots of a kind hold values at every instruction.
// The others are linked in first and filled in afterwards.
func alwaysSet(k gcheap.RootKind) bool {
	return k == gcheap.GlobalRoot || k == gcheap.StackRoot || k == gcheap.CGlobalRoot || k == gcheap.NamedRoot
}

// registered reports whether C code makes roots of a kind.
func registered(k gcheap.RootKind) bool { return k == gcheap.CGlobalRoot || k == gcheap.LocalRoot }

func badRoot(root *gcheap.Root, reason string) fault {
	return fault{severity: verify.Error, kind: verify.BadRoot, root: root, slot: root.Slot, word: root.Value, reason: reason}
}

// misregistered says why a C root cannot work, whatever it points to, or "".
func (c *checker) misregistered(root *gcheap.Root) string {
	if !registered(root.Kind) || c.activity.busy {
		return ""
	}
	switch a := root.Value.Addr(); {
	case c.isYoung(root.Slot):
		return "lies in the minor heap, whose blocks move"
	case c.returned(root.Slot, root.Kind == gcheap.CGlobalRoot):
		return "lies in the frame of a C function that has returned"
	case root.Generational && c.starts.has(a) && c.isYoung(a) && !c.activity.minorGC:
		return "is generational and was assigned a young value directly, so the next minor collection will not update it"
	}
	return ""
}

// returned reports whether a was in the frame of a C function that has returned:
// it is below the top of a stack or, if only a stub can have made it, in another's frame.
func (c *checker) returned(a core.Addr, stubsOnly bool) bool {
	all, _ := c.Runtime.Threads()
	i := slices.IndexFunc(all, func(t threads.Thread) bool { return c.onSystemStack(t, a) })
	if i < 0 {
		return false
	}
	reused := a < all[i].Regs.SP-redZone
	if stubsOnly && !reused {
		// A stack that cannot be walked proves nothing.
		_ = c.Runtime.Walk(all[i], func(f *threads.Frame) bool {
			if a < f.SP || a >= f.CFA {
				return true
			}
			name := c.Runtime.Unwinder().Function(f.Site())
			reused = f.Kind != code.C || name != "" && c.owners.stubAt(f.Site()) == ""
			return false
		})
	}
	return reused
}

// onSystemStack reports whether a and a thread's stack pointer are both in the
// stack that the system gave it. Fibers and signal stacks come from malloc.
func (c *checker) onSystemStack(t threads.Thread, a core.Addr) bool {
	stack, _ := c.proc.MappingAt(t.Regs.SP)
	if !stack.Contains(a) {
		return false
	}
	if t.ID == c.proc.PID() {
		return !stack.Contains(t.Regs.TLS) && t.Regs.SP > t.Regs.TLS
	}
	guard, guarded := c.proc.MappingAt(stack.Start - 1)
	return guarded && guard.Perm&core.Read == 0 && stack.Contains(t.Regs.TLS) && max(a, t.Regs.SP) < t.Regs.TLS
}

// checkCollector looks for the pointer that a minor collection crashed on. The
// collector overwrites the first field of a block before following it, so its
// own registers may have the only copy.
func (c *checker) checkCollector(s *sweeper) {
	held := c.activity.collectorHeld
	// A walk that broke down in the minor heap proves little by itself.
	isHole := func(f fault) bool { return f.victim != 0 && f.word == 0 && c.isYoung(f.victim) }
	for _, f := range s.faults {
		if isHole(f) && slices.Contains(held, f.victim) {
			f.word = repr.Word(f.victim)
			s.add(c.inCollector(f))
			return
		}
	}
	if slices.ContainsFunc(s.faults, func(f fault) bool { return f.severity == verify.Error && !isHole(f) }) {
		return // most of its words are not values, so they are a last resort
	}
	for _, a := range held {
		if a%wordSize != 0 || !c.isYoung(a) || c.starts.has(a) || c.starts.has(a+wordSize) {
			continue
		}
		if _, err := c.reader.Block(a); err == nil {
			continue // it is not what stopped the collector
		}
		f, bad := s.judge(a, repr.Word(a))
		if !bad || a == c.youngStart || f.target.Block != 0 && slices.Contains(held, f.target.Block) {
			continue // it is a cursor in a block that the collector is reading
		}
		s.add(c.inCollector(f))
		return
	}
}

// inCollector says where the pointer that the collector was following came from.
func (c *checker) inCollector(f fault) fault {
	held := c.activity.collectorHeld
	f.root = &gcheap.Root{Kind: gcheap.RuntimeRoot, Name: "the pointer that the collector was following"}
	if i := slices.IndexFunc(held, c.isCopiedBox); i >= 0 {
		f.root, f.slot, f.block = nil, held[i], gcheap.Block{Addr: held[i]}
	}
	return f
}

// isCopiedBox reports whether the running collection made a block of one field at a.
func (c *checker) isCopiedBox(a core.Addr) bool {
	_, copied := slices.BinarySearch(c.activity.copies, a)
	b, err := c.reader.Block(a)
	return copied && err == nil && b.Wosize() == 1
}
