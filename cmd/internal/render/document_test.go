package render

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/camlscope/camlscope/core"
)

type written func(*Page)

func (w written) WriteText(p *Page) { w(p) }

func TestDocument(t *testing.T) {
	report := written(func(p *Page) {
		p.Printf("%s at 0x7f3a10, in libc+0x123456%s\n\n", Red("error"), Showing(1, 2))
		p.Printf("  f  m.ml:2  %s\n", `"0x7f3a10 m.ml:1 --limit 0 shows all"`+"\x00")
		p.Table("ll", nil, [][]Styled{{Plain("  M.x").To(BlockLink("M.x", 0x100000)), Plain("M.(…)").To(BlockLink("M.(…)", 0x200000))}})
		p.Printf("\nFree:   1 B\nf (m.ml:3) › x\nf (m.ml:3) › y\n")
		p.Notef("top says more with --all, `camlscope top`, %q", "top says --all")
	})
	got, err := NewDocument(t.Context(), report, []string{"earlier"}, 80, Resolver{
		Gives:  func(expr string, _ core.Addr) bool { return expr == "M.x" },
		Source: func(file string, line int) string { return fmt.Sprint("  line ", line, " of ", file) },
	})
	want := Document{
		Notes: [][]Span{{{Text: "earlier"}}, {
			{Text: "top", Code: true, Link: "#/memory"}, {Text: " says more with "}, {Text: "--all", Code: true},
			{Text: ", "}, {Text: "camlscope top", Code: true}, {Text: `, "top says --all"`},
		}},
		Sections: []Section{
			{Alarm: true, Blocks: []Block{{Kind: "paragraph", Spans: []Span{
				{Text: "error", Style: "red"}, {Text: " at "}, {Text: "0x7f3a10", Link: "#/value?expr=0x7f3a10"},
				{Text: ", in libc+0x123456 (1 shown; "}, {Text: "--limit 0 shows all", More: true}, {Text: ")"},
			}}}},
			{Blocks: []Block{
				// Nothing in the target's own text is a link.
				{Kind: "line", Indent: 2, Source: "2 │ line 2 of m.ml", Spans: []Span{{Text: `f  m.ml:2  "0x7f3a10 m.ml:1 --limit 0 shows all"\000`}}},
				{Kind: "table", Layout: "ll", Rows: []Row{{Depth: 1, Cells: [][]Span{
					{{Text: "M.x", Link: "#/value?expr=M.x"}}, {{Text: "M.(…)", Link: "#/value?expr=0x200000"}},
				}}}},
			}},
			{Blocks: []Block{
				{Kind: "paragraph", Spans: []Span{{Text: "Free: 1 B"}}},
				{Kind: "paragraph", Spans: []Span{{Text: "f (m.ml:3) › x"}}, Source: "3 │ line 3 of m.ml"},
				{Kind: "paragraph", Spans: []Span{{Text: "f (m.ml:3) › y"}}},
			}},
		},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}
