package heap

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/camlscope/camlscope/core"
)

// A headed is a runtime whose blocks follow a header. A tag of 1 has no fields, and 2 has only its last.
type headed struct {
	fake
	table *Headers
}

func (h *headed) Memory(context.Context) (Memory, error) {
	return Memory{Regions: []Region{{Start: fakeBase, Data: wordBytes(h.words)}}, Headers: h.table}, nil
}

func (h *headed) Scan(b *Block) {
	header := b.Words[b.Index-1]
	words := b.Words[b.Index:][:header>>headerBits]
	b.Size, b.Shape = int64(len(words)+1)*8, uint16(header%256<<8|min(header>>headerBits, 255))
	b.Fields = [][]uint64{words, nil, words[len(words)-1:]}[header%256]
}

func TestHeadersGiveWhatScanDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	h := new(headed)
	var addrs []uint64
	for range 20_000 {
		size := []int{1, 2, 3, 4, 40, 300}[min(r.IntN(6), r.IntN(6))]
		h.words = append(h.words, uint64(size)<<headerBits|uint64(r.IntN(3)))
		addrs = append(addrs, fakeBase+8*uint64(len(h.words)))
		h.words = append(h.words, make([]uint64, size)...)
	}
	for _, a := range addrs {
		i := (a - fakeBase) / 8
		for j := range min(h.words[i-1]>>headerBits, 4) {
			h.words[i+h.words[i-1]>>headerBits-1-j] = addrs[r.IntN(len(addrs))]
		}
	}
	for _, a := range addrs[:20] {
		h.root("root", core.Addr(a))
	}
	analyze := func(table *Headers) *Analysis {
		a, err := Analyze(t.Context(), &headed{h.fake, table}, core.Observer{})
		if err != nil {
			t.Fatal(err)
		}
		return a
	}
	want, got := analyze(nil), analyze(&Headers{0: AllFields, 1: NoFields})
	if got.Blocks != want.Blocks || got.Bytes != want.Bytes || want.Blocks < 1000 || want.Len() == len(addrs) {
		t.Fatalf("got %+v, want %+v", got.Totals, want.Totals)
	}
	fetched := make([]Fetched, len(addrs))
	got.Fetch(fetched, addrs, make([]uint32, got.Len()))
	for i, addr := range addrs {
		var x, y Block
		if !want.Scan(&x, core.Addr(addr)) {
			if fetched[i].Index != -1 {
				t.Fatalf("%#x is unreachable, and has the index %d", addr, fetched[i].Index)
			}
			continue
		}
		index, _ := want.Index(core.Addr(addr))
		got.Scan(&y, core.Addr(addr))
		if fetched[i].Index != index || x.Size != y.Size || x.Shape != y.Shape || !slices.Equal(x.Fields, y.Fields) {
			t.Fatalf("%#x is block %d of %d bytes, and not block %d of %d", addr, index, x.Size, fetched[i].Index, y.Size)
		}
		if isPlain := x.Shape>>8 != 2; isPlain != (fetched[i].Words != nil) || isPlain && int64(len(fetched[i].Words))*8 != x.Size {
			t.Fatalf("%#x has the shape %#x, and %d words were fetched", addr, x.Shape, len(fetched[i].Words))
		}
	}
}
