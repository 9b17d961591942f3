package layout

import (
	"context"
	"fmt"

	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/cstruct"
)

const (
	cacheLine = 64
	// mostNested bounds the nested members shown for one type: their number can be exponential.
	mostNested = 2000
)

type layoutReport struct {
	Types   []*typeLayout `json:"types"`
	Others  []*typeLayout `json:"others,omitempty"` // in a listing, all but structs and unions
	Refused []string      `json:"refused,omitempty"`
}

type typeLayout struct {
	Name       string      `json:"name"`
	Aliases    []string    `json:"aliases,omitempty"`
	ABI        cstruct.ABI `json:"abi"`
	Size       int64       `json:"size"`
	Align      int64       `json:"align"`
	CacheLines int64       `json:"cache_lines"`
	members
	*reordering
}

// members describes the inside of a struct, with offsets from the start of the outermost one.
type members struct {
	Fields      []fieldLayout `json:"fields"`
	Holes       []gap         `json:"holes,omitempty"`
	TailPadding *gap          `json:"tail_padding,omitempty"`
}

type fieldLayout struct {
	Name      string `json:"name"`
	Type      string `json:"type"`
	Offset    int64  `json:"offset"`
	Size      int64  `json:"size"`
	Align     int64  `json:"align"`
	BitOffset int64  `json:"bit_offset"`
	Bits      *int64 `json:"bits,omitempty"`   // of a bit-field
	Stride    int64  `json:"stride,omitempty"` // of an array whose elements are padded
	*members
}

// end returns the first bit after the field.
func (f fieldLayout) end() int64 {
	if f.Bits != nil {
		return f.BitOffset + *f.Bits
	}
	return f.BitOffset + 8*f.Size
}

// A gap is a run of unused bits. Offset and Size count its whole bytes.
type gap struct {
	Offset    int64 `json:"offset"`
	Size      int64 `json:"size"`
	BitOffset int64 `json:"bit_offset"`
	Bits      int64 `json:"bits"`
}

func newGap(from, to int64) gap {
	offset := (from + 7) / 8
	return gap{offset, max(to/8-offset, 0), from, to - from}
}

type reordering struct {
	OriginalSize int64  `json:"original_size"`
	SavedBytes   int64  `json:"saved_bytes"`
	Smallest     bool   `json:"proven_smallest"`
	Declaration  string `json:"declaration"`
}

func newLayoutReport(ctx context.Context, types []*cstruct.Type, refused []error, reorder bool) (render.Report, error) {
	report := &layoutReport{Types: []*typeLayout{}}
	listed := map[*cstruct.Type]*typeLayout{}
	for _, t := range types {
		if isRecord(t) && t.Underlying() == t {
			listed[t] = &typeLayout{}
		}
	}
	for _, t := range types {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		layout := listed[t.Underlying()]
		if t != t.Underlying() && layout != nil && t.Align == t.Underlying().Align {
			layout.Aliases = append(layout.Aliases, t.Name)
			continue
		}
		if listed[t] == nil {
			layout = &typeLayout{}
		}
		switch err := layout.fill(t, reorder && isRecord(t)); {
		case err != nil && len(types) == 1:
			return nil, err
		case err != nil:
			refused = append(refused, err)
		case isRecord(t) || len(types) == 1:
			report.Types = append(report.Types, layout)
		case !reorder:
			report.Others = append(report.Others, layout)
		}
	}
	for _, err := range refused {
		report.Refused = append(report.Refused, err.Error())
	}
	return report, nil
}

func isRecord(t *cstruct.Type) bool { return t.Kind == cstruct.Struct || t.Kind == cstruct.Union }

func (l *typeLayout) fill(t *cstruct.Type, reorder bool) error {
	if reorder {
		best, proven, err := t.Reorder()
		if err != nil {
			return err
		}
		l.reordering = &reordering{t.Size, t.Size - best.Size, proven, best.Declaration()}
		t = best
	}
	budget := mostNested
	l.Name, l.ABI, l.Size, l.Align = t.Name, t.ABI, t.Size, t.Align
	l.CacheLines, l.members = (t.Size+cacheLine-1)/cacheLine, describeMembers(t, 0, &budget)
	return nil
}

// describeMembers describes t, which starts at the given bit. It opens nested
// members for as long as the budget lasts.
func describeMembers(t *cstruct.Type, start int64, budget *int) members {
	m := members{Fields: make([]fieldLayout, 0, len(t.Fields))}
	end := start
	for _, f := range t.Fields {
		bit := start + f.BitOffset
		field := fieldLayout{Name: f.Name, Type: f.Type.Name, Offset: bit / 8, Size: f.Type.Size, Align: f.Align, BitOffset: bit}
		switch {
		case f.BitField:
			field.Bits = &f.Bits
		case f.Type.Kind == cstruct.Array && f.Type.Stride != f.Type.Elem.Size:
			field.Stride = f.Type.Stride
		case isRecord(f.Type) && len(f.Type.Fields) <= *budget:
			*budget -= len(f.Type.Fields)
			field.members = new(describeMembers(f.Type, bit, budget))
		}
		if bit > end {
			m.Holes = append(m.Holes, newGap(end, bit))
		}
		m.Fields, end = append(m.Fields, field), max(end, field.end())
	}
	if last := start + 8*t.Size; end < last && isRecord(t) {
		m.TailPadding = new(newGap(end, last))
	}
	return m
}

func (r *layoutReport) ExitStatus() int { return min(len(r.Refused), 1) }

func (r *layoutReport) WriteText(p *render.Page) {
	for i, t := range r.Types {
		if i > 0 {
			p.Printf("\n")
		}
		if t.reordering != nil {
			t.writeReordered(p)
		} else {
			t.writeTable(p)
		}
	}
	if len(r.Others) > 0 {
		rows := make([][]render.Styled, len(r.Others))
		for i, t := range r.Others {
			rows[i] = render.Cells(fmt.Sprint(t.Size), fmt.Sprint(t.Align), t.Name)
		}
		if len(r.Types) > 0 {
			p.Printf("\n")
		}
		p.Table("rrl", []string{"size", "align", "other types"}, rows)
	}
	for _, why := range r.Refused {
		p.Notef("left out: %s", why)
	}
}
