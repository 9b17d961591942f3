package ocaml_test

import (
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/verify"
	"github.com/camlscope/camlscope/internal/fixture"
)

// In a large heap the globals of small libraries are named only when they are shown.
func TestSmallUnitsOfALargeHeapHaveNames(t *testing.T) {
	p := fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"memory/long.ml"}}).Start(t)
	a := accountFor(t, p.Target())
	if e := a.entry("Stdlib.Printexc.printers"); e.Guess {
		t.Errorf("got %+v", e)
	}
}

func TestVerifyChecksTypesFarFromTheGlobals(t *testing.T) {
	p := fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"memory/long.ml"}}).Start(t)
	report := verifyTarget(t, p.Target())
	if len(report.Findings) != 1 || len(report.Skipped) > 0 {
		t.Fatalf("got %+v", report)
	}
	if f := report.Findings[0]; f.Kind != verify.TypeMismatch || !strings.HasPrefix(f.Path, "Long.entries") || !strings.HasSuffix(f.Path, ".name") {
		t.Errorf("got %+v", f)
	}
}
