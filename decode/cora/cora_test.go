package cora_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/cora"
	"github.com/camlscope/camlscope/decode/internal/langtest"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/internal/fixture"
)

func TestModel(t *testing.T) {
	process := fixture.CoraModel(t, "-O2").Start(t, "sound")
	model := langtest.Open(t, process.Target(), cora.Detector())
	langtest.Equal(t, "a list", model.Print("order-list"), `((tea . 2) "mug" true -0.5)`)
	langtest.Equal(t, "a part", model.Print("order-list.car.cdr")+model.Print("shop#pages.(999)"), `2"a page of the shop"`)
	langtest.Equal(t, "reachable bytes", model.Heap().Bytes, process.Int(t, "bytes"))
	langtest.Equal(t, "the suspect", model.Suspect(), "shop#pages")

	main := model.Stacks().Threads[0].Trace
	langtest.Equal(t, "the calls", langtest.Calls(main, "coraRun"), "wait < coraRun < each < serve < coraRun")
	langtest.Equal(t, "serve holds", langtest.Holds(main, "serve"), `R[0] = <native serve>, R[1] = "GET /"`)
	if facts := fmt.Sprint(model.Runtimes[0].(lang.Describer).Info().Facts); !strings.Contains(facts, "one is pending") {
		t.Errorf("the facts are %s", facts)
	}
}

func TestMistakesOfC(t *testing.T) {
	for _, level := range []string{"-O0", "-O2"} {
		exe := fixture.CoraModel(t, level)
		for mistake, want := range map[string]string{
			"sound":    "",
			"kept":     "warning unrooted the C function each",
			"freed":    "error dangling the C function each",
			"global":   "warning unrooted the C variable remembered",
			"dangling": "error dangling shop#pages",
		} {
			langtest.Equal(t, mistake+level, langtest.Open(t, exe.Start(t, mistake).Target(), cora.Detector()).Findings(), want)
		}
	}
}

// TestRealVM needs CAMLSCOPE_CORA to name a folder in which cora has been built.
// Its own printer is the oracle.
func TestRealVM(t *testing.T) {
	root := os.Getenv("CAMLSCOPE_CORA")
	if root == "" {
		t.Skip("CAMLSCOPE_CORA is not set")
	}
	home := t.TempDir()
	source, err := os.ReadFile(fixture.Path("cora/shop.cora"))
	langtest.Check(t, err)
	langtest.Check(t, os.Mkdir(home+"/pkg", 0o755))
	langtest.Check(t, os.Symlink(root, home+"/pkg/cora"))
	langtest.Check(t, os.WriteFile(home+"/shop.cora", source, 0o644))
	langtest.Check(t, os.WriteFile(home+"/start", fmt.Appendf(nil, "#!cora\n(load %q)\n", home+"/shop.cora"), 0o644))
	process := fixture.Executable{
		Command: []string{fixture.Need(t, "stdbuf"), "-o0", filepath.Join(root, "cora"), home + "/start"},
		Env:     []string{"CORAPATH=" + home, "PATH=/usr/bin"},
	}.Start(t)

	vm := langtest.Open(t, process.Target(), cora.Detector())
	langtest.Equal(t, "orders", vm.Print("orders"), strings.TrimSuffix(process.Lines[0], `"`))
	langtest.Equal(t, "the suspect", vm.Suspect(), "pages")
	langtest.Equal(t, "findings", vm.Findings(), "")
	report := vm.Stacks()
	if got := langtest.Calls(report.Threads[0].Trace); !strings.HasPrefix(got, "read-file-as-sexp < wait < ") || len(report.Fibers) != 1 {
		t.Errorf("the calls are %s, and the continuations %v", got, report.Fibers)
	}
}
