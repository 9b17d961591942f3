package layout

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/value"
)

// writeReordered writes a declaration that can be pasted: all else is a comment.
func (t *typeLayout) writeReordered(p *render.Page) {
	verdict := fmt.Sprintf("%s, already the smallest", value.Plural(t.Size, "byte"))
	if t.SavedBytes > 0 {
		verdict = fmt.Sprintf("%d -> %d bytes, saves %s", t.OriginalSize, t.Size, value.Plural(t.SavedBytes, "byte"))
	}
	if !t.Smallest {
		verdict = strings.TrimSuffix(verdict, ", already the smallest") + "; there are too many orders to try them all"
	}
	p.Printf("%s\n", render.Dim(fmt.Sprintf("/* %s on %s: %s */", t.Name, t.ABI, verdict)))
	for line := range strings.Lines(t.Declaration) {
		p.Printf("%s\n", strings.TrimSuffix(line, "\n"))
	}
}

// A layoutRow is a line of the table: a member, a gap or the start of a cache line.
type layoutRow struct {
	offset, size, align, key, text string
	style                          func(string) render.Styled
}

type layoutTable struct {
	rows []layoutRow
	line int64 // the cache line that the rows have reached
}

func (t *typeLayout) writeTable(p *render.Page) {
	names := strings.Join(append([]string{t.Name}, t.Aliases...), ", ")
	p.Printf("%s %s\n", render.Bold(names), render.Dim("("+string(t.ABI)+")"))
	if len(t.Fields) > 0 {
		table := layoutTable{rows: []layoutRow{{"offset", "size", "align", "", "", render.Dim}}}
		table.add(t.members, "")
		table.write(p)
	}
	p.Printf("  %s\n", t.summary())
	if len(t.Fields) > 0 {
		t.writeMap(p)
	}
}

func (t *layoutTable) add(m members, indent string) {
	holes := m.Holes
	for i, f := range m.Fields {
		if len(holes) > 0 && holes[0].BitOffset < f.BitOffset {
			t.addGap(holes[0], indent+"(hole")
			holes = holes[1:]
		}
		row := layoutRow{fmt.Sprint(f.Offset), fmt.Sprint(f.Size), fmt.Sprint(f.Align), "", indent + f.declaration(), render.Plain}
		if f.Bits != nil {
			row.offset = bitRange(f.BitOffset, *f.Bits)
		}
		if indent == "" {
			row.key = string(mapKey(i))
		}
		t.addRow(f.Offset, row)
		if f.members != nil {
			t.add(*f.members, indent+"  ")
		}
	}
	if m.TailPadding != nil {
		t.addGap(*m.TailPadding, indent+"(tail padding")
	}
}

// declaration writes a member as clang's dump does: its type, then its name.
func (f fieldLayout) declaration() string {
	text := strings.TrimSpace(f.Type + " " + f.Name)
	if strings.HasSuffix(f.Type, "*") {
		text = f.Type + f.Name
	}
	switch {
	case f.Bits != nil:
		text += fmt.Sprint(" : ", *f.Bits)
	case f.Stride != 0:
		text += fmt.Sprintf("  (stride %d)", f.Stride)
	}
	return text
}

// bitRange writes a byte, and the first and last bit counted from it.
func bitRange(bit, width int64) string {
	if width == 0 {
		return fmt.Sprint(bit/8, ":-")
	}
	return fmt.Sprintf("%d:%d-%d", bit/8, bit%8, bit%8+width-1)
}

func (t *layoutTable) addGap(g gap, opening string) {
	row := layoutRow{offset: fmt.Sprint(g.Offset), size: fmt.Sprint(g.Size), text: opening + ")", style: render.Yellow}
	if g.Bits != 8*g.Size {
		row.offset, row.size, row.text = bitRange(g.BitOffset, g.Bits), "", opening+", "+bitCount(g.Bits)+")"
	}
	t.addRow(g.BitOffset/8, row)
}

func bitCount(bits int64) string {
	if bits%8 == 0 {
		return value.Plural(bits/8, "byte")
	}
	return value.Plural(bits, "bit")
}

func (t *layoutTable) addRow(offset int64, row layoutRow) {
	if line := offset / cacheLine; line > t.line {
		text := fmt.Sprintf("-- cache line %d", line+1)
		if offset%cacheLine != 0 {
			text += fmt.Sprintf(" began at %d", line*cacheLine)
		}
		t.rows, t.line = append(t.rows, layoutRow{text: text + " --", style: render.Dim}), line
	}
	t.rows = append(t.rows, row)
}

func (t *layoutTable) write(p *render.Page) {
	var offset, size int
	for _, row := range t.rows {
		offset, size = max(offset, len(row.offset)), max(size, len(row.size))
	}
	for _, row := range t.rows {
		line := fmt.Sprintf("  %*s  %*s  %5s  %1s | %s", offset, row.offset, size, row.size, row.align, row.key, row.text)
		p.Printf("%s\n", row.style(strings.TrimRight(line, " ")))
	}
}

func (t *typeLayout) summary() string {
	parts := []string{fmt.Sprintf("size %d, align %d", t.Size, t.Align)}
	if len(t.Holes) > 0 {
		var bits int64
		for _, hole := range t.Holes {
			bits += hole.Bits
		}
		parts = append(parts, bitCount(bits)+" in "+value.Plural(len(t.Holes), "hole"))
	}
	if t.TailPadding != nil {
		parts = append(parts, bitCount(t.TailPadding.Bits)+" of tail padding")
	}
	if t.CacheLines > 1 {
		parts = append(parts, value.Plural(t.CacheLines, "cache line"))
	}
	return strings.Join(parts, "; ")
}

// mapKey returns the letter that stands for member i in the byte map.
func mapKey(i int) byte {
	const keys = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return keys[i%len(keys)]
}

// writeMap draws the struct a cache line to a row, with a letter for each
// member and a dot for padding. A large one takes several bytes to a letter.
func (t *typeLayout) writeMap(p *render.Page) {
	const mostCells, group = 8 * cacheLine, 8
	scale := int64(1)
	for t.Size > mostCells*scale {
		scale *= 2
	}
	cells := make([]byte, (t.Size+scale-1)/scale)
	for i, f := range t.Fields {
		for c := f.Offset / scale; c*8*scale < f.end() && f.end() > f.BitOffset; c++ {
			cells[c] = cmp.Or(cells[c], mapKey(i))
		}
	}
	for start := 0; start < len(cells); start += cacheLine {
		var row []byte
		for i, c := range cells[start:min(start+cacheLine, len(cells))] {
			if i%group == 0 {
				row = append(row, ' ')
			}
			row = append(row, cmp.Or(c, '.'))
		}
		p.Printf("  %s%s\n", render.Dim(fmt.Sprintf("%*d", len(fmt.Sprint(t.Size)), int64(start)*scale)), string(row))
	}
	if scale > 1 {
		p.Printf("  %s\n", render.Dim(fmt.Sprintf("(a letter is %d bytes)", scale)))
	}
}
