package ocaml_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/internal/fixture"
)

func TestDumpDoesNotListAFolderForEachUnit(t *testing.T) {
	listings := func(units int) int {
		dir := t.TempDir()
		args := []string{"-g", "-bin-annot", "-o", "program"}
		for i := range units {
			name, text := fmt.Sprintf("unit%d.ml", i), "let cell = ref 0\n"
			if i == units-1 {
				text += `let () = print_endline "ready"; ignore (read_line ())`
			}
			writeFile(t, filepath.Join(dir, name), text)
			args = append(args, name)
		}
		fixture.Run(t, dir, fixture.Named(t, "5.3").Tool("ocamlopt"), args...)
		p := fixture.Executable{Command: []string{filepath.Join(dir, "program")}}.Start(t)
		return countListings(t, dir, func() {
			withTarget(t, p.Target(), func(target *ocaml.Target) {
				if err := target.Dump(t.Context(), filepath.Join(t.TempDir(), "snapshot")); err != nil {
					t.Fatal(err)
				}
			})
		})
	}
	if few, many := listings(2), listings(8); few == 0 || many != few {
		t.Errorf("the folder was listed %d times for 2 units, and %d times for 8", few, many)
	}
}

// countListings returns how often work opens a folder itself.
func countListings(t *testing.T, dir string, work func()) (count int) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fd)
	// The kernel merges like events, unless another comes between them.
	if _, err := unix.InotifyAddWatch(fd, dir, unix.IN_OPEN|unix.IN_CLOSE_NOWRITE); err != nil {
		t.Fatal(err)
	}
	work()
	events := make([]byte, 1<<20)
	n, _ := unix.Read(fd, events) // it fails when there are none
	for at := 0; at < n; {
		e := (*unix.InotifyEvent)(unsafe.Pointer(&events[at]))
		if e.Mask&unix.IN_OPEN != 0 && e.Len == 0 {
			count++
		}
		at += unix.SizeofInotifyEvent + int(e.Len)
	}
	return count
}
