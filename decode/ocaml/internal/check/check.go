// Package check looks for the damage that C code does to an OCaml heap when it
// breaks the collector's rules.
//
// It sweeps the heap twice in address order: once to note where blocks start,
// and once to test every field against that. A block that the collector has
// not found dead may not point to one that it has, so a healthy heap needs no
// search from the roots. Reachability serves to dismiss faults in dead blocks, to
// name the others, and to reconstruct the types that blocks are compared with.
//
// A healthy program passes through states that look like damage. activity.go
// says which of them the threads could be in, and what is excused for it.
package check

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/locals"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/scope"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typing"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/decode/verify"
	"github.com/camlscope/camlscope/internal/mapped"
)

const wordSize = repr.WordSize

// A Target is what the checks read.
type Target struct {
	Runtime *rt.Runtime
	Scope   *scope.Scope
	Locals  *locals.Index
	// Reachable marks the heap. It is called only for types, or if something looks wrong.
	Reachable func(context.Context) (*heap.Analysis, error)
	// Doubts reconstructs types from some units, once the heap is marked.
	Doubts func(context.Context, []code.Unit) ([]typing.Doubt, error)
}

type checker struct {
	Target
	ctx       context.Context
	proc      *core.Process
	reader    *repr.Reader
	reachable func() (*heap.Analysis, error)

	owners      owners
	activity    activity
	regions     []gcheap.Region
	starts      *index
	firstDamage map[core.Addr]core.Addr // by the start of a region, the first damage that its walk had to guess its way past
	youngStart  core.Addr
	youngEnd    core.Addr
	remembered  []core.Addr // nil where barriers cannot be checked
	roots       gcheap.RootSet

	processors chan struct{} // has an element for each that is in use

	groups verify.Groups
	report verify.Report
}

// Run makes every check that the target's state allows.
func Run(ctx context.Context, t Target) (verify.Report, error) {
	c := &checker{Target: t, ctx: ctx, proc: t.Runtime.Process(), reader: t.Runtime.Reader(), owners: newOwners(t.Runtime)}
	c.reachable = sync.OnceValues(func() (*heap.Analysis, error) { return t.Reachable(ctx) })
	var err error
	c.regions, err = t.Runtime.Regions()
	if err != nil {
		return verify.Report{}, err
	}
	if t.Runtime.Collecting() == threads.Compaction {
		c.skipf("everything: the process was stopped inside a compaction, which scrambles headers and pointers")
	} else if err := c.run(); err != nil {
		return verify.Report{}, err
	}
	c.report.Findings = c.groups.Findings()
	c.clearStubs()
	return c.report, ctx.Err()
}

func (c *checker) run() (err error) {
	c.roots, err = c.Runtime.Roots(c.ctx)
	if err != nil {
		return err
	}
	c.activity = c.readActivity()
	c.reportActivity()
	c.boundYoung()
	c.prepareBarriers()
	for _, missing := range c.Runtime.MissingRegions() {
		c.skipf("%s", missing)
	}
	if len(c.roots.Missing) > 0 {
		c.skipf("these roots: %s", strings.Join(c.roots.Missing, "; "))
	}
	var found *sweeper
	typed := c.prepareTypes()
	c.together(typed.reconstruct, func() { found, err = c.sweep() })
	if err != nil {
		return err
	}
	c.checkRoots(found)
	c.checkCollector(found)
	c.diagnose(found)
	if found.naked > 0 {
		c.notef("%s outside the heap, such as the one at %v: legal here, but not from OCaml 5 on",
			value.Plural(found.naked, "naked pointer"), found.firstNaked)
	}
	c.checkCrash(found.faults)
	typed.finish(found.naked)
	c.checkUnrooted()
	return found.err
}

// together runs a job that needs one processor beside one that takes all those left.
func (c *checker) together(serial, parallel func()) {
	c.processors = make(chan struct{}, runtime.GOMAXPROCS(0))
	c.processors <- struct{}{}
	mapped.Parallel(2, func(job int) {
		if job == 0 {
			defer func() { <-c.processors }()
			serial()
		} else {
			parallel()
		}
	})
}

func (c *checker) prepareBarriers() {
	if c.activity.minorGC {
		c.skipf("write barriers, because the running collection is using up the remembered set")
		return
	}
	set, err := c.Runtime.RememberedSet()
	if err != nil {
		c.skipf("write barriers: %v", err)
		return
	}
	c.remembered = append([]core.Addr{}, set...)
}

func (c *checker) skipf(format string, args ...any) {
	c.report.Skipped = append(c.report.Skipped, fmt.Sprintf(format, args...))
}

func (c *checker) notef(format string, args ...any) {
	c.report.Notes = append(c.report.Notes, fmt.Sprintf(format, args...))
}

// word returns the word at a, or 0 if the target lacks it.
func (c *checker) word(a core.Addr) core.Addr {
	w, _ := c.proc.Word(a)
	return core.Addr(w)
}

func (c *checker) mapped(a core.Addr) bool {
	_, ok := c.proc.MappingAt(a)
	return ok
}

// multicore reports whether the target runs OCaml 5.
func (c *checker) multicore() bool { return c.reader.Major >= 5 }
