package lang_test

import (
	"context"
	"debug/elf"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/internal/langtest"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
)

func FuzzDamagedLua(f *testing.F)   { fuzzDamage(f, "lua") }
func FuzzDamagedChibi(f *testing.F) { fuzzDamage(f, "chibi") }
func FuzzDamagedCora(f *testing.F)  { fuzzDamage(f, "cora") }

// fuzzDamage overwrites words of a snapshot, in and near its objects. Every
// capability must then end, with an answer or an error.
func fuzzDamage(f *testing.F, runtime string) {
	path := subjects[runtime].snapshot(f)
	examples := exampleObjects(f, path)
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	langtest.Check(f, err)
	defer file.Close()
	image, err := elf.NewFile(file)
	langtest.Check(f, err)
	for seed := range uint64(12) {
		f.Add(seed, uint8(5*seed))
	}
	f.Fuzz(func(t *testing.T, seed uint64, words uint8) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func() uint64 { return uint64(examples[random.IntN(len(examples))]) + 8*random.Uint64N(16) }
		for range int(words) + 1 {
			at := offsetOf(image, pick())
			var old [8]byte
			if _, err := file.ReadAt(old[:], at); err != nil {
				continue // the snapshot holds no such address
			}
			was := binary.LittleEndian.Uint64(old[:])
			choices := []uint64{0, random.Uint64(), pick(), pick() &^ 31, was ^ 1<<random.IntN(64), was + 8*random.Uint64N(64), ^uint64(0)}
			_, err := file.WriteAt(binary.LittleEndian.AppendUint64(nil, choices[random.IntN(len(choices))]), at)
			langtest.Check(t, err)
			defer func() {
				_, err := file.WriteAt(old[:], at)
				langtest.Check(t, err)
			}()
		}
		p, err := core.Open(t.Context(), path, core.Options{})
		langtest.Check(t, err)
		defer p.Close()
		for r, err := range lang.Detect(p, decode.Detectors()) {
			if err == nil {
				askEverything(t.Context(), p, r, examples)
			}
		}
	})
}

// exampleObjects returns a few objects of each shape, and what the first words of those point to.
func exampleObjects(t testing.TB, path string) (examples []core.Addr) {
	target := langtest.Open(t, path, decode.Detectors()...)
	var mu sync.Mutex
	shapes := map[uint16][]core.Addr{}
	langtest.Check(t, target.Heap().Each(t.Context(), "", func(b *heap.Block) {
		mu.Lock()
		defer mu.Unlock()
		shapes[b.Shape] = append(shapes[b.Shape], b.Addr)
	}))
	for _, addrs := range shapes {
		slices.Sort(addrs)
		for _, addr := range slices.Concat(addrs[:min(3, len(addrs))], addrs[len(addrs)-1:]) {
			examples = append(examples, addr)
			for _, w := range lang.ReadWords(target.Process, addr, 8) {
				if _, mapped := target.Process.MappingAt(core.Addr(w)); mapped && target.Process.ModuleAt(core.Addr(w)) == nil {
					examples = append(examples, core.Addr(w))
				}
			}
		}
	}
	slices.Sort(examples)
	return examples
}

// offsetOf returns where an address lies in a core, or -1.
func offsetOf(image *elf.File, addr uint64) int64 {
	for _, p := range image.Progs {
		if p.Type == elf.PT_LOAD && addr >= p.Vaddr && addr+8 <= p.Vaddr+p.Filesz {
			return int64(p.Off + addr - p.Vaddr)
		}
	}
	return -1
}

// askEverything drops the answers and the errors: damage may give either.
func askEverything(ctx context.Context, p *core.Process, r lang.Runtime, examples []core.Addr) {
	r.(lang.Describer).Info()
	globals, _ := r.(lang.GlobalLister).Globals(func(unit string) bool { return !r.(lang.GlobalLister).Installed(unit) })
	for _, g := range globals {
		value.Summary(g.Value, 200)
	}
	for _, addr := range examples {
		for _, raw := range []bool{false, true} {
			v, _ := r.Value(addr.String(), value.Options{Raw: raw})
			_, _ = value.WriteJSON(ctx, io.Discard, v, value.Limits{Depth: 3, Length: 5, Nodes: 20})
		}
		_, _ = r.(lang.Explainer).Explain(addr.String(), value.Options{}, 4)
	}
	_, _ = lang.Stacks(ctx, p, []lang.Runtime{r}, stack.Options{Values: true})
	_, _ = r.(lang.Verifier).Verify(ctx)
	a, err := r.(lang.HeapAnalyzer).Heap(ctx)
	if err != nil {
		return
	}
	_, _ = a.Groups(ctx, "type")
	_, _ = r.(lang.HeapAnalyzer).DuplicateStrings(ctx)
	if tree, err := a.Tree(ctx); err == nil {
		_, _ = tree.Suspects(ctx)
	}
}
