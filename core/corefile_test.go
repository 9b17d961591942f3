package core_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/fixture"
)

func wantPartial(t testing.TB, p *core.Process, want string) {
	t.Helper()
	if got := strings.Join(p.Partial(), "\n"); !strings.Contains(got, want) {
		t.Errorf("partial: %q, want %q", got, want)
	}
}

func save(t testing.TB, dir string, data []byte) string {
	path := filepath.Join(dir, "saved")
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestCompressedCores(t *testing.T) {
	facts := build(t).start(t)
	kernel := facts.KernelCore(t)
	scratch := t.TempDir()
	for _, tool := range []string{"zstd", "lz4", "xz", "gzip"} {
		t.Run(tool, func(t *testing.T) {
			packed := []byte(fixture.Run(t, "", fixture.Need(t, tool), "-1", "-c", kernel))
			path := save(t, t.TempDir(), packed)
			cut := save(t, t.TempDir(), packed[:len(packed)*9/10])
			t.Setenv("TMPDIR", scratch)

			var done, total int64
			agrees(t, open(t, path, core.Options{Observer: core.Observer{Progress: func(_ string, d, n int64) { done, total = d, n }}}), facts)
			if done != total || total != int64(len(packed)) {
				t.Errorf("progress ended at %d of %d, want %d", done, total, len(packed))
			}
			wantPartial(t, open(t, cut, core.Options{}), "the core is truncated")
			wantRefusal(t, path, core.Options{MaxUnpacked: 2 << 20}, "2097152 bytes", "--max-unpacked")

			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			if _, err := core.OpenReader(ctx, bytes.NewReader(packed), core.Options{}); !errors.Is(err, context.Canceled) {
				t.Errorf("cancelled: %v", err)
			}
			if left := must(os.ReadDir(scratch))(t); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestApportReport(t *testing.T) {
	facts := build(t).start(t)
	packed := []byte(fixture.Run(t, "", fixture.Need(t, "gzip"), "-1", "-c", facts.KernelCore(t)))
	report := "ProblemType: Crash\nProcMaps:\n indented\nCoreDump: base64\n"
	for piece := range slices.Chunk(packed, 70000) {
		report += " " + base64.StdEncoding.EncodeToString(piece) + "\n"
	}
	agrees(t, open(t, save(t, t.TempDir(), []byte(report+"Signal: 6\n")), core.Options{}), facts)
}

// zeroes is a stream without end.
type zeroes struct{}

func (zeroes) Read(b []byte) (int, error) {
	clear(b)
	return len(b), nil
}

func TestUnpackingStopsWhereTheCoreDoes(t *testing.T) {
	facts := build(t).start(t)
	kernel := must(os.ReadFile(facts.KernelCore(t)))(t)
	p := must(core.OpenReader(t.Context(), io.MultiReader(bytes.NewReader(kernel), zeroes{}), core.Options{}))(t)
	defer p.Close()
	agrees(t, p, facts)
	_, err := core.OpenReader(t.Context(), io.MultiReader(bytes.NewReader(kernel[:4]), zeroes{}), core.Options{})
	wantError(t, err, "architecture")
}

func TestTruncatedCores(t *testing.T) {
	s := build(t, "-Wl,--build-id=none")
	facts := s.start(t)
	sparse := addr(t, facts, "sparse")
	gcore := facts.Gcore(t)
	kernel := facts.KernelCore(t)
	for name, path := range map[string]string{"kernel": kernel, "gcore": gcore} {
		t.Run(name, func(t *testing.T) {
			whole := must(os.ReadFile(path))(t)
			const size = 12 << 20
			// gcore puts its notes last, so this one no longer names its executable.
			cut := save(t, s.dir, whole[:size])
			for _, target := range []string{cut, dump(t, cut, "converted")} {
				p := open(t, target, core.Options{})
				wantPartial(t, p, fmt.Sprintf("found %d", size))
				if name == "kernel" {
					wantPartial(t, p, fmt.Sprintf("expected %d bytes", len(whole)))
				}
				wantWord(t, p, lookup(t, p, "changed").Addr, 42)
				wantWord(t, p, sparse, 0xfeed)
				wantMissing(t, p, sparse+16<<20-8, "truncated")
			}
			wantRefusal(t, save(t, t.TempDir(), whole[:100]), core.Options{}, "truncated", "found 100")
		})
	}
	wantRefusal(t, save(t, t.TempDir(), must(os.ReadFile(gcore))(t)[:1<<20]), core.Options{}, "truncated", "--exe")
}

func TestCoredumpFilter(t *testing.T) {
	s := build(t)
	filtered := func(mask string) (*core.Process, *fixture.Process) {
		facts := s.start(t)
		check(t, os.WriteFile("/proc/"+facts.Target()+"/coredump_filter", []byte(mask), 0))
		return open(t, facts.KernelCore(t), core.Options{}), facts
	}
	p, facts := filtered("0x32") // no private memory
	wantPartial(t, p, "coredump_filter")
	wantMissing(t, p, addr(t, facts, "changed"), "coredump_filter") // and not the file's stale value
	wantMissing(t, p, addr(t, facts, "sparse"), "coredump_filter")

	p, facts = filtered("0x1") // no shared memory, and no ELF headers
	wantWord(t, p, lookup(t, p, "changed").Addr, 42)
	wantMissing(t, p, addr(t, facts, "shared"), "coredump_filter")

	p, facts = filtered("0x3f")
	agrees(t, p, facts)
}

func TestFaultAddress(t *testing.T) {
	s := build(t)
	facts := fixture.Executable{Command: []string{s.exe}}.Launch(t, "fault")
	kernel := facts.AwaitCore(t)
	for _, target := range []string{kernel, dump(t, kernel, "converted")} {
		wantFault(t, open(t, target, core.Options{}))
	}
}

// wantFault checks that p stopped at the subject's bad store.
func wantFault(t testing.TB, p *core.Process) {
	t.Helper()
	first := p.Threads()[0]
	want := core.Signal{Number: 11, Name: "SIGSEGV", Fault: true, Addr: 0x18}
	if at, _ := p.SymbolAt(first.Regs.PC); at.Name != "fault" || first.Signal == nil || *first.Signal != want {
		t.Errorf("stopped in %q with %+v", at.Name, first.Signal)
	}
	for _, other := range p.Threads()[1:] {
		if other.Signal != nil {
			t.Errorf("thread %d has a signal too", other.ID)
		}
	}
}
