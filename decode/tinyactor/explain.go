package tinyactor

import (
	"fmt"

	"github.com/camlscope/camlscope/decode/value"
)

// Explain returns the picture of a value: its bits, and at most limit words of
// the object that it points to, 0 meaning all.
func (vm *VM) Explain(text string, options value.Options, limit int) (value.Picture, error) {
	h, err := vm.eval(text, options)
	if err != nil {
		return value.Picture{}, err
	}
	d := decoder{VM: vm}
	v := d.decode(h.word, h.area)
	p := value.Picture{Addr: v.Addr, Kind: v.Kind, Bits: bits(h.word, v), Words: []value.Cell{}}
	if !h.isPointer() {
		p.Summary = fmt.Sprintf("the %v %v, which is held in the word itself", h.tag(), v)
		p.Words = append(p.Words, value.Cell{Word: hex(h.word), Role: "value", Meaning: v.String()})
		return p, nil
	}
	o, ar, err := vm.resolve(h.word, h.area)
	if ar != nil {
		p.Region = ar.String()
	}
	if err != nil {
		p.Summary, p.Bits = "no value: "+err.Error(), nil
		return p, nil
	}
	p.Summary = fmt.Sprintf("%s, %d bytes in all", vm.describe(o), o.size())
	words := len(o.data) / 8
	if limit > 0 {
		p.Omitted = max(words-max(limit, 2), 0)
	}
	for i := range words - p.Omitted - 1 {
		p.Words = append(p.Words, d.cell(o, ar, i))
	}
	p.Words = append(p.Words, d.cell(o, ar, words-1))
	return p, nil
}

func hex(w word) string { return fmt.Sprintf("%016x", uint64(w)) }

func bits(w word, v value.Value) []value.BitField {
	if !w.isTagged() {
		return []value.BitField{
			{Name: "sign", High: 63, Low: 63, Meaning: fmt.Sprint(uint64(w >> 63))},
			{Name: "exponent", High: 62, Low: 52, Meaning: fmt.Sprint(uint64(w >> 52 & 0x7ff))},
			{Name: "fraction", High: 51, Meaning: fmt.Sprintf("%#x", uint64(w&(1<<52-1)))},
		}
	}
	payload := fmt.Sprint(w.int())
	if w.isPointer() {
		payload = v.Addr.String()
	}
	return []value.BitField{
		{Name: "tag", High: 63, Low: payloadBits, Meaning: fmt.Sprintf("%X (%v)", uint16(w.tag()), w.tag())},
		{Name: "payload", High: payloadBits - 1, Meaning: payload},
	}
}

// describe puts an object into a few words.
func (vm *VM) describe(o object) string {
	switch o.tag {
	case closureTag:
		return fmt.Sprintf("a closure of %s with %s", vm.functionName(o.function()), value.Plural(o.fields(), "capture"))
	case stringTag, bytesTag:
		return fmt.Sprintf("%v of length %d", map[tag]string{stringTag: "a string", bytesTag: "bytes"}[o.tag], len(o.text()))
	default:
		return "a pair"
	}
}

// cell describes word i of o.
func (d decoder) cell(o object, ar *area, i int) value.Cell {
	const width = 60
	c := value.Cell{Addr: o.addr.Add(8 * int64(i)), Word: hex(wordAt(o.data, i))}
	switch field := i - o.firstField(); {
	case i == 0:
		c.Role, c.Meaning = "header", fmt.Sprintf("type %d (%v), flags %d", o.data[0], o.tag, o.data[1])
		if o.tag == closureTag {
			c.Meaning += fmt.Sprint(", function ", o.function())
		} else if o.tag != pairTag {
			c.Meaning += fmt.Sprint(", length ", len(o.text()))
		}
	case field >= 0:
		held := d.decode(o.field(field), ar)
		c.Role, c.Meaning, c.Target = fmt.Sprint("capture ", field), value.Summary(held, width), held.Addr
		if o.tag == pairTag {
			c.Role = o.step(field)[1:]
		}
	case o.tag == closureTag:
		c.Role, c.Meaning = "count", value.Plural(o.fields(), "capture")
	default:
		text := o.text()
		part := text[min(8*(i-1), len(text)):min(8*i, len(text))]
		c.Role, c.Meaning = "data", value.Quote(part)
		if len(part) < 8 && o.tag == stringTag {
			c.Meaning += ", then a NUL"
		}
	}
	return c
}
