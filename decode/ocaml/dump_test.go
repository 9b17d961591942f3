package ocaml_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

func TestSnapshotNeedsNoProgram(t *testing.T) {
	for name, flags := range map[string][]string{"native": nil, "bytecode": nil, "custom": {"-custom"}} {
		t.Run(name, func(t *testing.T) {
			built := fixture.Named(t, "5.3").Build(t, fixture.Program{
				Sources: []string{"core/assorted.ml", "core/waiting.ml"}, Libraries: []string{"unix", "threads"}, Bytecode: name != "native", Flags: flags,
			})
			dir := t.TempDir()
			program, snapshot := filepath.Join(dir, "program"), filepath.Join(dir, "snapshot")
			fixture.Run(t, "", "cp", built.Path, program)
			built.Command = slices.Clone(built.Command)
			built.Command[slices.Index(built.Command, built.Path)] = program
			withTarget(t, built.Start(t).Target(), func(target *ocaml.Target) {
				if err := errors.Join(target.AddTypes(filepath.Dir(built.Path)), target.Dump(t.Context(), snapshot)); err != nil {
					t.Fatal(err)
				}
			})
			if err := os.Remove(program); err != nil {
				t.Fatal(err)
			}
			withTarget(t, snapshot, func(target *ocaml.Target) {
				// Only the program's file says which global is Assorted.
				if got := mustValue(t, target, "Assorted.(3).(0)", value.Options{}).String(); got != `("name 0", 0L)` {
					t.Errorf("got %s", got)
				}
				if got := mustValue(t, target, "Assorted.names.(0)", value.Options{}).String(); got != `("name 0", 0L)` {
					t.Errorf("by name, got %s", got)
				}
			})
		})
	}
}
