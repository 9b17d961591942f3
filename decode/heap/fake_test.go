package heap

import (
	"context"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/camlscope/camlscope/core"
)

// A fake is the smallest of runtimes. A block is a word with its number of
// fields and a word with its kind, followed by the fields.
type fake struct {
	words   []uint64
	static  int // words below this index are static
	roots   Roots
	buffers map[core.Addr]*Buffer
	limit   int64 // of memory
}

const fakeBase = 0x7f00_0000_f000

const (
	record = iota
	table
	text
)

func (f *fake) block(kind uint64, fields ...core.Addr) core.Addr {
	a := fakeBase + core.Addr(8*len(f.words))
	f.words = append(f.words, uint64(len(fields)), kind)
	for _, field := range fields {
		f.words = append(f.words, uint64(field))
	}
	return a
}

// leaf returns a block of the given size with no pointers.
func (f *fake) leaf(bytes int) core.Addr { return f.block(text, make([]core.Addr, bytes/8-2)...) }

func (f *fake) list(n int, element func(i int) core.Addr) (head core.Addr) {
	for i := range n {
		head = f.block(record, element(i), head)
	}
	return head
}

func (f *fake) at(a core.Addr) []uint64 { return f.words[(a-fakeBase)/8:] }

func (f *fake) fields(a core.Addr) []uint64 { return f.at(a)[2:][:f.at(a)[0]] }

func (f *fake) root(name string, a core.Addr) {
	f.roots.Strong = append(f.roots.Strong, Root{Name: name, Addr: a})
}

func (f *fake) Memory(context.Context) (Memory, error) {
	data, err := binary.Append(nil, binary.LittleEndian, f.words)
	split := 8 * f.static
	return Memory{
		Regions: []Region{{fakeBase + core.Addr(split), data[split:], false}, {fakeBase, data[:split], true}},
		Used:    int64(len(data) - split), Closed: true, MaxMemory: f.limit,
	}, err
}

func (f *fake) Roots(context.Context) (Roots, error) { return f.roots, nil }

func (f *fake) Scan(b *Block) {
	words := b.Words[b.Index:]
	if len(words) < 2 || words[0] > uint64(len(words)-2) {
		b.Fields, b.Damaged = nil, true
		return
	}
	b.Fields, b.Size = words[2:][:words[0]], int64(words[0]+2)*8
	b.Shape, b.Buffer = uint16(words[1]<<8|min(words[0], 255)), f.buffers[b.Addr]
}

func (f *fake) Step(_ core.Addr, _ Type, i int) (string, Type) { return fmt.Sprintf(".(%d)", i), 0 }

func (f *fake) Describe(a core.Addr, _ Type) Description {
	kind := []string{"record", "table", "text"}[f.at(a)[1]%3]
	d := Description{Kind: kind, Shape: fmt.Sprint(kind, "/", min(f.at(a)[0], 255)), Name: kind, Chain: "chain"}
	if kind == "table" {
		d.Levels = 2
	}
	return d
}

type failer interface {
	Helper()
	Fatal(...any)
}

func (f *fake) analyze(t failer) *Analysis {
	t.Helper()
	a, err := Analyze(context.Background(), f, core.Observer{})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func (f *fake) tree(t failer) *Tree {
	t.Helper()
	tree, err := f.analyze(t).Tree(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

// top returns the folded tree as lines of text.
func (f *fake) top(t *testing.T) (lines []string) {
	t.Helper()
	entries, err := f.tree(t).Top(t.Context(), 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range entries {
		lines = append(lines, fmt.Sprintf("%s %d: %d %s of %d", e.Path, e.Retained, e.Count, e.Name, e.Elements))
	}
	return lines
}

func wordBytes(words []uint64) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, words) // words always can be
	return data
}
