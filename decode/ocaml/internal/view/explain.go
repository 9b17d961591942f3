package view

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

// meaningBytes bounds what a picture says about one word.
const meaningBytes = 60

// Explain returns the picture of what r refers to, with at most limit of a
// block's words, 0 meaning all. colour says what a header's colour stands for.
func (d *Decoder) Explain(r Ref, limit int, colour func(uint8) string) value.Picture {
	v := d.Decode(r)
	word := uint64(r.Word)
	picture := value.Picture{Kind: v.Kind, Addr: v.Addr}
	switch {
	case r.Flat:
		picture.Summary = "the unboxed float " + v.Text
		picture.Words = []value.Cell{{Word: hex(word), Role: "bits", Meaning: v.Text}}
		return picture
	case r.Word.IsInt():
		n := strconv.FormatInt(r.Word.Int(), 10)
		picture.Summary = "the integer " + n + ", held in the word itself"
		picture.Bits = []value.BitField{
			{Name: "value", High: 63, Low: 1, Meaning: n},
			{Name: "tag bit", Meaning: "1: not a pointer"},
		}
		picture.Words = []value.Cell{{Word: hex(word), Role: "immediate", Meaning: value.Summary(v, meaningBytes)}}
		return picture
	}
	b, err := d.pointee(r.Word)
	if err != nil {
		picture.Summary = "not a value: " + strings.Trim(v.Text, "<>")
		picture.Words = d.surroundings(r.Word.Addr())
		return picture
	}
	picture.Summary = d.summary(b, v)
	picture.Bits = []value.BitField{
		{Name: "wosize", High: 63, Low: 10, Meaning: value.Count(b.Wosize())},
		{Name: "colour", High: 9, Low: 8, Meaning: joinMeaning(int(b.Colour()), colour(b.Colour()))},
		{Name: "tag", High: 7, Low: 0, Meaning: joinMeaning(int(b.Tag()), d.TagName(b.Tag()))},
	}
	b, _ = d.Enclosing(b) // if that fails, the summary says why
	picture.Words = []value.Cell{d.cell(b.FieldAddr(-1), func(repr.Word) (string, string) { return "header", "" })}
	meaning := d.meanings(b)
	for i := 0; i < b.Wosize() && b.Tag() != repr.InfixTag; i++ {
		// The last word always shows: it holds a string's length.
		if last := b.Wosize() - 1; limit > 0 && i == limit-1 && i < last {
			picture.Omitted, i = last-i, last
		}
		cell := d.cell(b.FieldAddr(i), func(w repr.Word) (string, string) { return meaning(i, w) })
		cell.Target = d.target(b, i)
		picture.Words = append(picture.Words, cell)
	}
	return picture
}

// target returns where word i of a block points, or 0 if it is no pointer that the collector follows.
func (d *Decoder) target(b repr.Block, i int) core.Addr {
	if b.Tag() == repr.ClosureTag {
		env, err := d.EnvStart(b)
		if err != nil || i < env {
			return 0
		}
	}
	word, err := d.Word(b.FieldAddr(i))
	if err != nil || repr.Word(word).IsInt() || !b.Tag().Scanned() || d.IsCont(b.Tag()) {
		return 0
	}
	return core.Addr(word)
}

func hex(word uint64) string { return fmt.Sprintf("%016x", word) }

func joinMeaning(n int, meaning string) string {
	return strings.TrimSuffix(fmt.Sprintf("%d: %s", n, meaning), ": ")
}

func (d *Decoder) summary(b repr.Block, v value.Value) string {
	size := fmt.Sprintf("%s, %s with its header", value.Plural(b.Wosize(), "word"), value.Plural(b.Bytes(), "byte"))
	switch {
	case v.Kind == value.Invalid:
		return "a damaged block: " + v.Reason
	case b.Tag() == repr.InfixTag:
		return "a function " + value.Plural(b.Wosize(), "word") + " into a closure that several share"
	case b.Wosize() == 0:
		return "an atom: a header and no fields"
	case b.Tag() == repr.StringTag:
		n, _ := d.StringLength(b) // or v would be invalid
		return "a string of " + value.Plural(n, "byte") + " in " + size
	}
	return "a block of " + size
}

func (d *Decoder) cell(a core.Addr, describe func(repr.Word) (role, meaning string)) value.Cell {
	word, err := d.Word(a)
	if err != nil {
		return value.Cell{Addr: a, Meaning: err.Error()}
	}
	role, meaning := describe(repr.Word(word))
	return value.Cell{Addr: a, Word: hex(word), Role: role, Meaning: meaning}
}

// surroundings shows the words around an address that is no value, as text
// too, since text where a header belongs is the usual trace of an overrun.
func (d *Decoder) surroundings(a core.Addr) []value.Cell {
	cells := []value.Cell{}
	for offset := int64(-2 * repr.WordSize); offset <= repr.WordSize; offset += repr.WordSize {
		cell := d.cell(a.Add(offset), func(w repr.Word) (string, string) {
			return fmt.Sprintf("%+d", offset), value.Quote(bytesOf(w))
		})
		if cell.Word != "" {
			cells = append(cells, cell)
		}
	}
	return cells
}

func bytesOf(w repr.Word) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(w)) }

// A meaning says what word i of a block is for, and what w means there.
type meaning func(i int, w repr.Word) (role, meaning string)

func (d *Decoder) meanings(b repr.Block) meaning {
	switch tag := b.Tag(); {
	case tag == repr.StringTag:
		return d.stringMeanings(b)
	case tag == repr.ClosureTag:
		return d.closureMeanings(b)
	case tag == repr.DoubleTag || tag == repr.DoubleArrayTag:
		return func(i int, w repr.Word) (string, string) {
			return fmt.Sprintf("double %d", i), value.Float(math.Float64frombits(uint64(w))).Text
		}
	case tag == repr.CustomTag:
		return func(i int, w repr.Word) (string, string) {
			if i == 0 {
				return "operations", d.cPointer(w.Addr()) + ", for " + value.Summary(d.custom(b), meaningBytes)
			}
			return "payload", d.opaqueWord(w)
		}
	case d.IsCont(tag):
		return func(_ int, w repr.Word) (string, string) {
			if w == repr.Unit {
				return "fiber", "none"
			}
			return "fiber", (w.Addr() - 1).String() + ", stored with bit 0 set"
		}
	case !tag.Scanned():
		return func(i int, w repr.Word) (string, string) { return fmt.Sprintf("word %d", i), d.opaqueWord(w) }
	}
	return d.fieldMeaning
}

func (d *Decoder) fieldMeaning(i int, w repr.Word) (role, meaning string) {
	text := value.Summary(d.untyped(w), meaningBytes)
	if w.IsInt() {
		return fmt.Sprintf("field %d", i), "int " + text
	}
	return fmt.Sprintf("field %d", i), "-> " + text
}

// opaqueWord shows a word that only C code understands.
func (d *Decoder) opaqueWord(w repr.Word) string {
	if _, mapped := d.MappingAt(w.Addr()); mapped {
		return d.cPointer(w.Addr())
	}
	return strconv.FormatInt(int64(w), 10)
}

func (d *Decoder) stringMeanings(b repr.Block) meaning {
	length, err := d.StringLength(b)
	return func(i int, w repr.Word) (string, string) {
		from, bytes := i*repr.WordSize, bytesOf(w)
		if err != nil || i < b.Wosize()-1 {
			return fmt.Sprintf("bytes %d-%d", from, from+repr.WordSize-1), value.Quote(bytes)
		}
		used := length - from
		padding := fmt.Sprintf("padding % x: length = %d - 1 - %d", bytes[used:], from+repr.WordSize, bytes[repr.WordSize-1])
		if used == 0 {
			return "padding", padding
		}
		return fmt.Sprintf("bytes %d-%d", from, length-1), value.Quote(bytes[:used]) + ", then " + padding
	}
}

func (d *Decoder) closureMeanings(b repr.Block) meaning {
	env, err := d.EnvStart(b)
	return func(i int, w repr.Word) (string, string) {
		switch header := repr.Header(w); {
		case err == nil && i >= env:
			_, text := d.fieldMeaning(i, w)
			return fmt.Sprintf("field %d", i), "captured, " + text
		case header.Tag() == repr.InfixTag && header.Wosize() == i+1:
			return "infix header", "the next function, " + value.Plural(i+1, "word") + " in"
		case d.isCode(w):
			name, position := d.Runtime.Function(w.Addr())
			return "code", strings.TrimSpace(name + " " + position)
		case d.AtLeast(4, 12):
			return "info", fmt.Sprintf("arity %d, captured values from field %d", int8(w>>56), w<<8>>9)
		}
		return "info", fmt.Sprintf("arity %d", w.Int())
	}
}

func (d *Decoder) isCode(w repr.Word) bool {
	_, mapped := d.MappingAt(w.Addr())
	return mapped && !w.IsInt()
}
