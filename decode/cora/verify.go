package cora

import (
	"context"
	"slices"

	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/decode/verify"
)

// Verify looks for values that C keeps across a safepoint: in a frame that has
// called the trampoline, or in a global variable.
func (r runtime) Verify(ctx context.Context) (verify.Report, error) {
	const cause = "Each return to the trampoline is a safepoint, where only the globals and the frames' slots are roots."
	const fix = "Store the value in R, call saveCont, and return to the trampoline instead of calling coraRun. Or keep it in a global of cora."
	p := r.p
	reachable, err := r.Heap(ctx)
	if err != nil {
		return verify.Report{}, err
	}
	c := lang.Checks{Proc: p.proc, Reachable: reachable}
	var runs []*lang.Frame
	for _, vm := range p.vms {
		runs = append(runs, p.runs(vm)...)
	}
	if !lang.Exports(trampoline)(p.proc) {
		c.Skipped = append(c.Skipped, "what C frames hold, since the trampoline has no symbol")
	}
	waitsForRun := func(f *lang.Frame) bool { return slices.ContainsFunc(runs, f.Encloses) }
	for k := range c.Kept(p.native(), waitsForRun) {
		w := word(k.Value)
		switch {
		case p.arenaAt(w.pointer()) == nil:
		case !p.isAllocated(w.pointer()):
			c.Unrooted(k, "a value at "+w.addr().String(), true, cause, fix)
		case !c.IsReachable(w.pointer()):
			c.Unrooted(k, value.Summary(p.decode(w), 60), false, cause, fix)
		}
	}
	err = c.Pointers(ctx, p.isAllocated, "C code kept a value across a safepoint and stored it afterwards, or stored one without the write barrier.")
	report := c.Report()
	if len(report.Findings) > 0 && slices.ContainsFunc(p.vms, (*vm).isPending) {
		report.Notes = append(report.Notes, "a collection is pending, and starts at the next safepoint")
	}
	return report, err
}
