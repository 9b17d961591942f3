package chibi

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/internal/cflow"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/decode/verify"
)

// missingRelease is the finding for a function that has returned without sexp_gc_release.
const missingRelease verify.Kind = "missing-release"

type checker struct {
	lang.Checks
	*vm
}

func (r runtime) Verify(ctx context.Context) (verify.Report, error) {
	reachable, err := r.Heap(ctx)
	if err != nil {
		return verify.Report{}, err
	}
	c := &checker{lang.Checks{Proc: r.vm.proc, Reachable: reachable}, r.vm}
	if c.isAllocating() {
		c.Skipped = append(c.Skipped, "anything, since the allocator or the collector was running")
		return c.Report(), nil
	}
	if !c.checkChunks() {
		c.Skipped = append(c.Skipped, "pointers, since the heap cannot be walked")
		return c.Report(), nil
	}
	// What a broken chain has lost would seem never to have been preserved.
	if c.checkChains() {
		c.checkKept()
	}
	err = c.Pointers(ctx, c.isAllocated, "C code kept a value unpreserved across an allocation, and stored it afterwards.")
	return c.Report(), err
}

// Settled reports whether no thread is changing the heap's own records.
func (r runtime) Settled() bool { return !r.vm.isAllocating() }

func (vm *vm) isAllocating() bool {
	for _, f := range vm.frames() {
		switch vm.functionOf(f) {
		case "sexp_alloc", "sexp_alloc_tagged_aux", "sexp_try_alloc", "sexp_gc":
			return f.Thread.Signal == nil
		}
	}
	return false
}

// checkChunks reports whether all could be walked.
func (c *checker) checkChunks() bool {
	for _, at := range c.census().damage {
		chunk := c.chunkAt(at)
		if _, err := c.proc.Bytes(chunk.start, int(chunk.end-chunk.start)); err != nil {
			continue // what is missing is not at fault
		}
		c.Add(verify.Error, verify.BadHeader, "", at, func(f *verify.Finding) {
			f.Message = fmt.Sprintf("neither an object nor free space starts at %v", at)
			f.Cause = "C code wrote past the end of the object before it."
		})
	}
	return c.census().damage == nil
}

// checkChains reports whether all are sound.
func (c *checker) checkChains() bool {
	sound := true
	for _, context := range c.census().contexts {
		saves, broken, why := c.chainOf(context)
		if broken == 0 || !c.IsReachable(context.addr) {
			continue
		}
		sound = false
		c.Add(verify.Error, missingRelease, "", broken, func(f *verify.Finding) {
			f.Message = fmt.Sprintf("the context at %v still lists a preserved variable at %v, but %s", context.addr, broken, why)
			if len(saves) > 0 {
				f.Evidence = []string{"it was left there before the call of " + c.functionOf(saves[len(saves)-1].frame)}
			}
			c.blame(f)
			f.Cause = "A C function returned without sexp_gc_release. The next collection will take its old frame for a root."
			f.Fix = "Call sexp_gc_release on every path out of the function, early returns included."
		})
	}
	return sound
}

// blame names the functions that may have left a link behind. The frame is gone, so only their code can tell.
func (c *checker) blame(f *verify.Finding) {
	// chibi's own libraries have such functions too, which return early only when memory runs out.
	installed := path.Dir(c.library.Path) + "/chibi/"
	suspects := c.suspects(func(m *core.Module) bool { return c.isApplications(m) && !strings.HasPrefix(m.Path, installed) })
	if suspects == nil {
		suspects = c.suspects(func(*core.Module) bool { return true })
	}
	for _, name := range suspects {
		f.Evidence = append(f.Evidence, fmt.Sprintf("the code of %s has a way to return without releasing", name))
	}
	if len(suspects) == 1 {
		f.Path = "probably the C function " + suspects[0]
	}
}

// suspects names the first few functions, in the modules wanted, that can return without releasing.
func (c *checker) suspects(wanted func(*core.Module) bool) (names []string) {
	const most = 5
	for _, m := range c.proc.Modules() {
		_, text, _ := m.Section(".text")
		if lang.IsSystem(c.proc, text) || !wanted(m) {
			continue
		}
		for start, end := range unwind.New(c.proc).Extents(m) {
			if len(names) < most && cflow.ReturnsLinked(c.proc, start, end, 8*contextSaves) {
				names = append(names, lang.CFunction(c.proc, start))
			}
		}
	}
	return names
}

// isApplications reports whether a module may hold the application's code. It may
// wherever chibi-scheme is linked into the executable.
func (c *checker) isApplications(m *core.Module) bool {
	return m != c.library || m == c.proc.Executable()
}

// checkKept looks for values that C code outside the runtime keeps unpreserved.
func (c *checker) checkKept() {
	const cause = "Any call that allocates may collect, and the collector does not look at C's variables."
	const fix = "Declare it with sexp_gc_var and sexp_gc_preserve, or use sexp_preserve_object for a global."
	outside := func(f *lang.Frame) bool { return c.isApplications(c.proc.ModuleAt(f.Site())) }
	for k := range c.Kept(c.frames(), outside) {
		addr := core.Addr(k.Value)
		chunk := c.chunkAt(addr)
		switch {
		case chunk.heap == nil || addr%alignment != 0 || addr == chunk.start || c.IsReachable(addr):
		case c.isAllocated(addr):
			c.Unrooted(k, value.Summary(c.decode(word(addr)), 60), false, cause, fix)
		case !c.isInsideObject(addr):
			c.Unrooted(k, "the value "+addr.String(), true, cause, fix)
		}
	}
}

// isInsideObject reports whether addr lies within an object, as a pointer to a string's text may.
func (vm *vm) isInsideObject(addr core.Addr) bool {
	chunk := vm.chunkAt(addr)
	for start := addr; start > chunk.start; start -= alignment {
		if vm.isAllocated(start) {
			o, _ := vm.object(start) // the census has read it
			return addr < start.Add(8*int64(len(o.words)))
		}
	}
	return false
}
