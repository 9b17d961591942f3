package code

import (
	"slices"
	"testing"
)

// twoCalls is a frame table in the format of 4.11: an allocation of two blocks
// with debug information and a live register, then a boundary.
const twoCalls = "\x02\x00\x00\x00\x00\x00\x00\x00" +
	"\x20\x10\x00\x00\x00\x00\x00\x00\x13\x00\x01\x00\x01\x00\x02\x01\x01\x00\x00\x00\x10\x00\x00\x00\x10\x00\x00\x00\x00\x00\x00\x00" +
	"\x10\x10\x00\x00\x00\x00\x00\x00\xff\xff\x00\x00\x00\x00\x00\x00"

func TestParseFrametable(t *testing.T) {
	got, err := parseFrametable(nil, 0x8000, []byte(twoCalls), true)
	want := Frametable{{PC: 0x1010, at: 0x8028, flags: boundaryTag}, {PC: 0x1020, at: 0x8008, flags: 0x13, live: 1, debug: 20}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v, want %+v", got, err, want)
	}
}

func FuzzFrametable(f *testing.F) {
	f.Add([]byte(twoCalls), true)
	f.Add([]byte(twoCalls), false)
	f.Fuzz(func(t *testing.T, data []byte, compact bool) {
		table, _ := parseFrametable(nil, 0, data, compact)
		for _, d := range table {
			if d.PC == 0 || int(d.at) >= len(data) {
				t.Errorf("impossible descriptor %+v", d)
			}
		}
	})
}
