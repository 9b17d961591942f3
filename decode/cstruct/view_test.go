package cstruct_test

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/cstruct"
)

const everyScalar = `struct __attribute__((packed)) S {
	signed char c; int n; unsigned a : 3; int b : 11; unsigned long long wide : 63; _Bool flag;
	float f; double d; _Float16 h; long double l; struct { short v[2]; } in;
};`

// Clang's own data for an initialised struct is the oracle, in both byte orders.
func TestViewEqualsClang(t *testing.T) {
	integers := map[string]int64{"c": -2, "n": -70000, "a": 5, "b": -1000, "wide": 1<<62 + 12345, "flag": 1, "in.v[1]": -300}
	floats := map[string]float64{"f": 0.15625, "d": -1e300, "h": 0x1p-20, "l": 1.0 / 3}
	var initial []string
	for path, n := range integers {
		initial = append(initial, fmt.Sprintf(".%s = %d", path, n))
	}
	for path, x := range floats {
		initial = append(initial, fmt.Sprintf(".%s = %x", path, x))
	}
	for _, target := range []struct {
		triple string
		abi    cstruct.ABI
		order  binary.ByteOrder
	}{
		{"x86_64-linux-gnu", cstruct.AMD64, binary.LittleEndian},
		{"aarch64-linux-gnu", cstruct.ARM64, binary.LittleEndian},
		{"aarch64_be-linux-gnu", cstruct.ARM64, binary.BigEndian},
	} {
		source := strings.Replace(everyScalar, "_Float16", "__fp16", 1) + "struct S s = {" + strings.Join(initial, ", ") + "};"
		want := sections(t, source, "-c", "-target", target.triple)(".data")
		typ := lookup(t, parse(t, target.abi, everyScalar), "S")
		got := make([]byte, 1+typ.Size)[1:] // misaligned
		from, to := typ.View(want, target.order), typ.View(got, target.order)
		for path, n := range integers {
			if read, err := from.Int(path); read != n || err != nil || to.SetInt(path, n) != nil {
				t.Errorf("%s: %s is %d (%v), want %d", target.triple, path, read, err, n)
			}
		}
		for path, x := range floats {
			if read, err := from.Float(path); read != x || err != nil || to.SetFloat(path, x) != nil {
				t.Errorf("%s: %s is %g (%v), want %g", target.triple, path, read, err, x)
			}
		}
		if !bytes.Equal(got, want) {
			t.Errorf("%s:\nencoded % x\n  clang % x", target.triple, got, want)
		}
	}
}

// sections compiles source, and returns a function that gives the contents of a section.
func sections(t testing.TB, source string, flags ...string) func(name string) []byte {
	dir, _ := compile(t, "clang", "t.c", source, append(flags, "-w", "-o", "t.o")...)
	content, err := os.ReadFile(filepath.Join(dir, "t.o"))
	if err != nil {
		t.Fatal(err)
	}
	object := must(elf.NewFile(bytes.NewReader(content)))
	return func(name string) []byte { return must(object.Section(name).Data()) }
}

func TestSetFloatRoundsAsTheProcessorDoes(t *testing.T) {
	buffer := make([]byte, 4)
	view := must(cstruct.AMD64.Type("float")).View(buffer, binary.LittleEndian)
	for _, x := range []float64{0, math.Copysign(0, -1), 0.1, 1 + 0x1p-24, 1 + 0x3p-24, 2 - 0x1p-30, 1e-40, 0x1p-150, 0x1p-126 - 0x1p-160, 1e39, math.Inf(-1)} {
		if err := view.SetFloat("", x); err != nil || binary.LittleEndian.Uint32(buffer) != math.Float32bits(float32(x)) {
			t.Errorf("%g became % x (%v)", x, buffer, err)
		}
	}
}

func TestViewRefusals(t *testing.T) {
	data := make([]byte, 20)
	view := lookup(t, parse(t, cstruct.AMD64, everyScalar), "S").View(data, binary.LittleEndian)
	for want, err := range map[string]error{
		"8 does not fit in a":    view.SetUint("a", 8),
		"-1 does not fit in a":   view.SetInt("a", -1),
		"2 does not fit in flag": view.SetInt("flag", 2),
		"not a float":            view.SetFloat("n", 1),
		"not an integer":         view.SetInt("f", 1),
		"there are only 20":      view.SetFloat("d", 1),
		"no member named":        view.SetInt("z", 1),
		"no element [2]":         view.SetInt("in.v[2]", 1),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if !bytes.Equal(data, make([]byte, 20)) {
		t.Errorf("a refused write left % x", data)
	}
}

func TestRecordsWithSeveralLengths(t *testing.T) {
	const source = `struct text { uint8_t n; char s[]; };
		struct entry { uint16_t count; struct text key; uint32_t id; uint16_t values[count]; };`
	entry := lookup(t, must(cstruct.Parse("t.h", []byte(source), cstruct.Options{ABI: cstruct.AMD64, ForRecords: true})), "entry")
	const want = `{count = 2; key = {n = 2; s = "a\000"}; id = 7; values = [|1; 2|]}`
	for pad, c := range map[int64]struct{ data, misaligned string }{
		1: {"\x02\x00\x02a\x00\x07\x00\x00\x00\x01\x00\x02\x00", "id@5 values@9 "},
		4: {"\x02\x00\x02a\x00...\x07\x00\x00\x00\x01\x00\x02\x00", ""},
	} {
		var got, misaligned string
		for record, err := range entry.Records([]byte(c.data), cstruct.Format{Pad: pad}) {
			got += must(record, err).Value.String()
			for _, f := range record.Misaligned {
				misaligned += fmt.Sprintf("%s@%d ", f.Name, f.Offset)
			}
		}
		if got != want || misaligned != c.misaligned {
			t.Errorf("padded to %d: got %s, with %q misaligned", pad, got, misaligned)
		}
	}
}

func FuzzDWARF(f *testing.F) {
	source, _ := randomC(1, 4, true)
	section := sections(f, source, "-gdwarf-4", "-fno-eliminate-unused-debug-types", "-shared", "-nostdlib")
	f.Add(section(".debug_abbrev"), section(".debug_info"))
	names := section(".debug_str")
	f.Fuzz(func(t *testing.T, abbrev, info []byte) {
		data, err := dwarf.New(abbrev, nil, nil, info, nil, nil, nil, names)
		if err != nil {
			return
		}
		if file, err := cstruct.FromDWARF(data, cstruct.AMD64); err == nil {
			exercise(t, file, info)
		}
	})
}
