package procfs

import (
	"slices"
	"testing"

	"github.com/camlscope/camlscope/internal/machine"
)

const smaps = `00400000-00401000 r-xp 00001000 fe:00 12                         /a b/new\012line (deleted)
Anonymous:             4 kB
Swap:                  8 kB
VmFlags: rd ex mr dd
7f00-8f00 rw-s 00000000 00:00 0 
9000-a000 r--p 00000000 00:00 0                          [vvar]
`

func TestParseMaps(t *testing.T) {
	want := make([]Area, 3)
	want[0] = Area{Inode: 12, Deleted: true, Private: 12 << 10, DontDump: true}
	want[0].Mapping = machine.Mapping{Start: 0x400000, End: 0x401000, Perm: machine.Read | machine.Exec, File: "/a b/new\nline", Offset: 0x1000}
	want[0].Anonymous, want[0].Swapped = 4<<10, 8<<10
	want[1].Mapping, want[1].Shared = machine.Mapping{Start: 0x7f00, End: 0x8f00, Perm: machine.Read | machine.Write}, true
	want[2].Mapping, want[2].Name, want[2].Kernel = machine.Mapping{Start: 0x9000, End: 0xa000, Perm: machine.Read}, "[vvar]", true
	if got := ParseMaps(smaps); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func FuzzMaps(f *testing.F) {
	f.Add(smaps)
	f.Fuzz(func(t *testing.T, text string) {
		for _, a := range ParseMaps(text) {
			if a.End <= a.Start {
				t.Errorf("empty area %+v", a)
			}
		}
	})
}
