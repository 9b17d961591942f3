package recording

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/camlscope/camlscope/decode/lang"
)

func example() *Profile {
	main := &Frame{Function: "main", Kind: Native}
	loop := &Frame{Function: "M.loop", File: "m.ml", Line: 3, Kind: Own}
	inlined := &Frame{Function: "M.(fun)", File: "m.ml", Line: 1, Kind: Own, Inlined: true}
	assoc := &Frame{Function: "List.assoc", File: "list.ml", Line: 9, Kind: Library, Approximate: true}
	sweep := &Frame{Function: "caml_sweep", Kind: Native}
	const ms = int64(time.Millisecond)
	return &Profile{
		Event: CPU, Program: "/bin/m", Start: time.Unix(1000, 0), Duration: time.Second, Period: 10 * time.Millisecond,
		Counts: Counts{Samples: 10, Lost: 1, Truncated: 2, Late: 3}, Notes: []string{"a note"},
		Stacks: []Stack{
			{Frames: []*Frame{assoc, inlined, loop, loop, main}, Samples: 6, Value: 60 * ms, Labels: Labels{Thread: 7, ThreadName: "m", Domain: "0"}},
			{Frames: []*Frame{sweep, loop, main}, Samples: 3, Value: 30 * ms, Labels: Labels{Thread: 7, Collector: "major", Late: true}},
			{Frames: []*Frame{inlined, loop, main}, Samples: 1, Value: 10 * ms},
		},
	}
}

func TestSummary(t *testing.T) {
	const ms = int64(time.Millisecond)
	got := example().Summarise()
	functions := []Function{{"List.assoc", 60 * ms, 60 * ms}, {"caml_sweep", 30 * ms, 30 * ms}, {"M.(fun)", 10 * ms, 70 * ms}}
	lines := []Line{
		{Function: "M.(fun)", File: "m.ml", Line: 1, Position: "m.ml:1", Value: 70 * ms, In: "List.assoc"},
		{Function: "M.loop", File: "m.ml", Line: 3, Position: "m.ml:3", Value: 30 * ms, In: "the collector"},
	}
	if !reflect.DeepEqual(got.Functions, functions) || !reflect.DeepEqual(got.Lines, lines) || !reflect.DeepEqual(got.Collector, []Part{{"major", 30 * ms}}) {
		t.Errorf("got %+v", got)
	}
}

func TestPprofKeepsEverything(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "cpu.pb.gz"), example()
	if err := want.Save(path); err != nil {
		t.Fatal(err)
	}
	got, err := Open(path)
	want.Period = 0 // only writing uses it
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestFolded(t *testing.T) {
	const want = "main;M.loop;M.(fun) 1\nmain;M.loop;M.loop;M.(fun);List.assoc 6\nmain;M.loop;caml_sweep 3\n"
	path := filepath.Join(t.TempDir(), "cpu.folded")
	if err := example().Save(path); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(path); string(text) != want {
		t.Errorf("wrote %q", text)
	}
	clean, _ := Open(path)
	for text, complaint := range map[string]string{
		"\ufeff" + strings.ReplaceAll(want, "\n", " \r\n") + "\r\n": "",
		strings.TrimSpace(want):              "",
		strings.ReplaceAll(want, "\n", "\r"): "",
		"":                                   "no stacks",
		"main;f 1\nmain;g\n":                 "line 2 does not end",
		"main;f -1\n":                        "line 1 does not end",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Open(path)
		if complaint == "" && !reflect.DeepEqual(got, clean) || complaint != "" && (err == nil || !strings.Contains(err.Error(), complaint)) {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func TestOpenLeavesTargetsAlone(t *testing.T) {
	for _, path := range []string{"4242", os.Args[0], "../../../testdata/shop/shop.zst", t.TempDir()} {
		if _, err := Open(path); !errors.Is(err, ErrNotProfile) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestEverNewStacksTakeBoundedMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var table stackTable
	shortened := 0
	for thread := range 200_000 {
		table.sites = table.sites[:0]
		for range 60 {
			table.sites = append(table.sites, siteID(3+random.IntN(500)))
		}
		if _, cut := table.find(stackKey{thread: thread}); cut {
			shortened++
		}
	}
	if table.bytes > 2*stackBudget || shortened == 0 {
		t.Errorf("%d bytes, %d stacks shortened", table.bytes, shortened)
	}
}

// Half of the words are in strings of 128, of which one header more than expected
// was hit. The small blocks must keep their share.
func TestCensusesSetTheShareOfHeavySamples(t *testing.T) {
	small, strings := &entry{}, &entry{}
	var e estimate
	e.total.Young = 512_000
	for range 256 {
		e.add(small, 1000, false)
		e.addCensus(lang.Census{Opaque: 256, Other: 256}, 1000)
	}
	for range 3 {
		e.add(strings, 128_000, true)
	}
	scale := e.scale(&stackTable{entries: []*entry{small, strings}})
	for _, s := range []*entry{small, strings} {
		if got, _ := scale(&s.weights); got != 256_000 {
			t.Errorf("got %d bytes, want 256,000", got)
		}
	}
}

func TestLargeBlocksGoToSamplesThatWereOnTime(t *testing.T) {
	var e estimate
	onTime, late := &entry{}, &entry{stackKey: stackKey{late: true}}
	e.shareDirect(nil, 3000, false) // its samples are read in the next epoch
	e.shareDirect([]directHit{{onTime, 100}, {late, 100}}, 7000, true)
	if onTime.direct != 9900 || late.direct != 100 {
		t.Errorf("of 10,000 bytes, %v went to the sample that was on time and %v to the late one", onTime.direct, late.direct)
	}
}

func TestStringsThatRestOnFewSamplesAreNoted(t *testing.T) {
	for samples, want := range map[int]bool{2: true, 100: false} {
		e := estimate{total: lang.Allocated{Young: 1000}}
		e.addCensus(lang.Census{Opaque: 20, Other: 80}, 1)
		for range samples {
			e.add(&entry{}, 1, true)
		}
		var p Profile
		e.finish(&p)
		if got := strings.Contains(strings.Join(p.Notes, "\n"), "strings are 20% of the bytes"); got != want {
			t.Errorf("with %d samples, the notes are %q", samples, p.Notes)
		}
	}
}
