package ocaml_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/verify"
	"github.com/camlscope/camlscope/internal/fixture"
)

func verifyTarget(t *testing.T, target string) verify.Report {
	t.Helper()
	opened, err := ocaml.Open(t.Context(), target, core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	report, err := opened.Verify(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func faultsProgram() fixture.Program {
	return fixture.Program{Sources: []string{"faults/faults_stubs.c", "faults/faults.ml"}}
}

// A diagnosis is what verify must say first of a scenario in faults.ml.
type diagnosis struct {
	scenario string
	severity verify.Severity // "" if this release finds no fault in it
	kind     verify.Kind
	says     string // somewhere in its text; $ stands for the fact "culprit"
	// later has the kinds that may come first once the program has run on and
	// crashed. It is empty if collections leave no evidence.
	later []verify.Kind
}

func diagnoses(c fixture.Compiler) []diagnosis {
	on5, wild, literal, literalSays := verify.Severity(""), verify.Warning, verify.TypeMismatch, "has the type string"
	if c.AtLeast(5, 0) {
		on5, wild, literal, literalSays = verify.Error, verify.Error, verify.WildPointer, "outside OCaml's heap"
	}
	same := func(scenario string, severity verify.Severity, kind verify.Kind, says string) diagnosis {
		return diagnosis{scenario, severity, kind, says, []verify.Kind{kind}}
	}
	stale := []verify.Kind{verify.Dangling, verify.InteriorPointer}
	return []diagnosis{
		{"unregistered", verify.Error, verify.Dangling, "CAMLparam", stale},
		{"freed", verify.Error, verify.Dangling, "free space", nil},
		same("interior", verify.Error, verify.InteriorPointer, "a string that C code walks"),
		same("naked", on5, verify.WildPointer, "outside OCaml's heap"),
		same("wild", wild, verify.WildPointer, "0x7e57ab1e0000"),
		same("wild-field", wild, verify.WildPointer, "Faults.holder.handle"),
		{"barrier", verify.Error, verify.MissingBarrier, "Store_field", stale},
		{"barrier-late", verify.Error, verify.Dangling, "Store_field", stale},
		same("overrun", verify.Error, verify.BadHeader, ".($) ("),
		{"overrun-young", verify.Error, verify.BadHeader, "[7 7 7 7]", nil},
		{"overrun-shrinks", verify.Error, verify.BadHeader, "[640 640 640 640]", nil},
		{"overrun-grows", verify.Error, verify.BadHeader, "[1536 1536 1536 1536]", nil},
		{"overrun-zeroes", verify.Error, verify.BadHeader, ".($) (", []verify.Kind{verify.BadHeader, verify.Dangling}},
		same("overrun-text", verify.Error, verify.BadHeader, `the text "s over t"`),
		same("padding", verify.Error, verify.BadPadding, "the quick brow"),
		same("custom", verify.Error, verify.BadCustom, "Data_custom_val"),
		same("local-operations", verify.Error, verify.BadCustom, "has returned"),
		same("closure", verify.Error, verify.BadClosure, "code pointer"),
		{"generational", verify.Error, verify.BadRoot, "C global root generational", stale},
		same("null-root", on5, verify.BadRoot, "holds 0x0"),
		same("local-root", verify.Error, verify.BadRoot, "has returned"),
		same("early-return", verify.Error, verify.BadRoot, "CAMLreturn"),
		same("global", verify.Warning, verify.Unrooted, "listener.on_event"),
		same("frame", verify.Warning, verify.Unrooted, "payload in fault_across"),
		{"cursor", verify.Warning, verify.Unrooted, "next in fault_cursor", nil},
		same("record", verify.Error, verify.TypeMismatch, ".name has the type string"),
		same("floats", verify.Error, verify.TypeMismatch, "the stub fault_point"),
		same("literal", verify.Error, literal, literalSays),
	}
}

func (d diagnosis) check(t *testing.T, p *fixture.Process, report verify.Report) {
	t.Helper()
	if d.severity == "" {
		if len(report.Findings) > 0 || !strings.Contains(fmt.Sprint(report.Notes), "1 naked pointer") {
			t.Errorf("want only a note of one naked pointer, got %+v", report)
		}
		return
	}
	says := strings.ReplaceAll(d.says, "$", strings.Join(p.Facts("culprit"), ""))
	if len(report.Findings) == 0 {
		t.Fatalf("found nothing: %+v", report)
	}
	if f := report.Findings[0]; f.Severity != d.severity || f.Kind != d.kind || !strings.Contains(fmt.Sprint(f), says) {
		t.Errorf("want %s %s that says %q, got %+v", d.severity, d.kind, says, report.Findings)
	}
}

func TestVerifyFindsEachFaultAndClearsItsTwin(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		exe := c.Build(t, faultsProgram())
		for _, d := range diagnoses(c) {
			t.Run(d.scenario, func(t *testing.T) {
				faulty := exe.Start(t, d.scenario, "faulty")
				d.check(t, faulty, verifyTarget(t, faulty.Target()))
				if report := verifyTarget(t, exe.Start(t, d.scenario, "fixed").Target()); len(report.Findings)+len(report.Notes)+len(report.Skipped) > 0 {
					t.Errorf("the corrected twin has %+v", report)
				}
			})
		}
	})
}

func TestVerifyBytecode(t *testing.T) {
	for _, name := range []string{"4.14", "5.3"} {
		t.Run(name, func(t *testing.T) {
			c, program := fixture.Named(t, name), faultsProgram()
			program.Bytecode, program.Flags = true, []string{"-custom"}
			exe := c.Build(t, program)
			for _, d := range diagnoses(c) {
				if d.kind == verify.TypeMismatch || d.scenario == "wild-field" {
					continue // bytecode has no block for a unit that is still running
				}
				t.Run(d.scenario, func(t *testing.T) {
					faulty := exe.Start(t, d.scenario, "faulty")
					d.check(t, faulty, verifyTarget(t, faulty.Target()))
				})
			}
		})
	}
}

// After a crash the first fault may be gone, but what it led to is not. These
// programs are stripped, so they also show what is found without DWARF.
func TestVerifyAfterTheCrash(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		program := faultsProgram()
		program.Strip = true
		exe := c.Build(t, program)
		for _, d := range diagnoses(c) {
			if len(d.later) == 0 || d.severity == "" {
				continue
			}
			t.Run(d.scenario, func(t *testing.T) {
				if f := firstFinding(t, exe, d.scenario, "faulty", "crash"); !slices.Contains(d.later, f.Kind) {
					t.Errorf("want one of %v first, got %+v", d.later, f)
				}
			})
		}
	})
}

// A snapshot lacks some of the process, and must not lose any check by that.
func TestVerifyKernelCoresAndSnapshots(t *testing.T) {
	c := fixture.Named(t, "5.3")
	p := c.Build(t, faultsProgram()).Start(t, "barrier", "faulty")
	live, err := ocaml.Open(t.Context(), p.Target(), core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	snapshot := filepath.Join(t.TempDir(), "snapshot")
	if err := errors.Join(live.Dump(t.Context(), snapshot), live.Close()); err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{snapshot, p.KernelCore(t)} {
		if report := verifyTarget(t, file); report.Count(verify.Error) != 1 || len(report.Skipped) > 0 {
			t.Errorf("%s has %+v", file, report)
		}
	}
}
