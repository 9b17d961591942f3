package tinyactor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/verify"
)

// checkPointer reports what is wrong with r, which is a root of from or a field
// of an object that they reach. It says whether r can be followed.
func (c *checker) checkPointer(r reference, from *area) bool {
	kind, where := c.judge(r, from)
	if kind == "" {
		return true
	}
	severity := verify.Error
	if c.worker != nil && !c.actor.inCall && r.slot == c.actor.slotAddr(c.actor.sp) {
		severity = verify.Warning // a push may have claimed the slot and not yet written it
	}
	if kind != intoArena && kind != forwarded || from.kind == messageArea { // the walk of the heap has said those
		c.reportPointer(severity, kind, r, from, where)
	}
	return false
}

// judge says what kind of fault r is, if any, and where it points.
func (c *checker) judge(r reference, from *area) (verify.Kind, string) {
	addr := r.word.addr()
	to := c.areaAt(addr, from)
	switch {
	case to == nil:
		return c.judgeStray(addr)
	case to.owner != c.actor:
		return otherActor, fmt.Sprint("into ", to)
	case to.kind == otherArea:
		return otherSemispace, fmt.Sprint("into ", to)
	case to.kind == chunkArea && !to.holds(addr):
		return freedChunk, fmt.Sprintf("into a freed part of %v", to)
	case to.kind == chunkArea && c.actor.heap.holds(r.slot):
		return intoArena, fmt.Sprint("into ", to)
	case to != from && (to.kind == messageArea || from.kind == messageArea):
		return verify.Dangling, fmt.Sprintf("into %v, though a message shares nothing", to)
	case !to.holds(addr):
		return verify.Dangling, fmt.Sprint("past the last object in ", to)
	case to.kind == heapArea && addr == c.walked:
		return forwarded, "" // or damaged; either way the walk stopped there
	case to.kind == heapArea && addr < c.walked && (addr%8 != 0 || !c.starts.has(addr)):
		return verify.InteriorPointer, fmt.Sprint("into the middle of an object in ", to)
	}
	if _, err := to.follow(r.word); err != nil {
		return verify.Dangling, fmt.Sprintf("into %v, where %v", to, err)
	}
	return "", ""
}

// judgeStray tells apart the pointers that lead to no area. The allocator keeps
// no record of what a freed block was.
func (c *checker) judgeStray(addr core.Addr) (verify.Kind, string) {
	if _, mapped := c.proc.MappingAt(addr); !mapped {
		return verify.WildPointer, "to memory that is not mapped"
	}
	if c.layout.hasArena() {
		return freedChunk, "outside every heap, message and arena: into a freed chunk, or a heap that has since moved"
	}
	return verify.Dangling, "outside every heap and message: into a freed message, or a heap that has since moved"
}

func (c *checker) reportPointer(severity verify.Severity, kind verify.Kind, r reference, from *area, where string) {
	c.add(severity, kind, r.slot, func(f *verify.Finding) {
		holder := map[part]string{stackPart: "a stack slot", cRootsPart: "a C root", mailboxPart: "a message"}[r.root]
		f.Path = r.expression(c.actor)
		if r.root == "" {
			holder = fmt.Sprintf("the %v at %v", r.holder.tag, r.holder.addr)
			f.Path = c.pathTo(from, r.holder.addr)
			if f.Path != "" {
				f.Path += r.holder.step(r.index)
			}
		}
		f.Message = fmt.Sprintf("%s of %v points to a %v at %v, %s", holder, c.actor, r.word.tag(), r.word.addr(), where)
		f.Cause, f.Fix = advice(kind)
	})
}

func advice(kind verify.Kind) (cause, fix string) {
	switch kind {
	case otherSemispace, verify.Dangling, verify.InteriorPointer:
		return "C code held the value across an allocation, and a collection moved its object",
			"protect it with a root, and read it back from there after allocating"
	case freedChunk:
		return "a value from a C call's arena was kept after the call returned", "hand values back only through the call's result"
	case intoArena:
		return "C code stored a new object in an old one; the arena is freed when the call returns",
			"build a new object instead of changing one"
	case otherActor:
		return "a value passed between actors without being copied", "send it as a message, or copy it deeply"
	case staleParent:
		return "the VM does this for every actor spawned from a closure with captures; it never reads the slot again", ""
	default:
		return "", ""
	}
}

// checkInherited warns of the pointer that spawning leaves in an actor's first frame.
func (c *checker) checkInherited(r reference) bool {
	kind, where := c.judge(r, &c.actor.heap)
	if kind != "" {
		c.reportPointer(verify.Warning, staleParent, r, &c.actor.heap, where+"; it is the stale closure from its parent's heap")
	}
	return kind == ""
}

// pathTo returns an expression for the object at addr, or "" if no root of ar reaches it.
func (c *checker) pathTo(ar *area, addr core.Addr) string {
	const longest = 40
	roots := c.actor.roots
	if ar.kind == messageArea {
		roots = c.actor.messages[ar.index].roots
	}
	first := map[core.Addr]reference{}
	new(marker).trace(ar, roots, func(r reference) bool {
		_, seen := first[r.word.addr()]
		if _, found := first[addr]; seen || found {
			return false
		}
		first[r.word.addr()] = r
		return true
	})
	var steps []string
	r, reached := first[addr]
	for ; reached && r.root == ""; r, reached = first[r.holder.addr] {
		steps = append(steps, r.holder.step(r.index))
	}
	if !reached {
		return ""
	}
	slices.Reverse(steps)
	if len(steps) > longest {
		steps = slices.Replace(steps, 3, len(steps)-3, heap.Elided)
	}
	return r.expression(c.actor) + strings.Join(steps, "")
}
