package check

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

// path returns a path from a root to the block at a, or "" if it is dead.
func (c *checker) path(a core.Addr) string {
	reachable, err := c.reachable()
	if err != nil {
		return ""
	}
	path, _ := reachable.Path(c.ctx, a)
	return path
}

// slotPath returns the path of the word that holds a bad pointer.
func (c *checker) slotPath(f fault) string {
	if f.root != nil {
		return c.rootPath(f.root)
	}
	holder, i := f.block.Addr, int(f.slot-f.block.Addr)/wordSize
	if f.block.Forwarded && c.path(c.word(holder)) != "" {
		holder = c.word(holder)
	}
	switch path, tag := c.path(holder), f.block.Header.Tag(); {
	case c.reader.IsCont(tag):
		return path
	case path == "" || tag == repr.ClosureTag: // whose fields have no names
		return fmt.Sprintf("%s.(%d)", cmp.Or(path, holder.String()), i)
	}
	reachable, _ := c.reachable() // which has just given a path
	path, _ := reachable.FieldPath(c.ctx, holder, i)
	return path
}

// rootPath names a global as its source does, if its type is known.
func (c *checker) rootPath(root *gcheap.Root) string {
	units, _ := c.Runtime.Units()
	for _, u := range units {
		if u.Name == root.Unit && root.Index != gcheap.WholeUnit {
			return repr.UnitName(u.Name) + c.unitShape(u).Step(root.Index)
		}
	}
	return root.Name
}

// slotName says in words where a bad pointer is.
func (c *checker) slotName(f fault) string {
	switch {
	case f.root != nil && f.root.Kind == gcheap.StackRoot && f.slot != 0:
		return "a slot in the " + f.root.Name
	case f.root != nil:
		return c.rootPath(f.root)
	case c.reader.IsCont(f.block.Header.Tag()):
		return fmt.Sprintf("a frame of the continuation %v", f.block.Addr)
	}
	return fmt.Sprintf("field %d of %v", (f.slot-f.block.Addr)/wordSize, f.block.Addr)
}

// blockBefore returns the allocated block that ends where the one at a begins.
func (c *checker) blockBefore(a core.Addr) (repr.Block, bool) {
	place := c.Runtime.LocateExactly(a - 2*wordSize)
	if place.State != gcheap.Allocated && place.State != gcheap.Garbage {
		return repr.Block{}, false
	}
	b, err := c.reader.Block(cmp.Or(place.Overlapped, place.Block))
	return b, err == nil
}

// overflowedString reports whether the block before a is a string that has lost its padding.
func (c *checker) overflowedString(a core.Addr) bool {
	b, ok := c.blockBefore(a)
	if !ok || b.Tag() != repr.StringTag {
		return false
	}
	_, err := c.reader.StringLength(b)
	return err != nil
}

// identify says which block b is, and what it holds.
func (c *checker) identify(b repr.Block) string {
	return fmt.Sprintf("%s (%v), %s: %s", cmp.Or(c.path(b.Addr), "an unreachable block"), b.Addr, kindOf(c.reader, b), c.contents(b))
}

func kindOf(r *repr.Reader, b repr.Block) string {
	if name := r.TagName(b.Tag()); name != "" {
		return fmt.Sprintf("a %s block of %s", name, value.Plural(b.Wosize(), "word"))
	}
	return fmt.Sprintf("a block of tag %d with %s", b.Tag(), value.Plural(b.Wosize(), "field"))
}

// contents shows the first words of a block without following any.
func (c *checker) contents(b repr.Block) string {
	const most = 6
	data, err := c.proc.Bytes(b.Addr, min(b.Wosize(), most)*wordSize)
	more := ""
	if b.Wosize() > most {
		more = "..."
	}
	switch {
	case err != nil:
		return "what the target lacks"
	case b.Tag() == repr.StringTag:
		if n, err := c.reader.StringLength(b); err == nil {
			data = data[:min(n, len(data))]
		}
		return value.Quote(data) + more
	}
	var words []string
	for i := range len(data) / wordSize {
		if w := wordAt(data, i); w.IsInt() && b.Tag() < repr.ClosureTag {
			words = append(words, fmt.Sprint(w.Int()))
		} else {
			words = append(words, w.Addr().String())
		}
	}
	return "[" + strings.Join(words, " ") + more + "]"
}

// describeHeader shows the word before a, which should be a header, and what it may be instead.
func (c *checker) describeHeader(a core.Addr) string {
	word := uint64(c.word(a - wordSize))
	w, h := repr.Word(word), repr.Header(word)
	text := fmt.Sprintf("%#x, a size of %s", word, value.Plural(h.Wosize(), "word"))
	switch asText := wordText(word); {
	case asText != "":
		return text + ": it is the text " + asText
	case w.IsInt() && w.Int() == int64(int32(w.Int())):
		return fmt.Sprintf("%s: it is the OCaml integer %d", text, w.Int())
	case c.starts.has(w.Addr()):
		return text + ": it is a pointer to a block"
	}
	return text
}

// wordText returns a word as a string literal if it looks like text, or else "".
func wordText(word uint64) string {
	const least = 4
	text := bytes.TrimRight(binary.LittleEndian.AppendUint64(nil, word), "\x00")
	if len(text) < least || bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return ""
	}
	return value.Quote(text)
}

// describeForeign says where a pointer outside the heap leads.
func (c *checker) describeForeign(a core.Addr, place gcheap.Pointee) string {
	mapping, mapped := c.proc.MappingAt(a)
	symbol, named := c.proc.SymbolAt(a)
	switch {
	case !mapped && wordText(uint64(a)) != "":
		return "nowhere: it is the text " + wordText(uint64(a))
	case !mapped:
		return "to unmapped memory"
	case place.State == gcheap.Static:
		return "into static data, where no block starts"
	case named && uint64(a-symbol.Addr) < symbol.Size:
		return "to " + core.Demangle(symbol.Name) + ", outside OCaml's heap"
	case mapping.File != "":
		return "into " + mapping.File + ", outside OCaml's heap"
	}
	return "outside OCaml's heap, as if to memory from malloc"
}
