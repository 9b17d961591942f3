package account

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/malloc"
	"github.com/camlscope/camlscope/decode/value"
)

var (
	leaked = &Part{
		Name: "malloc, leaked: nothing points to it", Conservative: true,
		Advice: "C code dropped its last pointer without calling free. Look for the malloc whose size and contents match, and for a custom block that lacks a finaliser.",
	}
	unownedPart = &Part{Name: "malloc, in use, owner not found"}
)

// A leak is a kind of leaked chunk. A size of zero stands for several sizes.
type leak struct {
	size     int64
	contents string
}

// A Leak is an owner that stands for some like chunks to which nothing points.
type Leak struct {
	Owner
	// Kind says what they have in common. Unlike the owner's name it has no
	// sample of their contents, so it is the same in another snapshot.
	Kind string
}

// AssignLeaks gives the chunks that are left to one owner for each of the commonest
// sizes and contents. It is for a search that has covered every possible owner.
func (l *Ledger) AssignLeaks() (leaks []Leak) {
	const mostKinds = 8
	bytes := map[leak]int64{}
	l.AssignEach(func(c malloc.Chunk) Owner {
		bytes[leak{c.Usable(), l.contents(c)}] += c.Size
		return 0
	})
	kinds := slices.SortedFunc(maps.Keys(bytes), func(a, b leak) int {
		return cmp.Or(cmp.Compare(bytes[b], bytes[a]), cmp.Compare(a.size, b.size), cmp.Compare(a.contents, b.contents))
	})
	kinds = kinds[:min(len(kinds), mostKinds)]
	owners := map[leak]Owner{}
	l.AssignEach(func(c malloc.Chunk) Owner {
		kind := leak{c.Usable(), l.contents(c)}
		if !slices.Contains(kinds, kind) {
			kind.size = 0
		}
		if owners[kind] == 0 {
			name := kind.String()
			if kind.contents == text {
				name += " such as " + value.Quote(textOf(l.head(c)))
			}
			owners[kind] = l.NewOwner(Holding{Part: leaked, Name: name})
			leaks = append(leaks, Leak{owners[kind], kind.String()})
		}
		return owners[kind]
	})
	return leaks
}

func (k leak) String() string {
	if k.size == 0 {
		return "chunk of another size, with " + k.contents
	}
	return "chunk of " + value.Plural(k.size, "byte") + ", with " + k.contents
}

const text = "text"

func (l *Ledger) head(c malloc.Chunk) []byte {
	const looked = 48
	return l.view(c.Addr, c.Addr.Add(min(c.Usable(), looked)))
}

// textOf returns the printable characters that data starts with.
func textOf(data []byte) []byte {
	const longest = 32
	n := 0
	for n < min(len(data), longest) && (data[n] >= ' ' && data[n] <= '~' || data[n] == '\n' || data[n] == '\t') {
		n++
	}
	return data[:n]
}

// contents says what a chunk seems to hold, by its first few words.
func (l *Ledger) contents(c malloc.Chunk) string {
	const shortestText = 7 // more than a pointer can look like
	head := l.head(c)
	if len(textOf(head)) >= shortestText {
		return text
	}
	contents := "zeroes"
	for i := 0; i+wordSize <= len(head); i += wordSize {
		word := binary.LittleEndian.Uint64(head[i:])
		if word == 0 {
			continue
		}
		if i == 0 && l.proc.ModuleAt(core.Addr(word)) != nil { // a table of methods, or the like
			if s, ok := l.proc.SymbolAt(core.Addr(word)); ok {
				return "a pointer to " + core.Demangle(s.Name)
			}
		}
		if _, _, ok := l.chunkOf(word); ok {
			return "pointers to other chunks"
		}
		contents = "binary data"
	}
	return contents
}
