package inspect

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// Explain is the explain command.
var Explain = &cli.Command{
	Name:    "explain",
	Args:    "TARGET EXPR",
	Summary: "Draw one block, word by word",
	Help: `Draw one block as it lies in memory: the bits of its header, each word, a
string's padding, and the region that holds it. For an address that is no
value, say what lies there instead. EXPR is as for print.`,
	Examples:  []string{"explain core Server.banner", "explain core 0x7f3a10 --limit 0"},
	Completes: cli.CompleteExpression,
	Needs:     cli.FewValues,
	Flags: func(flags *pflag.FlagSet) cli.Action {
		limit := cli.CountFlag(flags, "limit", 24, "show at most `N` words; 0 means all")
		return func(_ context.Context, s *cli.Session, args []string) (render.Report, error) {
			runtime, err := cli.As[lang.Explainer](s, "explain")
			if err != nil {
				return nil, err
			}
			picture, err := runtime.Explain(args[0], s.ValueOptions(), *limit)
			return explainReport(picture), err
		}
	},
}

type explainReport value.Picture

// PictureHeading returns what explain says of a block before it draws its words.
func PictureHeading(p value.Picture) render.Report {
	return explainReport{Addr: p.Addr, Summary: p.Summary, Region: p.Region}
}

func (r explainReport) WriteText(p *render.Page) {
	if r.Addr != 0 {
		p.Printf("%s: ", render.Bold(r.Addr.String()))
	}
	p.Printf("%s\n", r.Summary)
	if r.Region != "" {
		p.Printf("where: %s\n", r.Region)
	}
	if len(r.Bits) > 0 {
		p.Printf("\n")
		drawBits(p, r.Bits)
	}
	var rows [][]render.Styled
	for i, cell := range r.Words {
		if r.Omitted > 0 && i == len(r.Words)-1 {
			rows = append(rows, render.Cells("", "...", "", value.Plural(r.Omitted, "more word")+"; --limit 0 shows all"))
		}
		addr := ""
		if cell.Addr != 0 {
			addr = cell.Addr.String()
		}
		rows = append(rows, render.Cells(addr, cell.Word, cell.Role, cell.Meaning))
	}
	if rows != nil {
		p.Printf("\n")
		p.Table("llll", nil, rows)
	}
}

// drawBits draws a word as a row of boxes, with the bit numbers above.
func drawBits(p *render.Page, fields []value.BitField) {
	var numbers, boxes, rule strings.Builder
	for _, f := range fields {
		text := " " + value.Safe(f.Name+" "+f.Meaning) + " "
		width, high, low := render.Columns(text), fmt.Sprint(f.High), fmt.Sprint(f.Low)
		if f.High == f.Low {
			high = ""
		}
		fmt.Fprintf(&numbers, " %s%*s", high, width-len(high), low)
		boxes.WriteString("|" + text)
		rule.WriteString("+" + strings.Repeat("-", width))
	}
	p.Printf("%s\n%s+\n%s|\n%[2]s+\n", render.Dim(numbers.String()), rule.String(), boxes.String())
}
