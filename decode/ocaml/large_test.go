package ocaml_test

import (
	"regexp"
	"slices"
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

func TestVerifyChecksWhatClosuresAndFramesHold(t *testing.T) {
	for _, name := range []string{"4.14", "5.3"} {
		t.Run(name, func(t *testing.T) {
			p := fixture.Named(t, name).Build(t, fixture.Program{Sources: []string{"memory/casts.ml"}}).Start(t)
			report := verifyTarget(t, p.Target())
			want := []string{
				`session\.user has the type string, but is the integer 5`,
				`cache.* has the type string \* int, but is a block`,
				`jobs.*\.state has the type Casts.state, but is the integer 7`,
			}
			if len(report.Findings) != len(want) || len(report.Skipped) > 0 {
				t.Fatalf("got %+v", report)
			}
			for _, pattern := range want {
				matches := func(f verify.Finding) bool {
					return f.Kind == verify.TypeMismatch && regexp.MustCompile(pattern).MatchString(f.Message)
				}
				if !slices.ContainsFunc(report.Findings, matches) {
					t.Errorf("no finding says %s in %+v", pattern, report.Findings)
				}
			}
		})
	}
}
