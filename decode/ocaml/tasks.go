package ocaml

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/tasks"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/task"
	"github.com/camlscope/camlscope/decode/value"
)

// Tasks returns the chains of pending Lwt promises and the parked fibers, and what
// each waits for. A live process is first copied and released.
func (t *Target) Tasks(ctx context.Context, o task.Options) (task.Report, error) {
	if err := t.rt.Supported(); err != nil {
		return task.Report{}, err
	}
	a, err := t.Heap(ctx)
	if err != nil {
		return task.Report{}, err
	}
	tr := t.newTracer(o.Values)
	target := tasks.Target{
		Runtime: t.rt, Heap: a, Roots: t.graph.StrongRoots(), RootName: t.graph.RootName,
		Closures: t.program.closures, Installed: t.isInstalled, Global: t.global,
		SlotName:   func(f *threads.Frame, s threads.Slot) string { return t.program.locals.SiteOf(f).Of(f, s).Name },
		TraceFiber: func(cont core.Addr) stack.Trace { return tr.fiber(ctx, cont) },
	}
	if o.Values {
		target.Captured = t.captured
	}
	return tasks.List(ctx, target)
}

// isInstalled reports whether a function, named with its modules, is from an installed library.
func (t *Target) isInstalled(function string) bool {
	u, n := t.names().FindUnit(strings.Split(function, "."))
	return n > 0 && t.names().Installed(repr.UnitName(u.Name))
}

// global returns the value with a dotted name.
func (t *Target) global(name string) (repr.Word, *types.Type, bool) {
	ref, err := t.resolve(strings.Split(name, "."))
	return ref.Word, ref.Type, err == nil
}

// captured returns the variables of a closure. Without its source they are named by position.
func (t *Target) captured(b repr.Block) (variables []stack.Variable) {
	d := t.solvingDecoder(value.Options{})
	c, err := d.Closure(b)
	if err != nil {
		return nil
	}
	layout := t.program.closures.Captured(b, d.Reconstructed(b.Addr))
	var refs []view.Ref
	for i := c.Env; i < c.Block.Wosize(); i++ {
		w, _ := d.Field(c.Block, i) // the whole block is mapped
		refs = append(refs, view.Ref{Word: w, Type: layout.Field(i).Type})
	}
	d.Solve(refs)
	for i, ref := range refs {
		name, v := cmp.Or(layout.Field(c.Env+i).Name, "captured"+strconv.Itoa(i+1)), d.Decode(ref)
		variables = append(variables, stack.Variable{Name: name, Type: typeText(ref), Text: value.Summary(v, variableWidth), Value: v})
	}
	return variables
}
