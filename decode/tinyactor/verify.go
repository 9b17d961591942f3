package tinyactor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/verify"
)

// The faults that only this design can have.
const (
	otherSemispace verify.Kind = "other-semispace" // a pointer that a collection left behind
	freedChunk     verify.Kind = "freed-chunk"     // a pointer into an arena whose call has returned
	otherActor     verify.Kind = "other-actor"     // a pointer into another actor's memory
	intoArena      verify.Kind = "heap-to-arena"   // a heap object points into an arena
	forwarded      verify.Kind = "forwarded"       // a forwarded object outside a collection
	staleParent    verify.Kind = "stale-parent"    // the closure that an actor was spawned from
	cycle          verify.Kind = "cycle"           // objects that lead back to themselves
	badActor       verify.Kind = "bad-actor"       // damage to an actor's struct, frames or lists
)

// Verify checks what the VM's design promises: an actor points only to its own
// live objects, its heap never points into an arena, and nothing is left
// forwarded. It also warns of values in C frames that no root protects.
func (vm *VM) Verify(ctx context.Context) (verify.Report, error) {
	if err := vm.proc.Release(ctx); err != nil {
		return verify.Report{}, err
	}
	c := &checker{VM: vm}
	c.report.Skipped = slices.Clone(vm.actors().missing)
	for _, a := range vm.actors().actors {
		if err := ctx.Err(); err != nil {
			return verify.Report{}, err
		}
		c.check(a)
	}
	c.report.Findings = c.groups.Findings()
	return c.report, nil
}

// A checker examines one actor at a time.
type checker struct {
	*VM
	report verify.Report
	groups verify.Groups

	actor  *actor
	worker *worker // that runs it, or nil
	marker marker
	starts wordSet   // of the objects in its heap,
	walked core.Addr // as far as they could be read

	entered, left wordSet // by the search for cycles
}

func (c *checker) check(a *actor) {
	c.actor, c.worker = a, c.workerOf(a)
	if a.copying() || a.copyingOut || c.worker != nil && c.worker.moving {
		c.skip(fmt.Sprintf("%v, whose objects were being moved", a))
		return
	}
	c.checkBookkeeping()
	c.starts.reset(&a.heap)
	c.walked = c.walk(&a.heap, c.checkHeapObject)
	for i := range a.messages {
		m := &a.messages[i]
		c.marker.trace(&m.area, m.roots, func(r reference) bool { return c.checkPointer(r, &m.area) })
	}
	for i := range a.chunks {
		c.walk(&a.chunks[i], func(object) {})
	}
	inherited := a.slotAddr(a.inheritedSlot())
	c.marker.trace(&a.heap, a.holders, func(r reference) bool {
		if r.slot == inherited && r.root == stackPart {
			return c.checkInherited(r)
		}
		return c.checkPointer(r, &a.heap)
	})
	c.checkCycles()
	c.checkCFrames()
}

// holders yields all that may point into a's heap from outside it.
func (a *actor) holders(yield func(reference) bool) {
	for r := range a.roots {
		if !yield(r) {
			return
		}
	}
	for i := range a.chunks {
		for o := range a.chunks[i].objects { // one that cannot be read has no fields
			for r := range o.references {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// add records a fault. Errors are grouped by actor; warnings are too common for that.
func (c *checker) add(severity verify.Severity, kind verify.Kind, addr core.Addr, describe func(*verify.Finding)) {
	cause := ""
	if severity == verify.Error {
		cause = c.actor.String()
	}
	c.groups.Add(severity, kind, cause, addr, describe)
}

func (c *checker) checkBookkeeping() {
	a := c.actor
	faults := a.faults
	for _, err := range a.frames {
		if err != nil { // a call or a return builds its frame a slot at a time
			faults = append(slices.Clip(faults), fault{a.addr, err, a.state == Running})
		}
	}
	for _, f := range faults {
		if errors.As(f.err, new(*core.MemoryError)) && len(c.proc.Partial()) > 0 {
			c.skip(fmt.Sprintf("%v: %v", a, f.err))
			continue
		}
		severity := verify.Error
		if f.transient {
			severity = verify.Warning
		}
		c.add(severity, badActor, f.addr, func(finding *verify.Finding) {
			finding.Path, finding.Message = a.String(), fmt.Sprintf("%v: %v", a, f.err)
		})
	}
}

func (c *checker) skip(what string) {
	const most = 10
	switch n := len(c.report.Skipped); {
	case n < most:
		c.report.Skipped = append(c.report.Skipped, what)
	case n == most:
		c.report.Skipped = append(c.report.Skipped, "more actors, for like reasons")
	}
}

// walk visits the objects of ar in order, and returns where it stopped.
func (c *checker) walk(ar *area, visit func(object)) core.Addr {
	var before object
	for o, err := range ar.objects {
		if err != nil {
			c.badObject(ar, o.addr, before, err)
			return o.addr
		}
		c.report.Blocks++
		visit(o)
		before = o
	}
	return ar.start.Add(int64(len(ar.data)))
}

func (c *checker) badObject(ar *area, addr core.Addr, before object, err error) {
	rest := ar.data[addr-ar.start:]
	if c.actor.state == Running && !slices.ContainsFunc(rest, func(b byte) bool { return b != 0 }) {
		return // it has been allocated, and is about to be filled in
	}
	if errors.Is(err, errForwarded) {
		c.add(verify.Error, forwarded, addr, func(f *verify.Finding) {
			f.Path = c.pathTo(&c.actor.heap, addr)
			f.Message = fmt.Sprintf("an object in %v is forwarded to %v, but no collection is running", ar, ar.forwarding(addr))
			f.Cause = "a collection was abandoned, or followed a pointer into a heap that is not its own"
		})
		return
	}
	c.add(verify.Error, verify.BadHeader, addr, func(f *verify.Finding) {
		f.Path, f.Message = c.pathTo(&c.actor.heap, addr), fmt.Sprintf("in %v, %v", ar, err)
		f.Evidence = []string{fmt.Sprintf("it starts with the bytes % x", rest[:min(len(rest), 16)])}
		if before.data != nil {
			f.Evidence = append(f.Evidence, fmt.Sprintf("before it, at %v, lies %s", before.addr, c.describe(before)))
			f.Cause = "C code wrote past the end of the object before it"
		}
	})
}

// checkHeapObject sees that no object in the heap, live or not, points into a chunk in use.
func (c *checker) checkHeapObject(o object) {
	c.starts.add(o.addr)
	for r := range o.references {
		if !r.word.isPointer() || !c.actor.inCall {
			continue
		}
		if to := c.areaAt(r.word.addr(), &c.actor.heap); to != nil && to.kind == chunkArea && to.owner == c.actor {
			c.reportPointer(verify.Error, intoArena, r, &c.actor.heap, fmt.Sprint("into ", to))
		}
	}
}
