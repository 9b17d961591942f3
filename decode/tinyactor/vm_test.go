package tinyactor_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/tinyactor"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

func attach(t testing.TB, target string) *core.Process {
	t.Helper()
	p, err := core.Open(t.Context(), target, core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func open(t testing.TB, target string) *tinyactor.VM {
	t.Helper()
	vm, err := tinyactor.New(attach(t, target))
	if err != nil {
		t.Fatal(err)
	}
	return vm
}

func list(t testing.TB, vm *tinyactor.VM, q tinyactor.Query) []tinyactor.Actor {
	t.Helper()
	listing, err := vm.Actors(t.Context(), q)
	if err != nil {
		t.Fatal(err)
	}
	return listing.Actors
}

func calls(a tinyactor.Actor) string {
	var names []string
	for _, f := range a.Frames {
		names = append(names, f.Function)
	}
	return strings.Join(names, "<")
}

func summarise(actors []tinyactor.Actor) (text string) {
	for _, a := range actors {
		text += fmt.Sprintf("%d %s %d/%d %s %v%v\n", a.PID, a.State, a.LiveBytes, a.UsedBytes, calls(a), a.Mailbox, a.Damage)
		for _, chunk := range a.Arena {
			text += fmt.Sprintf("  %d/%d %v\n", chunk.Used, chunk.Capacity, chunk.Objects)
		}
	}
	return text
}

// Actor 1 has 101 pairs of 24 bytes and a string of 40 that are live, and one of 16 that is not.
const commonActors = `0 io_wait 24/24 main [][]
1 receiving 2464/2480 serve<main [(Box 3 -4) "hello\n" <bytes "\000\255"> (<pid 2> . true) <fn lambda#2 false> <fn idle> (3.0 0.1 -inf) esc\027[2J][]
3 receiving 0/0 lambda#2 [][]
`

func TestActors(t *testing.T) {
	for layout, want := range map[rune]string{
		'A': commonActors + "4 running 48/48 serve [][]\n",
		'B': commonActors + "4 running 24/24 serve [][]\n" + `  24/256 ["made in C"]` + "\n" + `  24/4096 [("made in C" 1)]` + "\n",
	} {
		for _, flags := range [][]string{{"-g"}, {"-s"}, {"-g", "-DSHIFTED"}} {
			t.Run(fmt.Sprintf("%c%s", layout, flags), func(t *testing.T) {
				process := fixture.TinyactorModel(t, layout, flags...).Start(t)
				check := func(target string) {
					t.Run("", func(t *testing.T) { // so that the process is let go
						vm := open(t, target)
						if got := summarise(list(t, vm, tinyactor.Query{Order: tinyactor.ByPID})); got != want {
							t.Errorf("%s: got\n%swant\n%s", target, got, want)
						}
						if got := vm.Info().Version; got != "layout "+string(layout) {
							t.Errorf("%s is taken for %s", target, got)
						}
					})
				}
				check(process.Target())
				check(process.KernelCore(t))
			})
		}
	}
}

func TestOtherLayoutsAreRefused(t *testing.T) {
	for _, c := range []struct {
		layout rune
		flags  []string
		want   string
	}{
		{'C', []string{"-g"}, "has layout C"},
		{'C', []string{"-s"}, "has layout C"},
		{'B', []string{"-s", "-DSHIFTED"}, "unknown layout"},
	} {
		process := fixture.TinyactorModel(t, c.layout, c.flags...).Start(t)
		if _, err := tinyactor.New(attach(t, process.Target())); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%c%s: got %v, want %s", c.layout, c.flags, err, c.want)
		}
	}
	shell := fixture.Executable{Command: []string{fixture.Need(t, "sh"), "-c", "echo ready; read line"}}.Start(t)
	if _, err := tinyactor.New(attach(t, shell.Target())); !errors.Is(err, tinyactor.ErrNoVM) {
		t.Errorf("in a shell: %v", err)
	}
}

func TestExpressions(t *testing.T) {
	exe := fixture.TinyactorModel(t, 'A')
	process := exe.Start(t)
	vm := open(t, process.Target())
	for text, want := range map[string]string{
		"0xff00ffffffffffff":                     "-1",
		"0":                                      "0.0",
		"0x7ff8000000000000":                     "nan",
		"0xff04000000000063":                     "<invalid 0x0: the VM has no symbol 99>",
		process.Fact(t, "name"):                  `"a name, which is rather long"`,
		process.Fact(t, "list") + ".cdr.(1).car": "3",
		"actor1.mailbox.(4).(0)":                 "false",
		"actor 4.roots":                          `["made in C"]`,
		"actor1.mailbox.(1).car":                 "the string at",
		"actor1.mailbox.(8)":                     "actor1.mailbox has 8 values",
		"actor2.stack":                           "there is no actor 2",
		"Server.sessions":                        "tinyactor has no globals",
	} {
		v, err := vm.Value(text, value.Options{})
		if got := v.String(); err == nil && got != want || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %s (%v), want %s", text, got, err, want)
		}
	}
	if v, err := vm.Value("actor1.mailbox.(0)", value.Options{Raw: true}); v.String() != "(Box . (3 . (-4 . nil)))" {
		t.Errorf("raw: %v (%v)", v, err)
	}

	for fault, want := range map[string]string{
		"cycle":      `("a name, which is rather long" 1 . <cycle`,
		"collecting": `("a name, which is rather long" 1 2 3`,
		"semispace":  "(<invalid",
	} {
		v, err := open(t, exe.Start(t, fault).Target()).Value("actor1.stack.(13)", value.Options{})
		if !strings.HasPrefix(v.String(), want) {
			t.Errorf("%s: got %v (%v), want %s", fault, v, err, want)
		}
	}
}

func TestHeapAgreesWithActors(t *testing.T) {
	for _, layout := range "AB" {
		vm := open(t, fixture.TinyactorModel(t, layout).Start(t, "stale-parent").Target())
		var want int64
		for _, a := range list(t, vm, tinyactor.Query{}) {
			want += a.LiveBytes + a.MailboxBytes
			for _, chunk := range a.Arena {
				want += chunk.Used
			}
		}
		analysis, err := vm.Heap(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if analysis.Bytes != want || analysis.Garbage != 16 || len(analysis.Missing) > 0 {
			t.Errorf("%c: %d bytes and %d of garbage %v, want %d and 16", layout, analysis.Bytes, analysis.Garbage, analysis.Missing, want)
		}
	}
}

// A root's number counts the slots and messages that hold no pointer too.
func TestPathsLeadToTheirObjects(t *testing.T) {
	for _, layout := range "AB" {
		vm := open(t, fixture.TinyactorModel(t, layout).Start(t).Target())
		matches, err := vm.Find(t.Context(), heap.Query{}, 0)
		if err != nil {
			t.Fatal(err)
		}
		checked := 0
		for _, m := range matches.List {
			if strings.Contains(m.Path, "…") {
				continue
			}
			checked++
			if v, err := vm.Value(m.Path, value.Options{}); err != nil || v.Addr != m.Addr {
				t.Errorf("%c: %s is at %v (%v), not at %v", layout, m.Path, v.Addr, err, m.Addr)
			}
		}
		if checked < 40 {
			t.Errorf("%c: only %d paths were whole", layout, checked)
		}
	}
}

func TestStacks(t *testing.T) {
	vm := open(t, fixture.TinyactorModel(t, 'A', "-s", "-rdynamic").Start(t, "crowd", "10").Target())
	report, err := vm.Stacks(t.Context(), stack.Options{Values: true})
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, f := range report.Threads[0].Frames {
		names = append(names, f.Function)
	}
	if !strings.Contains(strings.Join(names, " "), "native_function serve vm_step main") || report.Threads[0].State != "running actor 4" {
		t.Errorf("the thread is %s in %q", report.Threads[0].State, names)
	}
	crowd := report.Fibers[0]
	if len(report.Fibers) != 4 || crowd.Count != 10 || crowd.Frames[0].Function != "idle" ||
		!slices.EqualFunc(crowd.Frames[0].Values, []string{"(1 2 3)"}, func(s stack.Slot, want string) bool { return s.Value.String() == want }) {
		t.Errorf("%d groups, of which the largest is %+v", len(report.Fibers), crowd)
	}
}
