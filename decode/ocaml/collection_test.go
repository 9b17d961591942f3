package ocaml_test

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/decode/verify"
	"github.com/camlscope/camlscope/internal/fixture"
)

func midway(main string) fixture.Program {
	return fixture.Program{Sources: []string{"faults/midway_stubs.c", "faults/midway.ml", "faults/" + main}}
}

func printed(t *testing.T, target *ocaml.Target, expr string) string {
	t.Helper()
	v, err := target.Value(expr, value.Options{})
	var text strings.Builder
	if err == nil {
		_, err = value.WriteText(t.Context(), &text, v, value.Limits{Depth: 10, Length: 200, Nodes: 1000}, 1<<20)
	}
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(text.String())
}

func wantWords(t *testing.T, target *ocaml.Target) {
	t.Helper()
	var words []string
	for i := range 100 {
		words = append(words, fmt.Sprintf(`"word %d"`, i))
	}
	if got := printed(t, target, "Midway.words.contents"); got != "["+strings.Join(words, "; ")+"]" {
		t.Errorf("the words are %s", got)
	}
}

func wantNoFinding(t *testing.T, target *ocaml.Target) {
	t.Helper()
	if report, err := target.Verify(t.Context()); err != nil || len(report.Findings) > 0 {
		t.Errorf("%v; verify finds %+v", err, report)
	}
}

func stoppedMidway(t *testing.T, p *fixture.Process) *ocaml.Target {
	t.Helper()
	target := openTarget(t, p.Target())
	if !target.Moving() {
		t.Fatal("the program is not in a collection")
	}
	return target
}

func TestHalfCopiedBlocksAreReadWhole(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		target := stoppedMidway(t, c.Build(t, midway("midway_main.ml")).Start(t, "moving"))
		wantWords(t, target)
		found, err := target.Find(t.Context(), heap.Query{Text: new("word ")}, 0)
		if err != nil || found.Blocks < 100 {
			t.Errorf("%v; %d of the words are reachable", err, found.Blocks)
		}
		a, _ := target.Heap(t.Context())
		if missing := fmt.Sprint(a.Missing); !strings.Contains(missing, "minor collection") || strings.Contains(missing, "pointers lead") {
			t.Errorf("missing are %s", missing)
		}
		wantNoFinding(t, target)
	})
}

// If it passed for allocated, any leftover word that points to it would make its dangling fields errors.
func TestUnsweptGarbageIsToldInAMinorCollection(t *testing.T) {
	p := fixture.Named(t, "4.14").Build(t, midway("midway_main.ml")).Start(t, "sweeping")
	target := stoppedMidway(t, p)
	if v, err := target.Value(p.Fact(t, "dead"), value.Options{Raw: true}); err != nil || v.Reason != "garbage" {
		t.Errorf("%v; a dead block has the kind %s and the reason %q", err, v.Kind, v.Reason)
	}
	wantNoFinding(t, target)
}

func TestCopyFromAnEmptiedMinorHeapIsNoFault(t *testing.T) {
	wantNoFinding(t, stoppedMidway(t, fixture.Named(t, "5.3").Build(t, midway("midway_domains.ml")).Start(t)))
}

func TestACollectionThatAwaitsADomainHasMovedNothing(t *testing.T) {
	for _, name := range []string{"5.3", "5.4"} {
		t.Run(name, func(t *testing.T) {
			target := openTarget(t, fixture.Named(t, name).Build(t, midway("midway_awaited.ml")).Start(t).Target())
			if target.Moving() {
				t.Error("blocks are said to be moving")
			}
			wantWords(t, target)
			if a, err := target.Heap(t.Context()); err != nil || len(a.Missing) > 0 {
				t.Errorf("%v; the heap is %+v", err, a.Totals)
			}
			report, err := target.Verify(t.Context())
			if text := fmt.Sprintf("%+v", report); err != nil || len(report.Findings) > 0 || strings.Contains(text, "being moved") {
				t.Errorf("%v; verify finds %s", err, text)
			}
		})
	}
}

func TestAHalfFilledBlockIsNoReasonToVerify(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		p := c.Build(t, midway("midway_filling.ml")).Start(t)
		target := openTarget(t, p.Target())
		for range 100 { // it may still be in the call that wrote "ready"
			if target.Filling() {
				break
			}
			target.Process().Discard()
			time.Sleep(10 * time.Millisecond)
			target = openTarget(t, p.Target())
		}
		a, err := target.Heap(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if missing := fmt.Sprint(a.Missing); !strings.Contains(missing, "filling in a block") || strings.Contains(missing, "verify") {
			t.Errorf("missing are %s", missing)
		}
		wantNoFinding(t, target)
	})
}

func TestHeaderThatCrashedAMinorCollection(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		target := openTarget(t, c.Build(t, midway("midway_main.ml")).Launch(t, "spoiled").AwaitCore(t))
		report, err := target.Verify(t.Context())
		if err != nil || len(report.Findings) != 1 || report.Findings[0].Kind != verify.BadHeader {
			t.Errorf("%v; verify finds %+v", err, report)
		}
		wantWords(t, target)
	})
}

func TestTruncatedBlocksAreNoFault(t *testing.T) {
	for _, bytecode := range []bool{false, true} {
		p := fixture.Named(t, "4.14").Build(t, fixture.Program{Sources: []string{"faults/truncated.ml"}, Bytecode: bytecode}).Start(t)
		wantNoFinding(t, openTarget(t, p.Target()))
	}
}

// Each writable segment of a healthy core is left out in turn, whole and by half.
// A mapped file keeps a page: with none, a core says that it was never written to.
func TestMissingMemoryIsNoFault(t *testing.T) {
	for _, name := range []string{"4.14", "5.3"} {
		t.Run(name, func(t *testing.T) {
			program := fixture.Program{Sources: []string{"core/assorted.ml", "core/waiting.ml"}, Libraries: []string{"unix", "threads"}}
			path := fixture.Named(t, name).Build(t, program).Start(t).KernelCore(t)
			checked := 0
			eachOmission(t, path, func(what string) {
				target, err := ocaml.Open(t.Context(), path, core.Options{})
				if err != nil {
					return // the runtime itself is missing
				}
				defer target.Close()
				report, err := target.Verify(t.Context())
				if err == nil {
					checked++
				}
				if report.Count(verify.Error) > 0 {
					t.Errorf("without %s, verify finds %.1000s", what, fmt.Sprintf("%+v", report.Findings))
				}
			})
			if checked < 10 {
				t.Errorf("only %d omissions could be checked", checked)
			}
		})
	}
}

// eachOmission edits the program headers of a core in place.
func eachOmission(t *testing.T, path string, visit func(what string)) {
	const firstHeader, headerSize, fileSizeOffset = 64, 56, 32
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	parsed, err := elf.NewFile(file)
	if err != nil {
		t.Fatal(err)
	}
	whole := openTarget(t, path).Process()
	for i, prog := range parsed.Progs {
		if prog.Type != elf.PT_LOAD || prog.Flags&elf.PF_W == 0 {
			continue
		}
		var least uint64
		if m, _ := whole.MappingAt(core.Addr(prog.Vaddr)); m.File != "" {
			least = min(4096, prog.Filesz)
		}
		for _, size := range []uint64{least, max(least, prog.Filesz/2&^4095), prog.Filesz} {
			if _, err := file.WriteAt(binary.LittleEndian.AppendUint64(nil, size), int64(firstHeader+i*headerSize+fileSizeOffset)); err != nil {
				t.Fatal(err)
			}
			if size < prog.Filesz {
				visit(fmt.Sprintf("%#x to %#x", prog.Vaddr+size, prog.Vaddr+prog.Filesz))
			}
		}
	}
}
func TestBoxedFloatArrayIsAFaultOnlyWhereArraysAreFlat(t *testing.T) {
	for flags, want := range map[string]int{"-DFLAT": 1, "-DBOXED": 0} {
		program := fixture.Program{
			Sources: []string{"faults/boxed_stubs.c", "faults/boxed.ml"},
			Flags:   []string{"-ccopt", flags, "-ccopt", "-Wl,--allow-multiple-definition"},
		}
		if report := verifyTarget(t, fixture.Named(t, "5.3").Build(t, program).Start(t).Target()); len(report.Findings) != want {
			t.Errorf("with %s, verify finds %+v", flags, report)
		}
	}
}

func TestAdoptedPoolIsFoundWhileItIsSwept(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		if !c.AtLeast(5, 0) {
			t.Skip("OCaml 4 has no pools")
		}
		p := c.Build(t, fixture.Program{Sources: []string{"faults/adopted_stubs.c", "faults/adopted.ml"}, Strip: true}).Start(t)
		found, err := analyse(t, p.Target()).target.Find(t.Context(), heap.Query{Custom: "adopted"}, 1)
		if err != nil || found.Blocks != p.Int(t, "handles") {
			t.Errorf("found %d of %d handles: %v", found.Blocks, p.Int(t, "handles"), err)
		}
	})
}

func TestEmptyWeakSlotInALocalRootIsNoStrayPointer(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		program := fixture.Program{Sources: []string{"faults/emptyslot_stubs.c", "faults/emptyslot.ml"}, Libraries: []string{"unix"}, Strip: true}
		whole := analyse(t, c.Build(t, program).Start(t).Target())
		wantNoFinding(t, whole.target)
	})
}
