package ocaml

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/locals"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/fixture"
)

func openForLocals(t *testing.T, name string) *Target {
	t.Helper()
	target, err := Open(t.Context(), name, core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = target.Close() })
	return target
}

// eachCall visits the calls that the frame tables know, in the units whose names have a prefix.
func eachCall(target *Target, prefixes []string, visit func(f *locals.Function, ret core.Addr)) {
	for _, fn := range target.rt.Functions() {
		if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(fn.Name, prefix) }) {
			continue
		}
		f := target.program.locals.Function(fn.Symbol.Addr)
		for _, d := range target.rt.Descriptors(fn.Symbol.Addr, fn.Symbol.Addr+core.Addr(fn.Symbol.Size)) {
			visit(f, d.PC)
		}
	}
}

// The frame tables judge the flow of arm64 code, over all of the standard library that a
// program links: at each call the frame has their size, and a value in each live slot.
func TestFlowAgreesWithFrameTablesOnARM64(t *testing.T) {
	for _, version := range []string{"4.13", "5.3"} {
		target := openForLocals(t, fixture.Path("stack/stored-"+version+"-arm64.zst"))
		calls, unreached := 0, 0
		eachCall(target, []string{""}, func(f *locals.Function, ret core.Addr) {
			calls++
			call := f.Flow.CallAt(ret)
			if call == nil {
				unreached++
			}
			if call == nil || call.NoReturn {
				return
			}
			site, _ := target.rt.CallSite(ret)
			state := f.Flow.Before(call.PC)
			sp, _ := state.SP()
			isLost := func(offset int64) bool { return state.At(flow.Place{Kind: flow.Stack, N: sp + offset}) == nil }
			if -sp != site.Size || slices.ContainsFunc(site.Offsets, isLost) {
				t.Errorf("%s: %s+%d: the frame has %d bytes; the table says %+v", version, f.Symbol.Name, ret-f.Symbol.Addr, -sp, site)
			}
		})
		if calls < 1000 || unreached*100 > calls {
			t.Errorf("%s: %d of %d calls were not reached", version, unreached, calls)
		}
	}
}

// A .cmt does not depend on the processor, so that of the same source names the frames of an arm64 core.
func TestVariablesOnARM64(t *testing.T) {
	const version = "4.13" // the one that comes from the same package for both
	program := fixture.Program{Sources: []string{"stack/stubs.c", "stack/oracle.ml", "stack/stored.ml"}, Libraries: []string{"unix", "threads"}}
	target := openForLocals(t, fixture.Path("stack/stored-"+version+"-arm64.zst"))
	if err := target.AddTypes(filepath.Dir(fixture.Named(t, version).Build(t, program).Path)); err != nil {
		t.Fatal(err)
	}
	report, err := target.Stacks(t.Context(), stack.Options{Values: true})
	if err != nil {
		t.Fatal(err)
	}
	var shown []string
	for _, thread := range report.Threads {
		for _, f := range thread.Frames {
			for _, v := range f.Variables {
				shown = append(shown, v.Name+" : "+v.Type+" = "+v.Text)
			}
		}
	}
	if want := `text : string = "held by a blocked thread`; !slices.ContainsFunc(shown, func(s string) bool { return strings.HasPrefix(s, want) }) {
		t.Errorf("%s: want %s among %q", version, want, shown)
	}
}

// DWARF helps to match a function with its source, but the slots of a stripped program
// are typed nearly as well, and never otherwise.
func TestSlotsOfAStrippedServer(t *testing.T) {
	units := []string{"Dune.exe.", "Lwt.", "Lwt_io.", "Cohttp_lwt."}
	if fixture.Long() {
		units = []string{""}
	}
	server := fixture.Server(t)
	whole, stripped := openForLocals(t, server.Start(t).Target()), openForLocals(t, server.Stripped(t).Start(t).Target())
	shift := stripped.proc.Executable().Bias - whole.proc.Executable().Bias
	slots, typed, typedStripped := 0, 0, 0
	eachCall(whole, units, func(f *locals.Function, ret core.Addr) {
		f.Statements()
		want, got := whole.program.locals.Site(ret).Slots, stripped.program.locals.Site(ret+shift).Slots
		for i, slot := range want {
			slots++
			if slot.Type != nil {
				typed++
			}
			if i >= len(got) || got[i].Type == nil {
				continue
			}
			typedStripped++
			if slot.Name != "" && got[i].Name != "" && slot.Name != got[i].Name {
				t.Errorf("%s+%d: a slot is %s, and %s when stripped", f.Symbol.Name, ret-f.Symbol.Addr, slot.Name, got[i].Name)
			}
		}
	})
	t.Logf("of %d slots, %d have a type, and %d when stripped", slots, typed, typedStripped)
	if slots < 1000 || typedStripped*100 < slots*85 {
		t.Error("that is too few")
	}
}

// definitions lists where the frame tables say that the allocated functions of some units are defined.
func definitions(target *Target, units []string) (all []string) {
	for _, fn := range target.rt.Functions() {
		symbol := repr.ParseSymbol(fn.Symbol.Name)
		if p, ok := target.rt.Definition(fn.Symbol.Addr); ok && slices.Contains(units, symbol.Unit) {
			all = append(all, fmt.Sprintf("%s.%s at %d:%d-%d", symbol.Unit, symbol.Name, p.Line, p.Start, p.End))
		}
	}
	slices.Sort(all)
	return all
}

// Closures are made before code is, so the same source has the same ones on both processors.
func TestClosureSitesOnARM64(t *testing.T) {
	units := []string{"Stored", "Stdlib", "Stdlib__List", "Stdlib__Seq", "Stdlib__Hashtbl", "Stdlib__Printf", "CamlinternalFormat"}
	program := fixture.Program{Sources: []string{"stack/stubs.c", "stack/oracle.ml", "stack/stored.ml"}, Libraries: []string{"unix", "threads"}}
	for _, version := range []string{"4.13", "5.3"} {
		got := definitions(openForLocals(t, fixture.Path("stack/stored-"+version+"-arm64.zst")), units)
		want := definitions(openForLocals(t, fixture.Named(t, version).Build(t, program).Start(t).Target()), units)
		only := func(a, b []string) []string {
			return slices.DeleteFunc(slices.Clone(a), func(s string) bool { return slices.Contains(b, s) })
		}
		if len(want) < 100 || !slices.Equal(got, want) {
			t.Errorf("%s: arm64 has %d sites and amd64 %d; only the first has %q, and only the second %q", version, len(got), len(want), only(got, want), only(want, got))
		}
	}
}
