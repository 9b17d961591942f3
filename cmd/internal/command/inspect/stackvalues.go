package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
)

// writeFrameValues writes a frame's variables, and then by place whatever else it keeps alive.
func writeFrameValues(p *render.Page, f stack.Frame, indent string) {
	const leastRoom, longestType = 30, 40
	write := func(label render.Styled, width int, typ, sign string, v value.Value, notes ...string) {
		if typ != "" {
			typ = " : " + render.Shorten(value.Safe(typ), longestType)
		}
		note := ""
		if len(notes) > 0 {
			note = "  (" + strings.Join(notes, "; ") + ")"
		}
		room := max(p.Width-render.Columns(indent+typ+note)-width-3, leastRoom)
		p.Printf("%s%s%s %s %s%s\n", indent, label, render.Dim(typ), sign, summary(v, room), render.Dim(note))
	}
	for _, v := range f.Variables {
		var notes []string
		if v.Shadowed {
			notes = append(notes, "shadowed")
		}
		if len(v.Guesses) > 0 {
			notes = append(notes, "guessed: "+strings.Join(v.Guesses, ", "))
		}
		write(render.Plain(value.Safe(v.Name)), render.Columns(v.Name), v.Type, "=", v.Value, notes...)
	}
	for _, slot := range f.Values {
		if slices.ContainsFunc(f.Variables, func(v stack.Variable) bool { return v.Name == slot.Name }) {
			continue
		}
		sign := "="
		if slot.Unsure {
			sign = "?"
		}
		place := fmt.Sprintf("%-6s %-14s", slot.Place, slot.Word.String())
		write(render.Dim(place), len(place), slot.Type, sign, slot.Value)
	}
}
