package decode_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/verify"
	"github.com/camlscope/camlscope/internal/fixture"
)

func verifyTarget(t *testing.T, target string) verify.Report {
	t.Helper()
	opened, err := decode.Open(t.Context(), target, core.Options{})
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
}

func diagnoses(c fixture.Compiler) []diagnosis {
	on5, wild := verify.Severity(""), verify.Warning
	if c.AtLeast(5, 0) {
		on5, wild = verify.Error, verify.Error
	}
	return []diagnosis{
		{"unregistered", verify.Error, verify.Dangling, "CAMLparam"},
		{"freed", verify.Error, verify.Dangling, "free space"},
		{"interior", verify.Error, verify.InteriorPointer, "a string that C code walks"},
		{"naked", on5, verify.WildPointer, "outside OCaml's heap"},
		{"wild", wild, verify.WildPointer, "0x7e57ab1e0000"},
		{"barrier", verify.Error, verify.MissingBarrier, "Store_field"},
		{"barrier-late", verify.Error, verify.Dangling, "Store_field"},
		{"overrun", verify.Error, verify.BadHeader, ".($) ("},
		{"overrun-young", verify.Error, verify.BadHeader, "[7 7 7 7]"},
		{"overrun-text", verify.Error, verify.BadHeader, `the text "s over t"`},
		{"padding", verify.Error, verify.BadPadding, "the quick brow"},
		{"custom", verify.Error, verify.BadCustom, "Data_custom_val"},
		{"closure", verify.Error, verify.BadClosure, "code pointer"},
		{"generational", verify.Error, verify.BadRoot, "C global root generational"},
		{"null-root", on5, verify.BadRoot, "holds 0x0"},
		{"global", verify.Warning, verify.Unrooted, "listener.on_event"},
		{"frame", verify.Warning, verify.Unrooted, "payload in fault_across"},
		{"record", verify.Error, verify.TypeMismatch, ".name has the type string"},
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
				if report := verifyTarget(t, exe.Start(t, d.scenario, "fixed").Target()); len(report.Findings)+len(report.Notes) > 0 {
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
				if d.kind == verify.TypeMismatch {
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

// After a crash the first fault may be gone, but what it led to is not.
func TestVerifyAfterTheCrash(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		program := faultsProgram()
		program.Strip = true
		exe := c.Build(t, program)
		for scenario, kinds := range map[string][]verify.Kind{
			"unregistered": {verify.Dangling, verify.InteriorPointer},
			"barrier":      {verify.Dangling, verify.InteriorPointer},
			"interior":     {verify.InteriorPointer},
			"overrun-text": {verify.BadHeader},
			"wild":         {verify.WildPointer},
		} {
			t.Run(scenario, func(t *testing.T) {
				report := verifyTarget(t, exe.Launch(t, scenario, "faulty", "crash").AwaitCore(t))
				if len(report.Findings) == 0 || !slices.Contains(kinds, report.Findings[0].Kind) {
					t.Errorf("want one of %v first, got %+v", kinds, report)
				}
			})
		}
	})
}

// TestVerifyHealthyPrograms stops busy programs at random instructions.
func TestVerifyHealthyPrograms(t *testing.T) {
	snapshots := 8
	if fixture.Long() {
		snapshots = 250
	}
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		programs := map[string]fixture.Program{
			"threads": {Sources: []string{"faults/chores.ml", "faults/busy_threads.ml"}, Libraries: []string{"unix", "threads"}},
		}
		if c.AtLeast(5, 0) {
			programs["domains"] = fixture.Program{Sources: []string{"faults/chores.ml", "faults/busy_domains.ml"}}
		}
		for name, program := range programs {
			program.Strip = true
			t.Run(name, func(t *testing.T) { verifyRepeatedly(t, c.Build(t, program).Start(t), snapshots) })
			if c.Name == "4.14" || c.Name == "5.3" || fixture.Long() {
				program.Strip, program.Bytecode = false, true
				t.Run(name+"-bytecode", func(t *testing.T) { verifyRepeatedly(t, c.Build(t, program).Start(t), snapshots) })
			}
		}
	})
}

func verifyRepeatedly(t *testing.T, p *fixture.Process, snapshots int) {
	for n := range snapshots {
		time.Sleep(2 * time.Millisecond)
		snapshot, err := decode.Open(t.Context(), p.Target(), core.Options{})
		if err != nil {
			t.Fatal(err)
		}
		report, err := snapshot.Verify(t.Context())
		if err != nil || len(report.Findings) > 0 {
			saved := filepath.Join(t.ArtifactDir(), fmt.Sprintf("%d.core", n))
			t.Errorf("snapshot %s (%v) has %v %+v", saved, snapshot.Dump(t.Context(), saved), err, report)
		}
		snapshot.Close()
	}
}
