// Package stress catches C code in the act of breaking the collector's rules.
//
// It follows the first calls of each stub one instruction at a time, and notes
// which registers and words of memory point into the OCaml heap. At each call in
// which the collector could run, those that no root covers become stale, and a
// later use of one is a fault. The collector need not run, so a fault shows at
// its first call and the program computes what it would have anyway.
//
// Later calls run at full speed, but for a breakpoint on each branch that no
// call has taken yet: see branches.go.
package stress

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/camlscope/camlscope/internal/procfs"
	"github.com/camlscope/camlscope/internal/stubs"
	"github.com/camlscope/camlscope/internal/tracer"
)

// A Checker gathers the results of every process of one run.
type Checker struct {
	options stubs.Options
	report  stubs.Report
	stubs   map[stubName]*stubs.Stub
	ignored map[executable]bool // known to have nothing to check
	runs    map[executable]int
}

type stubName struct{ module, name string }

// An executable is a file as it was when it ran: a build may replace it.
type executable struct {
	path     string
	modified time.Time
}

// New returns a Checker that has seen nothing.
func New(o stubs.Options) *Checker {
	o.Calls = cmp.Or(o.Calls, stubs.DefaultCalls)
	return &Checker{
		options: o,
		report:  stubs.Report{Findings: []stubs.Finding{}, Stubs: []stubs.Stub{}, Programs: []string{}},
		stubs:   map[stubName]*stubs.Stub{},
		runs:    map[executable]int{},
		ignored: map[executable]bool{},
	}
}

// buildTools are written in OCaml, and run before the tests that the user means.
var buildTools = []string{
	"dune", "opam", "ocamlfind", "ocamlbuild", "ocamlopt", "ocamlc", "ocamldep", "ocamllex", "ocamlmklib", "ocamlobjinfo", "menhir", "ppx",
}

// Exec has a new program stop once its libraries are loaded.
func (c *Checker) Exec(t *tracer.Thread) tracer.Debugger {
	link := procfs.Dir(t.ID) + "/exe"
	path, _ := os.Readlink(link)
	info, err := os.Stat(link)
	if err != nil {
		c.skipf("process %d: %v", t.PID, err)
		return nil
	}
	file := executable{path, info.ModTime()}
	name := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), ".opt"), ".exe")
	if c.ignored[file] || slices.Contains(buildTools, name) {
		return nil
	}
	p := &process{checker: c, file: file, pending: t.Entry()}
	t.SetBreakpoint(p.pending)
	return p
}

// stub returns the record that all the programs with a stub share.
func (c *Checker) stub(module, name string) *stubs.Stub {
	key := stubName{module, name}
	if c.stubs[key] == nil {
		c.stubs[key] = &stubs.Stub{Name: name, Module: module}
	}
	return c.stubs[key]
}

func (c *Checker) skipf(format string, args ...any) {
	c.report.Skipped = appendNew(c.report.Skipped, fmt.Sprintf(format, args...))
}

func appendNew(list []string, text string) []string {
	if slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}

// add records a finding, or counts it if another process has made it already.
func (c *Checker) add(f stubs.Finding) {
	for i := range c.report.Findings {
		if known := &c.report.Findings[i]; known.Kind == f.Kind && known.Message == f.Message {
			known.Count++
			return
		}
	}
	c.report.Findings = append(c.report.Findings, f)
}

// Report returns what was seen.
func (c *Checker) Report() stubs.Report {
	report := c.report
	for _, s := range c.stubs {
		report.Stubs = append(report.Stubs, *s)
	}
	slices.SortFunc(report.Stubs, func(a, b stubs.Stub) int {
		return cmp.Or(cmp.Compare(a.Module, b.Module), cmp.Compare(a.Name, b.Name))
	})
	return report
}
