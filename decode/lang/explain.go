package lang

import (
	"fmt"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
)

// Explain implements [Explainer].
func (r *Reader) Explain(expr string, options value.Options, limit int) (value.Picture, error) {
	const width = 60
	v, err := r.Value(expr, options)
	if err != nil {
		return value.Picture{}, err
	}
	p := value.Picture{Addr: v.Addr, Kind: v.Kind, Words: []value.Cell{}}
	if v.Addr == 0 {
		p.Summary = value.Summary(v, width) + ", which is held in the value itself"
		return p, nil
	}
	o, err := r.model.Object(v.Addr)
	if err != nil {
		p.Summary = "no object: " + err.Error()
		return p, nil
	}
	p.Summary, p.Region, p.Bits = o.Summary, o.Region, o.Header
	if limit > 0 {
		p.Omitted = max(o.Words-max(limit, 2), 0)
	}
	shown := o.Words - p.Omitted
	fields := map[core.Addr]Field{}
	for i := range min(o.Fields, shown+1) {
		f := o.Field(i)
		if i == shown {
			f = o.Field(o.Fields - 1)
		}
		fields[f.Slot] = f
	}
	for i := range shown {
		if i == shown-1 {
			i = o.Words - 1
		}
		cell := value.Cell{Addr: v.Addr.Add(8 * int64(i)), Role: "data"}
		data, err := r.proc.Bytes(cell.Addr, 8)
		if err == nil {
			cell.Word = fmt.Sprintf("%016x", Words(data)[0])
		}
		if f := fields[cell.Addr]; f.Value != nil {
			held := f.Value()
			cell.Role, cell.Meaning, cell.Target = strings.TrimPrefix(f.Step, "."), value.Summary(held, width), held.Addr
		} else if i >= len(o.Roles) {
			cell.Meaning = value.Quote(data)
		}
		if i < len(o.Roles) {
			cell.Role = o.Roles[i]
		}
		p.Words = append(p.Words, cell)
	}
	return p, nil
}
