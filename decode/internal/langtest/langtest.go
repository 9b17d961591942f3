// Package langtest asks a runtime questions on behalf of a test, and puts the answers in a few words.
package langtest

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
)

// A Target is an open process and its runtimes. Its methods end the test at any error.
type Target struct {
	T        testing.TB
	Process  *core.Process
	Runtimes []lang.Runtime
}

// Open opens a file or a process until the test ends, and finds its runtimes.
func Open(t testing.TB, target string, detectors ...lang.Detector) Target {
	t.Helper()
	p, err := core.Open(t.Context(), target, core.Options{})
	Check(t, err)
	t.Cleanup(func() { Check(t, p.Close()) })
	opened := Target{T: t, Process: p}
	for runtime, err := range lang.Detect(p, detectors) {
		Check(t, err)
		opened.Runtimes = append(opened.Runtimes, runtime)
	}
	return opened
}

// Check ends the test if there is an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Print returns the whole value of an expression, on one line.
func (t Target) Print(expr string) string {
	t.T.Helper()
	v, err := t.Runtimes[0].Value(expr, value.Options{})
	Check(t.T, err)
	var text strings.Builder
	_, err = value.WriteText(t.T.Context(), &text, v, value.Limits{}, 0)
	Check(t.T, err)
	return text.String()
}

// Export returns the value of an expression as plain JSON.
func (t Target) Export(expr string) string {
	t.T.Helper()
	v, err := t.Runtimes[0].Value(expr, value.Options{})
	Check(t.T, err)
	var text strings.Builder
	_, err = value.Export(t.T.Context(), &text, v)
	Check(t.T, err)
	return strings.TrimSpace(text.String())
}

// Heap returns what is reachable.
func (t Target) Heap() *heap.Analysis {
	t.T.Helper()
	a, err := t.Runtimes[0].(lang.HeapAnalyzer).Heap(t.T.Context())
	Check(t.T, err)
	return a
}

// Suspect returns the path of the place that holds most, or "".
func (t Target) Suspect() string {
	t.T.Helper()
	tree, err := t.Heap().Tree(t.T.Context())
	Check(t.T, err)
	suspects, err := tree.Suspects(t.T.Context())
	Check(t.T, err)
	if len(suspects) == 0 {
		return ""
	}
	return suspects[0].Path
}

// Stacks returns every stack, with its values.
func (t Target) Stacks() stack.Report {
	t.T.Helper()
	report, err := lang.Stacks(t.T.Context(), t.Process, t.Runtimes, stack.Options{Values: true})
	Check(t.T, err)
	return report
}

// Findings returns the severity, kind and path of each, less the place in C's source.
func (t Target) Findings() string {
	t.T.Helper()
	report, err := t.Runtimes[0].(lang.Verifier).Verify(t.T.Context())
	Check(t.T, err)
	found := slices.Clone(report.Skipped)
	for _, f := range report.Findings {
		where, _, _ := strings.Cut(f.Path, " (")
		found = append(found, strings.TrimSpace(fmt.Sprint(f.Severity, " ", f.Kind, " ", where)))
	}
	return strings.Join(found, "; ")
}

// Calls returns the frames that are not C's, and those of the C functions named, innermost first.
func Calls(trace stack.Trace, cFunctions ...string) string {
	var calls []string
	for _, f := range trace.Frames {
		switch {
		case f.Lang == stack.C && !slices.Contains(cFunctions, f.Function):
		case f.Lang == stack.C || f.Line == 0:
			calls = append(calls, f.Function)
		default:
			calls = append(calls, fmt.Sprintf("%s %s:%d", f.Function, path.Base(f.File), f.Line))
		}
	}
	return strings.Join(calls, " < ")
}

// Holds returns what the innermost frame of a function holds.
func Holds(trace stack.Trace, function string) string {
	var held []string
	if i := slices.IndexFunc(trace.Frames, func(f stack.Frame) bool { return f.Function == function }); i >= 0 {
		for _, s := range trace.Frames[i].Values {
			held = append(held, cmp.Or(s.Name, s.Place)+" = "+s.Value.String())
		}
	}
	return strings.Join(held, ", ")
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}
