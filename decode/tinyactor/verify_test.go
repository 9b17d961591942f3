package tinyactor_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/tinyactor"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

func findings(t *testing.T, vm *tinyactor.VM) string {
	t.Helper()
	report, err := vm.Verify(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var found []string
	for _, f := range report.Findings {
		path, _, _ := strings.Cut(strings.Replace(f.Path, "actor ", "actor", 1), " ")
		found = append(found, strings.TrimSpace(fmt.Sprintf("%s %s %s", f.Severity, f.Kind, path)))
	}
	if len(report.Skipped) > 0 {
		found = append(found, "skipped "+report.Skipped[0])
	}
	return strings.Join(found, "; ")
}

func TestVerify(t *testing.T) {
	cases := []struct{ layouts, fault, want string }{
		{"AB", "none", ""},
		{"AB", "semispace", "error other-semispace actor1.stack.(13).car"},
		{"AB", "foreign", "error other-actor actor1.stack.(14)"},
		{"A", "freed", "error dangling actor1.stack.(13).car"},
		{"B", "freed", "error freed-chunk actor1.stack.(13).car"},
		{"B", "first-chunk", "error freed-chunk actor1.stack.(14)"},
		{"B", "heap-to-arena", "error heap-to-arena actor4.stack.(8).car"},
		{"B", "converging", "skipped actor 4, whose objects were being moved"},
		{"AB", "forwarded", "error forwarded actor1.stack.(13).car"},
		{"AB", "collecting", "skipped actor 1, whose objects were being moved"},
		{"AB", "wild", "error wild-pointer actor1.stack.(14)"},
		{"AB", "interior", "error interior-pointer actor1.stack.(13).car"},
		{"AB", "overrun", "error bad-header actor1.stack.(13).car"},
		{"AB", "cycle", "error cycle actor1.stack.(8)"},
		{"AB", "bounds", "error bad-actor actor1"},
		{"AB", "mailbox-loop", "error bad-actor actor1"},
		{"AB", "stale-parent", "warning stale-parent actor3.stack.(1)"},
		{"A", "unrooted", "warning unrooted thread"},
	}
	for _, layout := range "AB" {
		for _, flag := range []string{"-g", "-s"} {
			exe := fixture.TinyactorModel(t, layout, flag)
			for _, c := range cases {
				if !strings.ContainsRune(c.layouts, layout) {
					continue
				}
				t.Run(fmt.Sprintf("%c%s/%s", layout, flag, c.fault), func(t *testing.T) {
					if got := findings(t, open(t, exe.Start(t, c.fault).Target())); got != c.want {
						t.Errorf("got %q, want %q", got, c.want)
					}
				})
			}
		}
	}
}

// FuzzDamage overwrites words of the C heap in a core, and asks every question.
func FuzzDamage(f *testing.F) {
	process := fixture.TinyactorModel(f, 'B', "-s").Start(f)
	clean, err := os.ReadFile(process.KernelCore(f))
	if err != nil {
		f.Fatal(err)
	}
	// The words that are not zero, around actor 1's first object, are the ones that matter.
	var words []int
	start := max(0, bytes.Index(clean, []byte("garbage\x00\x03"))&^7-4096)
	for at := start; at < start+160<<10 && at+8 <= len(clean); at += 8 {
		if binary.LittleEndian.Uint64(clean[at:]) != 0 {
			words = append(words, at)
		}
	}
	for i := 0; i < 120; i += 7 {
		f.Add(uint16(i), uint64(1)<<(i%64), uint16(3*i), uint64(0xffffffff))
	}
	path := filepath.Join(f.TempDir(), "core")
	f.Fuzz(func(t *testing.T, i uint16, x uint64, j uint16, y uint64) {
		damaged := bytes.Clone(clean)
		for at, change := range map[int]uint64{words[int(i)%len(words)]: x, words[int(j)%len(words)]: y} {
			binary.LittleEndian.PutUint64(damaged[at:], binary.LittleEndian.Uint64(damaged[at:])^change)
		}
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		askEverything(t, attach(t, path))
	})
}

func askEverything(t *testing.T, p *core.Process) {
	vm, err := tinyactor.New(p)
	if err != nil {
		return
	}
	vm.Info()
	findings(t, vm)
	actors := list(t, vm, tinyactor.Query{})
	summarise(actors)
	for _, a := range actors {
		if a.LiveBytes > a.UsedBytes {
			t.Errorf("actor %d has %d live bytes of %d", a.PID, a.LiveBytes, a.UsedBytes)
		}
		for i := range 16 {
			_, _ = vm.Explain(fmt.Sprintf("actor%d.stack.(%d)", a.PID, i), value.Options{}, 0)
		}
	}
	if _, err := vm.Stacks(t.Context(), stack.Options{Values: true}); err != nil {
		t.Error(err)
	}
	if analysis, err := vm.Heap(t.Context()); err == nil {
		_, _ = analysis.Tree(t.Context()) // damage may be an error, but no panic
	}
}
