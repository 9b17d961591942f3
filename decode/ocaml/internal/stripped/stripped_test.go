package stripped_test

import (
	"debug/elf"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/internal/fixture"
)

// plain drops what a recovered symbol cannot have: the stamp, and the suffix of a C compiler's clone.
func plain(symbol string) string {
	if name, ok := repr.Demangle(symbol); ok {
		unit, _, anonymous := strings.Cut(name, ".anon_fn[") // flambda's
		if anonymous {
			return unit + ".fun"
		}
		return strings.TrimSuffix(strings.TrimSuffix(name, "_inner"), "_dps")
	}
	name, _, _ := strings.Cut(symbol, ".")
	return name
}

func TestRecoveredSymbolsAreTheLinkers(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		if !c.AtLeast(4, 13) {
			return
		}
		twin := c.Build(t, fixture.StaticServer)
		var notes []string
		p := open(t, twin.Stripped(t).Start(t).Target(), core.Options{
			Observer: core.Observer{Note: func(text string) { notes = append(notes, text) }},
		})
		r, err := rt.Detect(p)
		if err != nil || notes != nil || r.Version() != c.Version {
			t.Fatalf("Detect gave %v, with the notes %q", err, notes)
		}
		compareSymbols(t, p.Executable(), twin.Path)
		for _, name := range []string{
			"caml_call_gc", "caml_c_call", "caml_raise_exn", "caml_raise_exception", "caml_callback_asm",
			"caml_stash_backtrace", "caml_garbage_collection", "caml_ml_array_bound_error", "caml_program", "caml_apply3", "caml_curry4_2",
			"caml_compact_heap", "caml_ephe_none", "caml_signal_handlers", "caml_leave_blocking_section", "caml_thread_tick",
			"caml_exn_Not_found", "caml_alloc_shr", "caml_all_opened_channels", "caml_fatal_uncaught_exception",
		} {
			compacts := !c.AtLeast(5, 0) || c.AtLeast(5, 2)
			if !r.Exports(name) && (compacts || name != "caml_compact_heap") {
				t.Errorf("%s was not recovered", name)
			}
		}
	})
}

func compareSymbols(t *testing.T, recovered *core.Module, twin string) {
	t.Helper()
	file, err := elf.Open(twin)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	names := map[core.Addr][]string{}
	for _, s := range symbols {
		a := recovered.Bias + core.Addr(s.Value)
		names[a] = append(names[a], plain(strings.Replace(s.Name, "caml_system.", "caml_system__", 1)))
	}
	var named, unnamed, borrowed int
	for s := range recovered.Symbols() {
		name, unit := plain(s.Name), repr.UnitName(repr.ParseSymbol(s.Name).Unit)
		inUnit := s.Kind == core.Func && unit != "" && slices.ContainsFunc(names[s.Addr], func(n string) bool { return strings.HasPrefix(n, unit+".") })
		switch {
		case slices.Contains(names[s.Addr], name):
			named++
		case inUnit && name == unit+".?":
			unnamed++
		case inUnit: // as in a backtrace, a lazy value has the name of the definition around it
			borrowed++
		default:
			t.Errorf("%v was recovered as %s, but is %q", s.Addr, s.Name, names[s.Addr])
		}
	}
	if named < unnamed || borrowed > named/100 {
		t.Errorf("%d symbols have their own name, %d another of their unit's, and %d none", named, borrowed, unnamed)
	}
}

// Without Sys a program holds no version string.
func TestReleaseOfAProgramWithoutSys(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		program := fixture.Program{Sources: []string{"static/tiny.ml"}, Flags: []string{"-ccopt", "-static"}, Strip: true}
		r, err := rt.Detect(open(t, c.Build(t, program).Start(t).Target(), core.Options{}))
		switch {
		case !c.AtLeast(4, 13):
			if err == nil || !strings.Contains(err.Error(), "--exe") {
				t.Errorf("Detect gave %v, want a refusal with advice", err)
			}
		case err != nil:
			t.Fatal(err)
		case !strings.HasPrefix(c.Version, r.Version()+".") || len(r.MissingRegions()) > 0:
			t.Errorf("detected %s, without %q", r.Version(), r.MissingRegions())
		}
	})
}

func open(t *testing.T, target string, o core.Options) *core.Process {
	t.Helper()
	p, err := core.Open(t.Context(), target, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}
