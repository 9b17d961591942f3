package unwind

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/fixture"
)

// A call is what the unwinder says of one frame.
type call struct {
	pc        string
	locations []Location
}

func callsOf(t *testing.T, p *fixture.Process) []call {
	t.Helper()
	proc, err := core.Open(t.Context(), p.Target(), core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = proc.Close() }()
	u := New(proc)
	var calls []call
	for f, err := range u.Frames(proc.Threads()[0]) {
		if err != nil {
			t.Errorf("after %v: %v", calls, err)
		}
		calls = append(calls, call{f.PC.String(), u.Source(f.Site())})
	}
	return calls
}

// from returns the calls from the one in function outwards.
func from(t *testing.T, calls []call, function string) []call {
	t.Helper()
	i := slices.IndexFunc(calls, func(c call) bool { return c.locations[len(c.locations)-1].Function == function })
	if i < 0 {
		t.Fatalf("no frame of %s in %v", function, calls)
	}
	return calls[i:]
}

func checkReturns(t *testing.T, p *fixture.Process, calls []call) {
	t.Helper()
	var got []string
	for _, c := range from(t, calls, "stop")[1:] {
		got = append(got, c.pc)
	}
	if want := p.Facts("return"); !slices.Equal(got, want) {
		t.Errorf("return addresses are\n%v, but backtrace(3) says\n%v", got, want)
	}
}

func TestFramesEqualBacktrace(t *testing.T) {
	for _, flags := range []string{"-g", "-s -rdynamic", "-g -static -Wl,--no-eh-frame-hdr"} {
		t.Run(flags, func(t *testing.T) {
			exe := filepath.Join(t.TempDir(), "frames")
			args := append(strings.Fields(flags), "-O2", "-fno-exceptions", "-fno-ipa-cp", "-o", exe, fixture.Path("unwind/frames.cc"))
			fixture.Run(t, "", fixture.Need(t, "g++"), args...)
			p := fixture.Executable{Path: exe, Command: []string{exe}}.Start(t)

			calls := callsOf(t, p)
			checkReturns(t, p, calls)
			locations := from(t, calls, "shop::Cart<int>::checkout")[0].locations
			if strings.HasPrefix(flags, "-g") {
				source := fixture.Path("unwind/frames.cc")
				want := []Location{{"inlined", source, int(p.Int(t, "line"))}, {"shop::Cart<int>::checkout", source, int(p.Int(t, "caller"))}}
				if !slices.Equal(locations, want) {
					t.Errorf("locations are %v, want %v", locations, want)
				}
			}

			p.Next(t) // in a handler on its own stack
			checkReturns(t, p, callsOf(t, p))

			p.Next(t) // after a call through a null pointer
			if rest := from(t, callsOf(t, p), "quiet_handler"); len(rest) < 5 || rest[2].pc != "0x0" || len(from(t, rest, "call")) != len(rest)-3 {
				t.Errorf("want the handler, its trampoline, address 0 and its caller, got %v", rest)
			}
		})
	}
}

// oneFunction is an .eh_frame at 0x1000 for code at 0x2000 that pushes rbp in its first byte.
const oneFunction = "\x14\x00\x00\x00\x00\x00\x00\x00\x01zR\x00\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\x00\x00" +
	"\x14\x00\x00\x00\x1c\x00\x00\x00\xe0\x0f\x00\x00\x10\x00\x00\x00\x00\x41\x0e\x10\x86\x02\x00\x00"

func TestRows(t *testing.T) {
	frames := table{frames: []byte(oneFunction), framesAddr: 0x1000}
	for pc, want := range map[core.Addr]int64{0x1fff: 0, 0x2000: 8, 0x2001: 16, 0x200f: 16, 0x2010: 0} {
		var got int64
		if r, err := frames.rowAt(pc); err == nil {
			got = r.cfa.offset
		}
		if got != want {
			t.Errorf("at %v the frame has %d bytes, want %d", pc, got, want)
		}
	}
}

func FuzzTable(f *testing.F) {
	f.Add([]byte(oneFunction), []byte(nil))
	f.Add([]byte(oneFunction), []byte("\x01\x1b\x03\x3b\x00\x00\x00\x00\x01\x00\x00\x00\x00\x20\x00\x00\x18\x10\x00\x00"))
	f.Fuzz(func(t *testing.T, frames, header []byte) {
		table := table{frames: frames, framesAddr: 0x1000, header: header}
		if r, err := table.rowAt(0x2008); err == nil && (r.ra >= numRegs || r.function > 0x2008) {
			t.Errorf("impossible row %+v", r)
		}
	})
}
