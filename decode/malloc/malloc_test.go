package malloc_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/malloc"
	"github.com/camlscope/camlscope/internal/fixture"
)

func build(t *testing.T, c fixture.Compiler) fixture.Executable {
	t.Helper()
	return c.Build(t, fixture.Program{
		Sources: []string{"malloc/churn.c", "malloc/chunks.ml"}, Flags: []string{"-cclib", "-lpthread"}, Strip: true,
	})
}

func open(t *testing.T, target string) *core.Process {
	t.Helper()
	p, err := core.Open(t.Context(), target, core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func walk(t *testing.T, target string) *malloc.Heap {
	t.Helper()
	h, err := malloc.Walk(t.Context(), open(t, target), nil)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// compare checks a heap against what mallinfo2 and malloc_usable_size told the program.
func compare(t *testing.T, h *malloc.Heap, program *fixture.Process, gap int64) {
	t.Helper()
	if len(h.Damage) > 0 || len(h.Missing) > 0 {
		t.Errorf("damage %v, missing %q", h.Damage, h.Missing)
	}
	got := map[string]int64{"arena": gap, "free_chunks": 0, "free_bytes": 0, "fast_bytes": 0, "mapped_chunks": 0, "mapped_bytes": 0}
	for _, c := range h.Chunks() {
		if c.Mapped {
			got["mapped_chunks"]++
			got["mapped_bytes"] += c.Size
			continue
		}
		got["arena"] += c.Size
		if c.State == malloc.Free || c.State == malloc.Fast {
			got["free_chunks"]++
			got["free_bytes"] += c.Size
		}
		if c.State == malloc.Fast {
			got["fast_bytes"] += c.Size
		}
	}
	for key, n := range got {
		if want := program.Int(t, key); n != want {
			t.Errorf("%s: got %d, mallinfo2 says %d", key, n, want)
		}
	}
	for _, line := range program.Facts("held") {
		var a core.Addr
		var usable int64
		if _, err := fmt.Sscanf(line, "0x%x %d", &a, &usable); err != nil {
			t.Fatal(err)
		}
		// An aligned chunk with its own mapping starts before the address that the program got.
		c, ok := h.At(a.Add(usable - 1))
		if !ok || c.State != malloc.InUse || !c.Mapped && (c.Addr != a || c.Usable() != usable) {
			t.Errorf("the program holds %d bytes at %v, but the chunk there is %+v", usable, a, c)
		}
	}
	if c, _ := h.At(core.Addr(program.Int(t, "cached"))); c.State != malloc.Cached {
		t.Errorf("the chunk freed last is %+v", c)
	}
}

func TestWalkAgreesWithMallinfo(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		exe := build(t, c)
		for twist, gap := range map[string]int64{"plain": 0, "blocked": 0, "sbrk": 10000} {
			t.Run(twist, func(t *testing.T) {
				program := exe.Start(t, twist)
				h := walk(t, program.Target())
				compare(t, h, program, gap)
				if h.Arenas != 4 {
					t.Errorf("%d arenas for four threads", h.Arenas)
				}
			})
		}
	})
}

func TestWalkOfASnapshot(t *testing.T) {
	program := build(t, fixture.Compilers(t)[0]).Start(t, "plain")
	path := filepath.Join(t.TempDir(), "snapshot")
	if err := open(t, program.Target()).Dump(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	compare(t, walk(t, path), program, 0)
}

func TestChunksNotFoundAreMissing(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		program := build(t, c).Start(t, "plain")
		h, err := malloc.Walk(t.Context(), open(t, program.Target()), []malloc.Range{{End: 1 << 48}})
		if err != nil {
			t.Fatal(err)
		}
		want := fmt.Sprintf("malloc has %s bytes in %s chunks", program.Fact(t, "mapped_bytes"), program.Fact(t, "mapped_chunks"))
		if len(h.Missing) != 1 || !strings.Contains(h.Missing[0], want) {
			t.Errorf("missing: %q, want %q", h.Missing, want)
		}
	})
}

func TestDamageIsPlaced(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		exe := build(t, c)
		for _, twist := range []string{"overrun", "stale", "binned"} {
			t.Run(twist, func(t *testing.T) {
				program := exe.Start(t, twist)
				h, victim := walk(t, program.Target()), core.Addr(program.Int(t, "victim"))
				if len(h.Damage) != 1 {
					t.Fatalf("damage: %+v", h.Damage)
				}
				d := h.Damage[0]
				if twist != "overrun" {
					if d.Addr != victim || len(h.Missing) > 0 {
						t.Errorf("%v was written to, but got %+v, missing %q", victim, d, h.Missing)
					}
					return
				}
				if d.Before.Addr != victim || d.Addr != victim.Add(d.Before.Usable()) || d.Unwalked == 0 {
					t.Errorf("%v was overrun, but got %+v", victim, d)
				}
				if len(h.Missing) != 1 || !strings.Contains(h.Missing[0], "stopped at "+d.Addr.String()) {
					t.Errorf("missing: %q", h.Missing)
				}
			})
		}
	})
}

func TestAnotherAllocatorIsNamed(t *testing.T) {
	dir := t.TempDir()
	fixture.Run(t, dir, fixture.Need(t, "cc"), "-shared", "-fPIC", "-o", "libbump.so", fixture.Path("malloc/bump.c"))
	exe := build(t, fixture.Compilers(t)[0])
	exe.Env = []string{"LD_PRELOAD=" + filepath.Join(dir, "libbump.so")}
	_, err := malloc.Walk(t.Context(), open(t, exe.Start(t, "idle").Target()), nil)
	if !errors.Is(err, malloc.ErrOtherAllocator) || !strings.Contains(err.Error(), "libbump.so") {
		t.Errorf("got %v", err)
	}
}
