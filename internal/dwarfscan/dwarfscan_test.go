package dwarfscan

import (
	"debug/dwarf"
	"testing"
)

func TestUnitThatEndsWithinANumber(t *testing.T) {
	abbrev := []byte{1, byte(dwarf.TagCompileUnit), 0, 0, 0, 0}
	info := []byte{9, 0, 0, 0, 4, 0, 0, 0, 0, 0, 8, 1, 0x80}
	data, err := dwarf.New(abbrev, nil, nil, info, nil, nil, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	r := data.Reader()
	if entry, err := Next(r); err != nil || entry.Tag != dwarf.TagCompileUnit {
		t.Fatalf("first comes %v, %v", entry, err)
	}
	if entry, _ := Next(r); entry != nil {
		t.Errorf("then comes %v", entry)
	}
}
