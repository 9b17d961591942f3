package lang_test

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/internal/langtest"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

// A subject is a healthy program of one runtime.
type subject struct {
	// snapshot returns an uncompressed one.
	snapshot func(testing.TB) string
	// expr leads to an object that holds a string with text in it.
	expr, text string
}

// subjects has one for each detector, by its name.
var subjects = map[string]subject{
	"ocaml": {func(t testing.TB) string { return snapshotOf(t, fixture.Path("stack/stored-5.3-arm64.zst")) }, "Stdlib", "e"},
	"lua":   {func(t testing.TB) string { return snapshotOf(t, fixture.LuaShop(t).Start(t).Target()) }, "config", "localhost"},
	"chibi": {func(t testing.TB) string { return snapshotOf(t, fixture.Path("stored/chibi-0.12.zst")) }, "current-session", "ada"},
	"cora":  {func(t testing.TB) string { return snapshotOf(t, fixture.CoraModel(t).Start(t).Target()) }, "order-list", "mug"},
	"tinyactor": {
		func(t testing.TB) string {
			return snapshotOf(t, fixture.TinyactorModel(t, 'B', "-s").Start(t).Target())
		},
		"actor1.stack.(8)", "made in",
	},
}

func snapshotOf(t testing.TB, target string) string {
	t.Helper()
	p, err := core.Open(t.Context(), target, core.Options{})
	langtest.Check(t, err)
	defer p.Close()
	path := filepath.Join(t.TempDir(), "snapshot")
	langtest.Check(t, p.Dump(t.Context(), path))
	return path
}

// TestConformance holds every runtime to what the commands rely on.
func TestConformance(t *testing.T) {
	for _, d := range decode.Detectors() {
		t.Run(d.Name, func(t *testing.T) {
			s, ok := subjects[d.Name]
			if !ok {
				t.Fatal("this runtime has no subject")
			}
			target := langtest.Open(t, s.snapshot(t), decode.Detectors()...)
			if len(target.Runtimes) != 1 || !strings.HasPrefix(strings.ToLower(target.Runtimes[0].Name()), d.Name) {
				t.Fatalf("found %v", target.Runtimes)
			}
			info := target.Runtimes[0].(lang.Describer).Info()
			langtest.Equal(t, "the name in info", info.Runtime, d.Name)
			readsBack(t, info)
			checkValues(t, target, s)
			checkHeap(t, target, s)
			checkPaths(t, target)
			checkStacks(t, target)
			report, err := target.Runtimes[0].(lang.Verifier).Verify(t.Context())
			langtest.Check(t, err)
			langtest.Equal(t, "errors", report.Count("error"), 0)
			readsBack(t, report)
		})
	}
}

// readsBack checks that a report's JSON gives a report of its own type, with the same JSON.
func readsBack[R any](t *testing.T, report R) {
	t.Helper()
	written, err := json.Marshal(report)
	langtest.Check(t, err)
	var read R
	langtest.Check(t, json.Unmarshal(written, &read))
	again, err := json.Marshal(read)
	langtest.Check(t, err)
	if !bytes.Equal(written, again) {
		t.Errorf("%T changed on being read back, from %d bytes to %d", report, len(written), len(again))
	}
}

func checkValues(t *testing.T, target langtest.Target, s subject) {
	runtime := target.Runtimes[0]
	v, err := runtime.Value(s.expr, value.Options{})
	langtest.Check(t, err)
	byAddress, err := runtime.Value(v.Addr.String(), value.Options{Raw: true})
	langtest.Check(t, err)
	langtest.Equal(t, "the value at its own address", byAddress.Addr, v.Addr)
	readsBack(t, v)

	picture, err := runtime.(lang.Explainer).Explain(s.expr, value.Options{}, 0)
	langtest.Check(t, err)
	if picture.Addr != v.Addr || len(picture.Words) < 2 {
		t.Errorf("the picture is %v", picture)
	}
	readsBack(t, picture)

	for _, bad := range []string{"", "No_such_name", s.expr + ".(99999)", s.expr + ".(", s.expr + ".no_such_field"} {
		if v, err := runtime.Value(bad, value.Options{}); err == nil {
			t.Errorf("%q is %v", bad, v)
		}
	}
	lister, ok := runtime.(lang.GlobalLister)
	if !ok {
		return
	}
	if !slices.Contains(lister.Complete(s.expr[:3]), s.expr) {
		t.Errorf("%s is not among the completions", s.expr)
	}
	globals, err := lister.Globals(func(unit string) bool { return unit == s.expr })
	langtest.Check(t, err)
	for _, g := range globals {
		v, err := runtime.Value(g.Path, value.Options{})
		langtest.Check(t, err)
		langtest.Equal(t, g.Path, v.Addr, g.Value.Addr)
	}
	langtest.Equal(t, "has globals", len(globals) > 0, true)
}

func checkHeap(t *testing.T, target langtest.Target, s subject) {
	analyzer, a := target.Runtimes[0].(lang.HeapAnalyzer), target.Heap()
	langtest.Equal(t, "what is missing", strings.Join(a.Missing, "; "), "")
	for _, by := range []string{"kind", "shape", "type"} {
		groups, err := a.Groups(t.Context(), by)
		langtest.Check(t, err)
		var bytes int64
		for _, g := range groups {
			bytes += g.Bytes
		}
		langtest.Equal(t, "bytes by "+by, bytes, a.Bytes)
	}
	size, err := analyzer.Size(t.Context(), s.expr, value.Options{})
	langtest.Check(t, err)
	if size.Blocks == 0 || size.Bytes > a.Bytes+a.StaticBytes {
		t.Errorf("%s has %d of %d bytes", s.expr, size.Bytes, a.Bytes)
	}
	found, err := analyzer.Find(t.Context(), heap.Query{Text: &s.text}, 1)
	langtest.Check(t, err)
	if len(found.List) != 1 || !strings.Contains(target.Print(found.List[0].Addr.String()), s.text) {
		t.Errorf("a search for %q found %v", s.text, found)
	}
	readsBack(t, found)
	_, err = analyzer.DuplicateStrings(t.Context())
	langtest.Check(t, err)
}

// checkPaths evaluates the path to blocks of all sizes, unless it is marked as no expression.
func checkPaths(t *testing.T, target langtest.Target) {
	found, err := target.Runtimes[0].(lang.HeapAnalyzer).Find(t.Context(), heap.Query{}, 0)
	langtest.Check(t, err)
	evaluated := 0
	const most = 150
	for i := 0; i < len(found.List); i += 1 + len(found.List)/most {
		m := found.List[i]
		if m.Static || strings.ContainsAny(m.Path, "…›") || strings.HasPrefix(m.Path, "<") {
			continue
		}
		v, err := target.Runtimes[0].Value(m.Path, value.Options{Raw: true})
		// A path passes through a cell that holds one value, such as an upvalue, to that value.
		if err != nil || v.Addr != m.Addr && m.Name != "upvalue" {
			t.Errorf("%s is at %v (%v), not at %v", m.Path, v.Addr, err, m.Addr)
		}
		evaluated++
	}
	langtest.Equal(t, "has paths", evaluated > 0, true)
	tree, err := target.Heap().Tree(t.Context())
	langtest.Check(t, err)
	entries, err := tree.Top(t.Context(), 20)
	langtest.Check(t, err)
	readsBack(t, entries)
}

func checkStacks(t *testing.T, target langtest.Target) {
	report := target.Stacks()
	if len(report.Threads) == 0 || report.Missing != nil {
		t.Fatalf("the stacks are %v", report)
	}
	own := ""
	for _, thread := range report.Threads {
		own += langtest.Calls(thread.Trace)
	}
	for _, fibers := range report.Fibers {
		own += langtest.Calls(fibers.Trace)
	}
	langtest.Equal(t, "has frames of its own", own != "", true)
	readsBack(t, report)
}
