package marshal

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/camlscope/camlscope/internal/fixture"
)

func TestWhatOCamlWrites(t *testing.T) {
	path := filepath.Join(t.TempDir(), "messages")
	fixture.Run(t, "", fixture.Compilers(t)[0].Build(t, fixture.Program{Sources: []string{"types/marshal.ml"}}).Path, path)
	data, err := os.ReadFile(path)
	next := func() (v Value) {
		if err == nil {
			v, data, err = Decode(data)
		}
		if err != nil {
			t.Fatal(err)
		}
		return v
	}

	var ints []int
	for v := range next().List() {
		ints = append(ints, v.Int())
	}
	if want := []int{0, 63, 64, -1, 40_000, -40_000, 1 << 29, 1<<62 - 1, -1 << 62}; !slices.Equal(ints, want) {
		t.Errorf("integers: %v", ints)
	}

	v := next()
	if v.Field(1).Text() != strings.Repeat("s", 300) || v.Field(8).Tag() != 1 || v.Field(8).Field(0) != v.Field(1) ||
		!v.Field(7).IsBlock() || v.Field(9).Field(19).Text() != "x" || v.Field(2).IsInt() || v.Field(10).Valid() {
		t.Error("the tuple is not as written")
	}

	if ring := next(); ring.Field(1).Field(1) != ring || len(slices.Collect(ring.List())) > 6 {
		t.Error("the ring is not one")
	}

	depth := 0
	for v := next(); v.IsBlock(); v = v.Field(0) {
		depth++
	}
	if depth != 300_000 || len(data) != 0 {
		t.Errorf("depth %d, with %d bytes left", depth, len(data))
	}
}

// small wraps items in a header that makes false claims about their number.
func small(items string) []byte {
	return append([]byte{0x84, 0x95, 0xA6, 0xBE, 0, 0, 0, byte(len(items)), 255, 255, 255, 255, 0, 0, 0, 0, 255, 255, 255, 255}, items...)
}

func compressed(t testing.TB, items string) []byte {
	z, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	frame := z.EncodeAll([]byte(items), nil)
	return append([]byte{0x84, 0x95, 0xA6, 0xBD, 10, byte(len(frame)), byte(len(items)), 3, 0, 0}, frame...)
}

const twoStringsAndOneAgain = "\xb0\x21a\x21b\x04\x01"

func TestSharingIsAbsoluteOnlyWhenCompressed(t *testing.T) {
	for want, data := range map[string][]byte{"b": small(twoStringsAndOneAgain), "a": compressed(t, twoStringsAndOneAgain)} {
		if v, _, err := Decode(data); err != nil || v.Field(2).Text() != want {
			t.Errorf("got %q, %v; want %q", v.Field(2).Text(), err, want)
		}
	}
}

func TestBadInput(t *testing.T) {
	whole := small(twoStringsAndOneAgain)
	for n := range whole {
		if _, _, err := Decode(whole[:n]); !errors.Is(err, ErrTruncated) {
			t.Errorf("cut at %d: %v", n, err)
		}
	}
	for want, data := range map[string][]byte{
		"not marshalled": []byte("some other file"),
		"truncated":      small("\x08\xff\xff\xfc\x00"), // a block of four million fields
		"corrupt":        small("\x04\x01"),
		"bad item 0x19":  small("\x19_unknown\x00"),
		"over the limit": {0x84, 0x95, 0xA6, 0xBD, 14, 0, 0x88, 0x80, 0x80, 0x80, 0, 0, 0, 0},
	} {
		if _, _, err := Decode(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(small(twoStringsAndOneAgain))
	f.Add(small("\xa0\x03\x7f\x00\x00\x00\x00\x00\x00\x01\xa0\x19_j\x00abcdefgh\x04\x03"))
	f.Add(compressed(f, twoStringsAndOneAgain))
	f.Fuzz(func(t *testing.T, data []byte) {
		root, _, err := Decode(data)
		if err != nil {
			return
		}
		seen := map[Value]bool{}
		for todo := []Value{root}; len(todo) > 0; todo = todo[1:] {
			v := todo[0]
			if _, isString := v.Bytes(); !v.Valid() || isString && v.IsInt() || v.IsBlock() && v.Int() != 0 {
				t.Fatal("a field has no kind, or two")
			}
			for i := 0; !seen[v] && i < v.Size(); i++ {
				todo = append(todo, v.Field(i))
			}
			seen[v] = true
		}
	})
}
