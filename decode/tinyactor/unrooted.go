package tinyactor

import (
	"cmp"
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/decode/verify"
)

// checkCFrames warns of values that C frames hold and the actor's roots do not
// reach, which the marker has just marked. A frame may also hold words that its
// function is done with, so these are never errors.
func (c *checker) checkCFrames() {
	if c.actor.state != Running || c.actor.frozen {
		return
	}
	warned := map[word]bool{}
	for _, w := range c.workers() {
		if w.actor != nil && w.actor != c.actor {
			continue
		}
		for _, held := range w.locals() {
			if why := c.unprotected(held.word); why != "" && !warned[held.word] {
				warned[held.word] = true
				c.warnUnrooted(w.id, held, why)
			}
		}
	}
}

// A local is a pointer that a C frame holds.
type local struct {
	word word
	slot core.Addr // 0 for a register
	site core.Addr // where the frame's function is
}

// localsOf returns the tagged pointers in some frames.
func (vm *VM) localsOf(frames []*lang.Frame) (locals []local) {
	for _, f := range frames {
		for _, held := range f.Words(vm.proc) {
			if word(held.Value).isPointer() && (held.Slot != 0 || !f.Interrupted) { // else scratch registers count too
				locals = append(locals, local{word(held.Value), held.Slot, f.Site()})
			}
		}
	}
	return locals
}

// unprotected says why w, if it is the actor's, is in danger.
func (c *checker) unprotected(w word) string {
	a := c.actor
	if a.other.spans(w.addr()) {
		return "a collection has already moved or freed it"
	}
	if !a.heap.holds(w.addr()) || c.marker.marked.has(w.addr()) {
		return ""
	}
	if _, err := a.heap.follow(w); err != nil {
		return ""
	}
	return "no root protects it, so the next collection will free it"
}

func (c *checker) warnUnrooted(thread int, held local, why string) {
	const width = 60
	name := "C code at " + held.site.String()
	if sites := unwind.New(c.proc).Source(held.site); sites[len(sites)-1].Function != "" {
		name = sites[len(sites)-1].Function
	}
	c.groups.Add(verify.Warning, verify.Unrooted, name, cmp.Or(held.slot, held.word.addr()), func(f *verify.Finding) {
		f.Path = fmt.Sprintf("thread %d, in %s", thread, name)
		f.Message = fmt.Sprintf("%s holds the %v at %v of %v, and %s", name, held.word.tag(), held.word.addr(), c.actor, why)
		f.Evidence = []string{"its value is " + value.Summary(decoder{VM: c.VM}.decode(held.word, &c.actor.heap), width)}
		f.Cause = "it matters if the function allocates and then uses the value; the word may also be left over"
		f.Fix = "protect it with a root, and read it back from there after allocating"
	})
}
