package stack_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/fixture"
)

// program is a stripped native program, or a bytecode one, from testdata/stack.
func program(bytecode bool, sources ...string) fixture.Program {
	p := fixture.Program{Libraries: []string{"unix", "threads"}, Bytecode: bytecode, Strip: !bytecode}
	if bytecode {
		p.Flags = []string{"-custom"}
	}
	for _, source := range sources {
		p.Sources = append(p.Sources, "stack/"+source)
	}
	return p
}

// eachBackend runs test for the native code and the bytecode of each compiler from major on.
func eachBackend(t *testing.T, major int, test func(t *testing.T, c fixture.Compiler, bytecode bool)) {
	for _, c := range fixture.Compilers(t) {
		if !c.AtLeast(major, 0) {
			continue
		}
		t.Run(c.Name, func(t *testing.T) { test(t, c, false) })
		if c.HasBytecode() && !strings.Contains(c.Name, "-") {
			t.Run(c.Name+"-bytecode", func(t *testing.T) { test(t, c, true) })
		}
	}
}

// inspect calls look while the target is open.
func inspect(t *testing.T, target string, o stack.Options, look func(*decode.Target, stack.Report)) {
	t.Helper()
	opened, err := decode.Open(t.Context(), target, core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := opened.Close(); err != nil {
			t.Error(err)
		}
	}()
	report, err := opened.Stacks(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	look(opened, report)
}

func stacks(t *testing.T, target string) (report stack.Report) {
	t.Helper()
	inspect(t, target, stack.Options{}, func(_ *decode.Target, r stack.Report) { report = r })
	return report
}

// oracle returns the frames that a fixture printed under key, as "FILE LINE NAME".
func oracle(t *testing.T, p *fixture.Process, key string) []string {
	t.Helper()
	frames := p.Facts("frame " + key)
	if len(frames) == 0 {
		t.Fatalf("the program printed no stack for %q", key)
	}
	return frames
}

// positions is what the oracle would print for a trace.
func positions(c fixture.Compiler, trace stack.Trace) (lines []string) {
	for _, f := range trace.Frames {
		if f.Lang == stack.OCaml && f.File != "" {
			if !c.AtLeast(4, 11) {
				f.Function = "?"
			}
			lines = append(lines, fmt.Sprintf("%s %d %s", f.File, f.Line, f.Function))
		}
	}
	return lines
}

func show(trace stack.Trace) string {
	var b strings.Builder
	for _, f := range trace.Folded() {
		fmt.Fprintf(&b, "\n\t%s %s %s:%d %s+%v %s", f.Lang, f.Function, f.File, f.Line, f.Module, f.Offset, f.Mark)
	}
	return b.String() + "\n\t" + trace.Incomplete
}

func checkTrace(t *testing.T, c fixture.Compiler, what string, trace stack.Trace, want []string) {
	t.Helper()
	if !slices.Equal(positions(c, trace), want) || trace.Incomplete != "" {
		t.Errorf("%s: got%s\nthe runtime says\n\t%s", what, show(trace), strings.Join(want, "\n\t"))
	}
}

// checkOrder looks for frames, each named by its function, file or mark, among others.
func checkOrder(t *testing.T, trace stack.Trace, names ...string) {
	t.Helper()
	rest := names
	for _, f := range trace.Frames {
		if len(rest) > 0 && (rest[0] == f.Function || strings.HasSuffix("/"+f.File, "/"+rest[0]) || rest[0] == string(f.Mark)) {
			rest = rest[1:]
		}
	}
	if len(rest) > 0 {
		t.Errorf("want the frames %v, but %s is not in its place in%s", names, rest[0], show(trace))
	}
}

// threadIn returns the one thread that has a frame of function.
func threadIn(t *testing.T, r stack.Report, function string) stack.Thread {
	t.Helper()
	var found []stack.Thread
	all := ""
	for _, thread := range r.Threads {
		all += show(thread.Trace)
		if slices.ContainsFunc(thread.Frames, func(f stack.Frame) bool { return f.Function == function }) {
			found = append(found, thread)
		}
	}
	if len(found) != 1 {
		t.Fatalf("%d threads are in %s:%s", len(found), function, all)
	}
	return found[0]
}
