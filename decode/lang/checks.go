package lang

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/internal/cflow"
	"github.com/camlscope/camlscope/decode/verify"
)

// Checks gathers the findings of a [Verifier], and makes the checks that runtimes share.
type Checks struct {
	verify.Groups
	Proc      *core.Process
	Reachable *heap.Analysis
	Skipped   []string
}

// Report returns what has been found.
func (c *Checks) Report() verify.Report {
	return verify.Report{Findings: c.Findings(), Blocks: c.Reachable.Blocks, Skipped: c.Skipped}
}

// IsReachable reports whether the roots reach the object at addr.
func (c *Checks) IsReachable(addr core.Addr) bool {
	_, ok := c.Reachable.Index(addr)
	return ok
}

// Pointers reports the reachable objects that point to no allocated one. The
// allocated function is called from several goroutines at once.
func (c *Checks) Pointers(ctx context.Context, allocated func(core.Addr) bool, cause string) error {
	const most = 1000
	var mu sync.Mutex
	targets := map[core.Addr]core.Addr{} // by holder
	err := c.Reachable.Each(ctx, "Checking pointers", func(b *heap.Block) {
		i := slices.IndexFunc(b.Fields, func(w uint64) bool { return w != 0 && w%8 == 0 && !allocated(core.Addr(w)) })
		if i < 0 || !allocated(b.Addr) {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if len(targets) < most {
			targets[b.Addr] = core.Addr(b.Fields[i])
		}
	})
	for _, holder := range slices.Sorted(maps.Keys(targets)) {
		c.Add(verify.Error, verify.Dangling, "", holder, func(f *verify.Finding) {
			why, _ := c.Reachable.Why(ctx, holder, 1) // a path is a convenience
			if len(why.Paths) > 0 {
				f.Path = why.Paths[0].Expr
			}
			f.Message = fmt.Sprintf("the %s at %v points to %v, where no object is allocated", why.Block.Name, holder, targets[holder])
			f.Cause = cause
		})
	}
	return err
}

// A Kept is a word that C code keeps, and who keeps it.
type Kept struct {
	CWord
	// Frame is nil for a global variable. Its function reads the word after its call in progress.
	Frame *Frame
	// Evidence is for the finding, if the runtime knows more about the keeper.
	Evidence []string
}

// Kept yields the live words of the frames that are wanted, and then the words
// of C's global variables, outside the system's libraries.
func (c *Checks) Kept(frames []*Frame, wanted func(*Frame) bool) iter.Seq[Kept] {
	return func(yield func(Kept) bool) {
		for _, f := range frames {
			if IsSystem(c.Proc, f.Site()) || !wanted(f) {
				continue
			}
			for _, w := range cflow.LiveWords(c.Proc, &f.Frame) {
				if !yield(Kept{CWord: w, Frame: f}) {
					return
				}
			}
		}
		c.variables(yield)
	}
}

func (c *Checks) variables(yield func(Kept) bool) {
	for _, m := range c.Proc.Modules() {
		for start, end := range VariableSections(m) {
			if IsSystem(c.Proc, start) {
				continue
			}
			for i, w := range ReadWords(c.Proc, start, int(end-start)/8) {
				if !yield(Kept{CWord: CWord{Value: w, Slot: start.Add(8 * int64(i))}}) {
					return
				}
			}
		}
	}
}

// Unrooted reports a word that C keeps and the collector does not know of. The message says "...
// holds " and then what. It is an error if the object has been freed and a frame will read the
// word.
func (c *Checks) Unrooted(k Kept, what string, freed bool, cause, fix string) {
	who, addr := "the C variable "+CName(c.Proc, k.Slot), k.Slot
	if k.Frame != nil {
		who, addr = "the C function "+CFunction(c.Proc, k.Frame.Site()), max(k.Slot, k.Frame.SP)
	}
	severity, kind, state := verify.Warning, verify.Unrooted, "no root reaches it, so the next collection will free it"
	if freed {
		kind, state = verify.Dangling, "the collector has freed it"
	}
	if freed && k.Frame != nil {
		severity = verify.Error
	}
	c.Add(severity, kind, who, addr, func(f *verify.Finding) {
		f.Path, f.Message, f.Cause, f.Fix = who, fmt.Sprintf("%s holds %s, and %s", who, what, state), cause, fix
		f.Evidence = k.Evidence
	})
}
