package stress_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/stress"
	"github.com/camlscope/camlscope/decode/verify"
	"github.com/camlscope/camlscope/internal/fixture"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/stubs"
	"github.com/camlscope/camlscope/internal/tracer"
)

// A result is one run under the checker.
type result struct {
	stubs.Report
	status int
	output string
}

func run(t *testing.T, o stubs.Options, exe fixture.Executable, args ...string) result {
	t.Helper()
	if machine.HostArch() != core.AMD64 {
		t.Skip("stubs are checked only on amd64")
	}
	var output strings.Builder
	cmd := exec.Command(exe.Command[0], slices.Concat(exe.Command[1:], args)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = t.TempDir(), append(os.Environ(), exe.Env...), &output, &output
	checker := stress.New(o)
	outcome, err := tracer.Run(cmd, tracer.Options{Children: true, Exec: checker.Exec})
	if err != nil {
		t.Fatal(err)
	}
	r := result{checker.Report(), outcome.Status, output.String()}
	if r.Snapshot != nil {
		t.Cleanup(func() { r.Snapshot.Close() })
	}
	return r
}

func (r result) ran() (names []string) {
	for _, s := range r.Stubs {
		if s.Ran {
			names = append(names, s.Name)
		}
	}
	return names
}

// wantSound checks that the program ran to its end with no finding.
func (r result) wantSound(t *testing.T) {
	t.Helper()
	for _, f := range r.Findings {
		t.Errorf("false alarm: %s: %s", f.Kind, f.Message)
	}
	if r.status != 0 || !strings.HasSuffix(r.output, "done\n") || len(r.ran()) == 0 {
		t.Errorf("status %d, skipped %q, output:\n%s", r.status, r.Skipped, r.output)
	}
}

// A rule is a case of rules.ml, and what must be said of its faulty stub.
type rule struct {
	name     string
	kind     verify.Kind
	variable string // "" if there is none, or an optimiser drops it
	// harmless says that the program can run on after the fault, since no collection follows.
	harmless bool
}

var rules = []rule{
	{"cons", verify.Unrooted, "head", true},
	{"local", verify.Unrooted, "first", true},
	{"seventh", verify.Unrooted, "last", true},
	{"helper", verify.Unrooted, "cell", true},
	{"array", verify.Unrooted, "args[0]", true},
	{"inner", verify.Unrooted, "text", true},
	{"copy", verify.Unrooted, "s", true},
	{"twice", verify.Unrooted, "f", true},
	{"sort", verify.Unrooted, "label", true},
	{"release", verify.Unrooted, "name", true},
	{"unlocked", verify.NoLock, "data", true},
	{"barrier", verify.MissingBarrier, "cell", true},
	{"promoted", verify.MissingBarrier, "some", true},
	{"unfilled", verify.Unfilled, "pair", true},
	{"global", verify.Unrooted, "handler", true},
	{"malloc", verify.Unrooted, "", true},
	{"library", verify.Unrooted, "f", true},
	{"untagged", verify.TypeMismatch, "", true},
	{"record", verify.TypeMismatch, "", true},
	{"late", verify.Unrooted, "name", false},
	{"lateuse", verify.Unrooted, "name", false},
	{"retry", verify.Unrooted, "name", false},
	{"raise", verify.NoLock, "", false},
	{"thread", verify.UnregisteredThread, "", false},
	{"generational", verify.BadRoot, "current", false},
	{"return", verify.BadRoot, "", false},
	{"fields", verify.Overrun, "table", false},
	{"long", verify.Overrun, "", false},
	{"padding", verify.Overrun, "line", false},
	{"custom", verify.Overrun, "handle", false},
	{"noalloc", verify.Noalloc, "", false},
	{"noraise", verify.Noalloc, "", false},
}

func rulesProgram(optimisation string) fixture.Program {
	return fixture.Program{
		Sources:   []string{"stress/rules_stubs.c", "stress/rules.ml"},
		Libraries: []string{"unix", "threads"},
		Flags:     []string{"-ccopt", "-w", "-ccopt", optimisation},
	}
}

func names(list []rule) string {
	var all []string
	for _, r := range list {
		all = append(all, r.name)
	}
	return strings.Join(all, ",")
}

// findAll returns the finding for each rule. The harmless ones share a run.
func findAll(t *testing.T, exe fixture.Executable, list []rule) map[string]stubs.Finding {
	t.Helper()
	found := map[string]stubs.Finding{}
	harmless := slices.DeleteFunc(slices.Clone(list), func(r rule) bool { return !r.harmless })
	together := run(t, stubs.Options{KeepGoing: true}, exe, names(harmless), "bad")
	if together.status != 0 || len(together.Findings) != len(harmless) {
		t.Fatalf("want %d findings, got status %d and %+v", len(harmless), together.status, together.Findings)
	}
	for i, r := range harmless {
		found[r.name] = together.Findings[i]
	}
	for _, r := range list {
		if r.harmless {
			continue
		}
		alone := run(t, stubs.Options{}, exe, r.name, "bad")
		if len(alone.Findings) != 1 || alone.Snapshot == nil || alone.output != "" {
			t.Fatalf("%s: want one finding that stops the program, got %+v after %q", r.name, alone.Findings, alone.output)
		}
		found[r.name] = alone.Findings[0]
	}
	return found
}

// lineOf returns the number of the first line of a source that has the text.
func lineOf(t *testing.T, source, text string) int {
	t.Helper()
	all, err := os.ReadFile(fixture.Path(source))
	before, _, found := strings.Cut(string(all), text)
	if err != nil || !found {
		t.Fatalf("%s lacks %q: %v", source, text, err)
	}
	return strings.Count(before, "\n") + 1
}

// compilers runs a test with the newest of OCaml 4 and two of OCaml 5, or with all.
func compilers(t *testing.T, test func(*testing.T, fixture.Compiler)) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		if !fixture.Long() && !slices.Contains([]string{"4.14", "5.3", "5.4"}, c.Name) {
			t.Skip("only with CAMLSCOPE_LONG")
		}
		test(t, c)
	})
}

func TestEachFaultIsNamedAndItsTwinPasses(t *testing.T) {
	compilers(t, func(t *testing.T, c fixture.Compiler) {
		for _, optimisation := range []string{"-O0", "-O2"} {
			t.Run(optimisation, func(t *testing.T) {
				exe := c.Build(t, rulesProgram(optimisation))
				found := findAll(t, exe, rules)
				for _, r := range rules {
					f := found[r.name]
					if line := lineOf(t, "stress/rules_stubs.c", "/* at "+r.name+" */"); f.Kind != r.kind || f.Line != line || f.Fix == "" {
						t.Errorf("%s: want %s at line %d, got %s at line %d: %s", r.name, r.kind, line, f.Kind, f.Line, f.Message)
					}
					if r.variable != "" && f.Variable != r.variable {
						t.Errorf("%s: want the variable %s, got %q: %s", r.name, r.variable, f.Variable, f.Message)
					}
					if r.name != "thread" && (f.Caller == nil || filepath.Base(f.Caller.File) != "rules.ml") {
						t.Errorf("%s: the caller is %+v", r.name, f.Caller)
					}
				}
				if name := found["malloc"].Variable; optimisation == "-O0" && name != "p->opaque" {
					t.Errorf("malloc: the variable is %q", name)
				}
				run(t, stubs.Options{KeepGoing: true}, exe, names(rules), "good").wantSound(t)
			})
		}
	})
}

// wantStubs checks the kind of each finding and that it names its stub, which needs no debug information.
func wantStubs(t *testing.T, exe fixture.Executable, list []rule) {
	t.Helper()
	found := findAll(t, exe, list)
	for _, r := range list {
		f := found[r.name]
		if named := f.Stub == "bad_"+r.name || f.Function == "bad_"+r.name; f.Kind != r.kind || !named && r.name != "thread" {
			t.Errorf("%s: want %s, got %s in the stub %s: %s", r.name, r.kind, f.Kind, f.Stub, f.Message)
		}
	}
	run(t, stubs.Options{KeepGoing: true}, exe, names(rules), "good").wantSound(t)
}

func without(drop ...verify.Kind) []rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return slices.Contains(drop, r.kind) })
}

func TestStrippedProgramsWithoutTypeFiles(t *testing.T) {
	for _, name := range []string{"4.14", "5.3"} {
		t.Run(name, func(t *testing.T) {
			program := rulesProgram("-O2")
			program.NoDebug, program.Strip = true, true
			wantStubs(t, fixture.Named(t, name).Build(t, program), without(verify.TypeMismatch))
		})
	}
}

func TestBytecode(t *testing.T) {
	for _, name := range []string{"4.14", "5.3"} {
		t.Run(name, func(t *testing.T) {
			program := rulesProgram("-O2")
			program.Bytecode, program.Flags = true, append(program.Flags, "-custom")
			// The interpreter ignores [@@noalloc], and does not say which unit declares a stub.
			wantStubs(t, fixture.Named(t, name).Build(t, program), without(verify.TypeMismatch, verify.Noalloc))
		})
	}
}

// clang describes variables in its own way, and a shared library calls the runtime through its linkage table.
func TestASharedLibraryBuiltByClang(t *testing.T) {
	c, library := fixture.Named(t, "5.3"), filepath.Join(t.TempDir(), "librules.so")
	fixture.Run(t, "", fixture.Need(t, "clang"), "-g", "-O2", "-w", "-shared", "-fPIC", "-I", c.Stdlib(t), fixture.Path("stress/rules_stubs.c"), "-o", library)
	dir := filepath.Dir(library)
	source, err := os.ReadFile(fixture.Path("stress/rules.ml"))
	if err != nil || os.WriteFile(filepath.Join(dir, "rules.ml"), source, 0o600) != nil {
		t.Fatal("cannot copy rules.ml: ", err)
	}
	fixture.Run(t, dir, c.Tool("ocamlopt"), "-g", "-I", "+unix", "-I", "+threads", "unix.cmxa", "threads.cmxa", "rules.ml",
		"-cclib", library, "-ccopt", "-Wl,--allow-shlib-undefined", "-o", "rules")
	exe := fixture.Executable{Command: []string{filepath.Join(dir, "rules")}}
	r := run(t, stubs.Options{KeepGoing: true}, exe, "local,helper,twice", "bad")
	var variables []string
	for _, f := range r.Findings {
		variables = append(variables, f.Variable)
	}
	if fmt.Sprint(variables) != "[first cell f]" {
		t.Errorf("found %+v", r.Findings)
	}
	run(t, stubs.Options{KeepGoing: true}, exe, names(rules), "good").wantSound(t)
}

func TestOptionsChooseTheStubs(t *testing.T) {
	exe := fixture.Named(t, "5.3").Build(t, rulesProgram("-O2"))
	for _, c := range []struct {
		options stubs.Options
		ran     string
	}{
		{stubs.Options{Only: []string{"bad_c*"}}, "[bad_cons bad_copy]"},
		{stubs.Options{Only: []string{"Rules"}, Skip: []string{"*cons"}}, "[bad_copy bad_inner]"},
	} {
		c.options.KeepGoing = true
		r := run(t, c.options, exe, "cons,copy,inner", "bad")
		if fmt.Sprint(r.ran()) != c.ran || len(r.Findings) != 2 {
			t.Errorf("%+v: %v ran, with the findings %+v", c.options, r.ran(), r.Findings)
		}
	}
}

// The source says which stubs there are, and most of the 12,000 calls must run untraced.
func TestEveryStubIsListedAndFewCallsAreTraced(t *testing.T) {
	source, err := os.ReadFile(fixture.Path("stress/rules.ml"))
	if err != nil {
		t.Fatal(err)
	}
	r := run(t, stubs.Options{Only: []string{"Rules"}}, fixture.Named(t, "4.14").Build(t, rulesProgram("-O2")), "late,lateuse", "good")
	if want := strings.Count(string(source), "\nexternal "); len(r.Stubs) != want || fmt.Sprint(r.ran()) != "[good_late good_lateuse]" {
		t.Errorf("want %d stubs, got %d, of which %v ran", want, len(r.Stubs), r.ran())
	}
	for _, s := range r.Stubs {
		if s.Checked > 20 {
			t.Errorf("%d calls of %s were traced", s.Checked, s.Name)
		}
	}
}

func TestFollowsTheProcessesThatAProgramStarts(t *testing.T) {
	exe := fixture.Named(t, "5.3").Build(t, rulesProgram("-O2"))
	shell := fixture.Executable{Command: []string{"/bin/sh", "-c", `"$0" cons good && ("$0" cons bad; "$0" cons bad); exit 7`, exe.Path}}
	r := run(t, stubs.Options{KeepGoing: true}, shell)
	if r.status != 7 || len(r.Findings) != 1 || r.Findings[0].Count != 2 || r.output != "done\ndone\ndone\n" {
		t.Errorf("status %d, output %q, findings %+v", r.status, r.output, r.Findings)
	}
}

// sqlite3 5.1 copies the arguments of its create_fun stubs before it allocates. The
// program that provokes that is the oracle: a finding needs the damage to be real.
func TestInstalledBindingsHaveOnlyRealFaults(t *testing.T) {
	host := fixture.Host(t, "zarith", "sqlite3", "ctypes.foreign", "lwt.unix")
	r := run(t, stubs.Options{KeepGoing: true}, host.Dune(t, "stress/bindings", "installed.exe"))
	others := slices.DeleteFunc(slices.Clone(r.Findings), func(f stubs.Finding) bool {
		return f.Kind == verify.Unrooted && strings.HasPrefix(f.Stub, "caml_sqlite3_create_")
	})
	provoker := host.Dune(t, "stress/bindings", "provoke.exe")
	cmd := exec.Command(provoker.Path)
	cmd.Dir = t.TempDir() // where the kernel may leave a core
	if found, crashed := len(others) < len(r.Findings), cmd.Run() != nil; found != crashed {
		t.Errorf("sqlite3's fault is found: %v, and is provoked: %v", found, crashed)
	}
	r.Findings = others
	r.wantSound(t)
	if len(r.ran()) < 150 {
		t.Errorf("only %d stubs ran", len(r.ran()))
	}
}

func TestDuneTest(t *testing.T) {
	fixture.Host(t)
	dir := t.TempDir()
	files := map[string]string{
		"dune-project": "(lang dune 2.9)",
		"dune": `(executable (name rules) (libraries unix threads.posix) (foreign_stubs (language c) (names rules_stubs)))
			(rule (alias runtest) (action (run ./rules.exe cons bad)))`,
	}
	for _, name := range []string{"rules.ml", "rules_stubs.c"} {
		text, err := os.ReadFile(fixture.Path("stress/" + name))
		if err != nil {
			t.Fatal(err)
		}
		files[name] = string(text)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	r := run(t, stubs.Options{}, fixture.Executable{Command: []string{fixture.Need(t, "dune"), "test", "--profile", "release", "--root", dir}})
	if len(r.Findings) != 1 || r.Findings[0].Variable != "head" || len(r.Programs) != 1 {
		t.Errorf("watched %q, and found %+v, after the output:\n%s", r.Programs, r.Findings, r.output)
	}
}

// Breakpoints and steps must not disturb domains that run the same stubs at once, under a fast timer.
func TestDomainsAndSignals(t *testing.T) {
	exe := fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"stress/rules_stubs.c", "stress/busy.ml"}, Libraries: []string{"unix", "threads"}})
	run(t, stubs.Options{Calls: 300}, exe).wantSound(t)
}

func TestNoFalseAlarmsInTheLibrariesThatComeWithOCaml(t *testing.T) {
	compilers(t, func(t *testing.T, c fixture.Compiler) {
		exe := c.Build(t, fixture.Program{Sources: []string{"stress/bindings/standard.ml"}, Libraries: []string{"unix", "str", "threads"}})
		exe.Env = append(exe.Env, "OCAMLRUNPARAM=s=4k") // so that real collections fall within traced calls
		r := run(t, stubs.Options{KeepGoing: true}, exe)
		r.wantSound(t)
		if len(r.ran()) < 80 {
			t.Errorf("only %d stubs ran", len(r.ran()))
		}
	})
}
