package chibi_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/chibi"
	"github.com/camlscope/camlscope/decode/internal/langtest"
	"github.com/camlscope/camlscope/internal/fixture"
)

func TestShop(t *testing.T) {
	process := fixture.ChibiShop(t, "-O2", "nothing").Start(t)
	checkShop(t, langtest.Open(t, process.Target(), chibi.Detector()), process)
}

// The snapshot and what its program printed are made by scripts/make-chibi-snapshot.
func TestStoredShop(t *testing.T) {
	printed, err := os.ReadFile(fixture.Path("stored/chibi-0.12.txt"))
	langtest.Check(t, err)
	checkShop(t, langtest.Open(t, fixture.Path("stored/chibi-0.12.zst"), chibi.Detector()), &fixture.Process{Lines: strings.Split(string(printed), "\n")})
}

func checkShop(t *testing.T, shop langtest.Target, printed *fixture.Process) {
	samples := printed.Facts("sample")
	langtest.Equal(t, "the samples", shop.Print("samples"), "("+strings.Join(samples, " ")+")")
	langtest.Equal(t, "the last", shop.Print(fmt.Sprintf("samples.[%d]", len(samples)-1)), samples[len(samples)-1])
	langtest.Equal(t, "a record", shop.Print("current-session"), `#<Session user: "ada" page-count: 3>`)
	langtest.Equal(t, "a field", shop.Print("current-session.page-count"), "3")
	langtest.Equal(t, "its export", shop.Export("current-session"), `{"user":"ada","page-count":3}`)
	langtest.Equal(t, "what is preserved", shop.Print("*preserved*"), `("kept for good")`)

	// The stub has just collected. The statistics were taken a little earlier,
	// so they are compared for the types that the program has not made since.
	a := shop.Heap()
	langtest.Equal(t, "garbage", a.Garbage, 0)
	groups, err := a.Groups(t.Context(), "kind")
	langtest.Check(t, err)
	counts := map[string]int64{}
	for _, g := range groups {
		counts[g.Name] = g.Blocks
	}
	for _, name := range strings.Fields("Type Bytecode Opcode Macro Environment Sc Flonum Bignum Context Session") {
		langtest.Equal(t, name, counts[name], printed.Int(t, name))
	}
	langtest.Equal(t, "the suspect", shop.Suspect(), "page-cache")
	langtest.Equal(t, "findings", shop.Findings(), "")

	report := shop.Stacks()
	main := report.Threads[0].Trace
	const want = "hold < handle shop.scm:27 < (lambda) shop.scm:35 < sexp_apply < through_c < (lambda) shop.scm:35 < "
	if got := langtest.Calls(main, "hold", "through_c", "sexp_apply"); !strings.HasPrefix(got, want) {
		t.Errorf("the calls are %s", got)
	}
	if got := langtest.Holds(main, "hold"); !strings.HasPrefix(got, "preserved sp+") || !strings.HasSuffix(got, `= "receipt"`) {
		t.Errorf("hold holds %s", got)
	}
	langtest.Equal(t, "handle holds", langtest.Holds(main, "handle"), `arg 1 = "GET /"`)
	if f := report.Fibers; len(f) != 1 || f[0].Count != 3 || !strings.Contains(langtest.Calls(f[0].Trace), "wait-for-lock shop.scm:17") {
		t.Errorf("the green threads are %v", f)
	}
}

func TestMistakesOfC(t *testing.T) {
	for _, level := range []string{"-O0", "-O2"} {
		for mistake, want := range map[string]string{
			"none":        "",
			"unpreserved": "warning unrooted the C function hold",
			"freed":       "error dangling the C function hold",
			"unreleased":  "error missing-release probably the C function make_label",
		} {
			t.Run(mistake+level, func(t *testing.T) {
				target := fixture.ChibiShop(t, level, mistake).Start(t).Target()
				langtest.Equal(t, "findings", langtest.Open(t, target, chibi.Detector()).Findings(), want)
			})
		}
	}
}
