package heap

import (
	"bytes"
	"cmp"
	"context"
	"hash/maphash"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/arena"
)

// A Duplicate is a content that several blocks have.
type Duplicate struct {
	// Addr is that of one of the copies.
	Addr   core.Addr `json:"addr"`
	Copies int64     `json:"copies"`
	// Wasted counts the bytes of all copies but one.
	Wasted int64 `json:"wasted_bytes"`
	// Content is a view of the target's memory.
	Content []byte `json:"-"`
}

// Duplicates returns the contents that several heap blocks have, the most
// wasteful first. The content function returns nil for a block that is not to
// be compared, and is called from several goroutines at once.
func (a *Analysis) Duplicates(ctx context.Context, content func(*Block) []byte) ([]Duplicate, error) {
	// Each block gets one word, with part of its hash in the high bits and its position in the low
	// ones. The rest of the hash chooses a bucket, which is small enough to sort in cache.
	const buckets = 256
	byWorker := make([][buckets][]uint64, workers())
	seed := maphash.MakeSeed()
	err := a.sweep(ctx, "Comparing contents", func(worker int, b *Block) {
		if c := content(b); c != nil && !b.Static {
			h := maphash.Bytes(seed, c)
			bucket := &byWorker[worker][h%buckets]
			*bucket = append(arena.Grow(a.store, *bucket, 1), h>>positionBits<<positionBits|a.space.position(b.Addr))
		}
	})
	found := make([][]Duplicate, buckets)
	err = cmp.Or(err, a.share(ctx, "Finding duplicates", buckets, func(_, bucket int) {
		var words []uint64
		for i := range byWorker {
			words = append(words, byWorker[i][bucket]...)
			arena.Free(a.store, byWorker[i][bucket])
		}
		d := deduplicator{a: a, content: content}
		d.compare(words)
		found[bucket] = d.found
	}))
	all := slices.Concat(found...)
	slices.SortFunc(all, func(x, y Duplicate) int {
		return cmp.Or(cmp.Compare(y.Wasted, x.Wasted), bytes.Compare(x.Content, y.Content))
	})
	return all, err
}

// positionBits is enough for 8 TiB of regions.
const positionBits = 40

type deduplicator struct {
	a       *Analysis
	content func(*Block) []byte
	found   []Duplicate
	block   Block
}

// compare finds the duplicates among some hashed blocks. Equal hashes only
// suggest equal contents, so those are compared.
func (d *deduplicator) compare(words []uint64) {
	slices.Sort(words)
	for len(words) > 0 {
		n := 1
		for n < len(words) && words[n]>>positionBits == words[0]>>positionBits {
			n++
		}
		if n > 1 {
			for _, w := range words[n:min(2*n, n+lookahead, len(words))] {
				d.a.Prefetch(d.a.space.address(w % (1 << positionBits)))
			}
		}
		for alike := words[:n]; len(alike) > 1; {
			model := d.read(alike[0])
			dup := Duplicate{Addr: d.block.Addr, Copies: 1, Content: model}
			alike = slices.DeleteFunc(alike[1:], func(w uint64) bool {
				same := bytes.Equal(d.read(w), model)
				if same {
					dup.Copies, dup.Wasted = dup.Copies+1, dup.Wasted+d.block.Size
				}
				return same
			})
			if dup.Copies > 1 {
				d.found = append(d.found, dup)
			}
		}
		words = words[n:]
	}
}

func (d *deduplicator) read(word uint64) []byte {
	d.a.Scan(&d.block, d.a.space.address(word%(1<<positionBits)))
	return d.content(&d.block)
}
