package tinyactor

import (
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/verify"
)

// checkCycles searches the live heap, which the marker has just marked, depth
// first. Values are immutable, so none can lead back to itself.
func (c *checker) checkCycles() {
	ar := &c.actor.heap
	c.entered.reset(ar)
	c.left.reset(ar)
	for r := range c.actor.roots {
		if addr, found := c.findCycle(r.word); found {
			c.add(verify.Error, cycle, addr, func(f *verify.Finding) {
				f.Path = c.pathTo(ar, addr)
				f.Message = fmt.Sprintf("the object at %v in %v leads back to itself", addr, ar)
				f.Cause = "C code changed an object, or stored a pointer that a collection had made stale"
			})
			return
		}
	}
}

// findCycle returns an object on a cycle that w leads to.
func (c *checker) findCycle(w word) (core.Addr, bool) {
	type visit struct {
		addr core.Addr
		next int // field
	}
	ar := &c.actor.heap
	var open []visit
	for {
		if addr := w.addr(); w.isPointer() && addr%8 == 0 && ar.holds(addr) && c.marker.marked.has(addr) && !c.left.has(addr) {
			if c.entered.has(addr) {
				return addr, true
			}
			c.entered.add(addr)
			open = append(open, visit{addr: addr})
		}
		if len(open) == 0 {
			return 0, false
		}
		top := &open[len(open)-1]
		if o, _ := ar.objectAt(top.addr); top.next < o.fields() { // the marker has read it
			w = o.field(top.next)
			top.next++
		} else {
			c.left.add(top.addr)
			w, open = 0, open[:len(open)-1]
		}
	}
}
