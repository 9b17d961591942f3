package ocaml_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/verify"
	"github.com/camlscope/camlscope/internal/fixture"
)

// stops is how many times each healthy program is stopped, at any instruction.
func stops() int {
	if fixture.Long() {
		return 250
	}
	return 5
}

// wantHealthy stops a process once. An error means that it could not be checked.
func wantHealthy(t *testing.T, pid string) error {
	t.Helper()
	time.Sleep(2 * time.Millisecond) // to let it move on
	stopped, err := ocaml.Open(t.Context(), pid, core.Options{})
	if err != nil {
		return err
	}
	defer stopped.Close()
	report, err := stopped.Verify(t.Context())
	if len(report.Findings) > 0 {
		saved := filepath.Join(t.ArtifactDir(), fmt.Sprintf("%d.core", time.Now().UnixNano()))
		t.Errorf("snapshot %s (%v) has %+v", saved, stopped.Dump(t.Context(), saved), report)
	}
	return err
}

func wantAlwaysHealthy(t *testing.T, p *fixture.Process) {
	t.Helper()
	for range stops() {
		if err := wantHealthy(t, p.Target()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestVerifyHealthyPrograms(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		programs := map[string]fixture.Program{
			"threads": {Sources: []string{"faults/chores.ml", "faults/busy_threads.ml"}, Libraries: []string{"unix", "threads"}},
		}
		if c.AtLeast(5, 0) {
			programs["domains"] = fixture.Program{Sources: []string{"faults/chores.ml", "faults/busy_domains.ml"}}
		}
		for name, program := range programs {
			program.Strip = true
			t.Run(name, func(t *testing.T) { wantAlwaysHealthy(t, c.Build(t, program).Start(t)) })
			if c.Name == "4.14" || c.Name == "5.3" || fixture.Long() {
				program.Strip, program.Bytecode = false, true
				t.Run(name+"-bytecode", func(t *testing.T) { wantAlwaysHealthy(t, c.Build(t, program).Start(t)) })
			}
		}
	})
}

func TestVerifyHealthyLibraries(t *testing.T) {
	dir := t.TempDir()
	fixture.Run(t, dir, "cp", fixture.Path("faults/libraries.ml"), ".")
	fixture.Run(t, dir, fixture.Need(t, "ocamlfind"), "ocamlopt", "-g", "-bin-annot", "-thread", "-linkpkg",
		"-package", "str,lwt.unix,base,zarith,yojson,compiler-libs.common", "libraries.ml", "-o", "libraries")
	exe := filepath.Join(dir, "libraries")
	wantAlwaysHealthy(t, fixture.Executable{Path: exe, Command: []string{exe}}.Start(t))
}

func TestVerifyOnlyWarnsOfACast(t *testing.T) {
	p := fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"faults/casts.ml"}}).Start(t)
	report := verifyTarget(t, p.Target())
	if report.Count(verify.Error) > 0 || report.Count(verify.Warning) != 2 || report.Findings[0].Path != "Casts.entry.name" {
		t.Errorf("want a warning for each field, got %+v", report)
	}
}

// TestVerifyDebiansPrograms gives real, stripped programs work, and starts them
// again when it is done.
func TestVerifyDebiansPrograms(t *testing.T) {
	chores, err := os.ReadFile(fixture.Path("faults/chores.ml"))
	if err != nil {
		t.Fatal(err)
	}
	var grammar strings.Builder
	grammar.WriteString("%token A B C EOF\n%start <unit> main\n%%\nmain: e0 EOF {}\ne300: A {}\n")
	for i := range 300 {
		fmt.Fprintf(&grammar, "e%d: B e%d {} | C separated_list(A, e%[2]d) EOF {}\n", i, i+1)
	}
	files := map[string]string{
		"chores.ml":   string(chores),
		"script.ml":   string(chores) + ";; while true do work (create ()) 10_000 done",
		"grammar.mly": grammar.String(),
		"stanzas":     strings.Repeat("(library (name a) (libraries b c) (flags (:standard -w +a)))\n", 30_000),
	}
	for i := range 300 {
		files[fmt.Sprintf("from/%d/file", i)] = grammar.String()
	}
	for _, command := range []string{
		"ocamlopt.opt -S -stop-after scheduling" + strings.Repeat(" chores.ml", 100),
		"ocaml script.ml",
		"menhir --table grammar.mly",
		"dune format-dune-file stanzas",
		"unison from to -batch -silent -ignorearchives",
	} {
		args := strings.Fields(command)
		t.Run(args[0], func(t *testing.T) {
			program, dir := fixture.Need(t, "/usr/bin/"+args[0]), t.TempDir()
			for name, text := range files {
				path := filepath.Join(dir, name)
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
					t.Fatal(err)
				}
			}
			for left, runs := stops(), 0; left > 0; runs++ {
				if runs > 4*stops() {
					t.Fatalf("%d runs left %d stops to make", runs, left)
				}
				cmd := exec.Command(program, args[1:]...)
				cmd.Dir, cmd.Env = dir, []string{"HOME=" + t.TempDir()}
				left -= wantHealthyRun(t, cmd, left)
			}
		})
	}
}

// wantHealthyRun checks a program up to most times before it ends, and returns how many.
func wantHealthyRun(t *testing.T, cmd *exec.Cmd, most int) (checked int) {
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	// It cannot be checked before its runtime has started, nor after it has ended.
	for failed := 0; checked < most && failed < 100; {
		if err := wantHealthy(t, strconv.Itoa(cmd.Process.Pid)); err != nil {
			failed++
		} else {
			checked++
		}
	}
	return checked
}
