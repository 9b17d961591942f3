package ocaml

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/internal/fixture"
)

// DWARF puts the files of inlined library code in the program's own folder, where they are not.
func TestInlinedLibraryCodeStandsAtItsUse(t *testing.T) {
	exe := fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"stack/inlined.ml"}})
	target, err := Open(t.Context(), exe.Start(t).Target(), core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer target.Close()
	inlined := 0
	for s := range target.proc.Executable().Symbols() {
		for pc := s.Addr; strings.Contains(s.Name, "Inlined.spin") && s.Kind == core.Func && pc < s.Addr+core.Addr(s.Size); pc++ {
			if file, _, _ := target.rt.Unwinder().Line(pc); filepath.Base(file) != "inlined.ml" {
				inlined++
			}
			loc := target.rt.LocationsAt(code.PC{Addr: pc, Kind: code.OCaml, Interrupted: true})[0]
			if filepath.Base(loc.File) != "inlined.ml" || loc.Line < 2 || loc.Line > 6 {
				t.Fatalf("spin+%d is at %v", pc-s.Addr, loc)
			}
		}
	}
	if inlined == 0 {
		t.Error("nothing was inlined")
	}
}
