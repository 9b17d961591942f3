package core

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/camlscope/camlscope/core/internal/corefile"
	"github.com/camlscope/camlscope/core/internal/elfimage"
	"github.com/camlscope/camlscope/internal/fixture"
	"github.com/camlscope/camlscope/internal/raw"
)

func buildTiny(f *testing.F, flags ...string) string {
	exe := filepath.Join(f.TempDir(), "tiny")
	fixture.Run(f, "", fixture.Need(f, "cc"), append(flags, "-nostdlib", "-Wl,-z,noseparate-code", "-o", exe, fixture.Path("core/tiny.c"))...)
	return exe
}

func mustRead(f *testing.F, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		f.Fatal(err)
	}
	return data
}

// exercise reads a little of everything, and checks what any Process promises.
func exercise(t *testing.T, p *Process) {
	var end Addr
	for _, m := range p.Mappings() {
		if m.Start < end || m.End <= m.Start {
			t.Fatalf("mapping %+v follows %s", m, end)
		}
		end = m.End
		if start, data, err := p.Span(m.End - 1); err == nil && (start >= m.End || start+Addr(len(data)) < m.End) {
			t.Fatalf("a span of %d bytes at %s misses the end of %+v", len(data), start, m)
		}
		_, _ = p.Bytes(m.End-4, 8)
	}
	for s := range p.Symbols() {
		p.Lookup(s.Name)
		p.SymbolAt(s.Addr)
		_, _ = p.ThreadLocal(Thread{Regs: Regs{TLS: end - 64}}, s)
	}
}

// FuzzCore covers program headers, the kernel's notes, and the snapshot's own.
func FuzzCore(f *testing.F) {
	kernel := fixture.Executable{Command: []string{buildTiny(f, "-static")}}.Launch(f).AwaitCore(f)
	snapshot := filepath.Join(f.TempDir(), "snapshot")
	p, err := Open(f.Context(), kernel, Options{})
	if err == nil {
		defer p.Close()
		err = p.Dump(f.Context(), snapshot)
	}
	if err != nil {
		f.Fatal(err)
	}
	f.Add(mustRead(f, kernel)[:32<<10])
	f.Add(mustRead(f, snapshot))
	f.Add([]byte("ProblemType: Crash\nCoreDump: base64\n f0VMRg==\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := OpenReader(t.Context(), bytes.NewReader(data), Options{MaxUnpacked: 16 << 20})
		if err != nil {
			return
		}
		defer p.Close()
		exercise(t, p)
		if l, err := p.planSnapshot(t.Context(), nil); err == nil {
			_ = l.Write(t.Context(), io.Discard, func(int64, int64) {})
		}
	})
}

// FuzzModule covers symbol tables, and the making of images from files and from memory.
func FuzzModule(f *testing.F) {
	f.Add(mustRead(f, buildTiny(f, "-shared", "-fPIC", "-Wl,--hash-style=both")))
	f.Fuzz(func(t *testing.T, image []byte) {
		h, err := elfimage.ParseHeaders(image)
		if err != nil {
			return
		}
		const base = 1 << 32
		m := newModule("module", base, h)
		m.image = image
		p := &Process{exe: new(Module), modules: []*Module{m}}
		var regions []region
		for _, s := range corefile.WithFiles(nil, m.mappings()) {
			regions = appendRegions(regions, s.Mapping, pastFile, raw.Clip(image, s.Offset, s.Size()))
		}
		p.setMemory(regions)
		exercise(t, p)
		elfimage.Reduce(image, 0, func(*elf.Section) bool { return true })
		p.modules[0] = newModule("module", base, h)
		p.modules[0].image = elfimage.Rebuild(&h, m.Bias, p.Bytes)
		if p.modules[0].image != nil {
			exercise(t, p)
		}
	})
}
